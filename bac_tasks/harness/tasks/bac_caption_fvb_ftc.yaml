task: bac_caption_fvb_ftc
class: !function bac_tasks.harness.caption_tasks.CaptionTask
grounding: fvb_ftc
