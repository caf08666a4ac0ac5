task: bac_qa_pvb_ptc
class: !function bac_tasks.harness.qa_task.QaTask
grounding: pvb_ptc
