task: bac_qa_ftc
class: !function bac_tasks.harness.qa_tasks.QaTask
grounding: ftc
