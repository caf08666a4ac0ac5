task: bac_street
class: !function bac_tasks.harness.caption_tasks.StreetTask
grounding: none
