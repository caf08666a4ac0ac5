task: bac_caption_ftc
class: !function bac_tasks.harness.caption_tasks.CaptionTask
grounding: ftc
