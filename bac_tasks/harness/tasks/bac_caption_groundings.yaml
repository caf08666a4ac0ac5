group: bac_caption_groundings
task:
  - bac_caption_ftc
  - bac_caption_fvb
  - bac_caption_pvb
  - bac_caption_fvb_ftc
  - bac_caption_pvb_ptc
