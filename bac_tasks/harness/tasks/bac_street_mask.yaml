task: bac_street_mask
class: !function bac_tasks.harness.caption_tasks.StreetTask
grounding: mask
