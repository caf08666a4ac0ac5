task: bac_caption
class: !function bac_tasks.harness.caption_tasks.CaptionTask
grounding: fvb_ftc
