task: bac_caption_text
class: !function bac_tasks.harness.caption_tasks.CaptionTextTask
grounding: fvb_ftc
