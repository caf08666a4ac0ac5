task: bac_qa
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: fvb_ftc
