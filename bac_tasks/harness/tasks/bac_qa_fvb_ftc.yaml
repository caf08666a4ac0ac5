task: bac_qa_fvb_ftc
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: fvb_ftc
