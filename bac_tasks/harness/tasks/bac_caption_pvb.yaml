task: bac_caption_pvb
class: !function bac_tasks.harness.caption_tasks.CaptionTask
grounding: pvb
