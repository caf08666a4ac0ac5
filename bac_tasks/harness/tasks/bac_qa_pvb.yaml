task: bac_qa_pvb
class: !function bac_tasks.harness.qa_task.QaTask
grounding: pvb
