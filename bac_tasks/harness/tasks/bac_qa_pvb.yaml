task: bac_qa_pvb
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: pvb
