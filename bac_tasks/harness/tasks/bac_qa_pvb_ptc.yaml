task: bac_qa_pvb_ptc
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: pvb_ptc
