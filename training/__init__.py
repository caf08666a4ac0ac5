"""Whatever makes weights. `train.train_adapter` and `sweep.run_sweep` are the ways in.

Nothing is imported here, because `bac --help` loads this package's commands.
"""
