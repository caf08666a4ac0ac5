task: bac_caption_fvb
class: !function bac_tasks.harness.caption_tasks.CaptionTask
grounding: fvb
