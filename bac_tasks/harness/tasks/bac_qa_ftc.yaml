task: bac_qa_ftc
class: !function bac_tasks.harness.qa_task.QaTask
grounding: ftc
