group: bac_qa_groundings
task:
  - bac_qa_ftc
  - bac_qa_fvb
  - bac_qa_pvb
  - bac_qa_fvb_ftc
  - bac_qa_pvb_ptc
