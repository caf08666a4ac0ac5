task: bac_qa_fvb
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: fvb
