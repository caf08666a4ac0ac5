task: bac_qa
class: !function bac_tasks.harness.qa_task.QaTask
grounding: fvb_ftc
