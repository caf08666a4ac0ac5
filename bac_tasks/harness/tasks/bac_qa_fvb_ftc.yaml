task: bac_qa_fvb_ftc
class: !function bac_tasks.harness.qa_task.QaTask
grounding: fvb_ftc
