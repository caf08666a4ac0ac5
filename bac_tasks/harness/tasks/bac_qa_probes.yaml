task: bac_qa_probes
class: !function bac_tasks.harness.qa_tasks.ProbeTask
grounding: fvb_ftc
