task: bac_dense
class: !function bac_tasks.harness.dense_task.DenseTask
grounding: fvb
