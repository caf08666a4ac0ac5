task: bac_qa_fvb
class: !function bac_tasks.harness.qa_task.QaTask
grounding: fvb
