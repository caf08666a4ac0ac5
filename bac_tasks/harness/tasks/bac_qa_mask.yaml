task: bac_qa_mask
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: mask
