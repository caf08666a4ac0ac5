task: bac_caption_pvb_ptc
class: !function bac_tasks.harness.caption_tasks.CaptionTask
grounding: pvb_ptc
