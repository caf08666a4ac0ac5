"""The compact captioner. Importing `bac_tasks.captioner.modeling` lets transformers' Auto classes load it."""

MODEL_TYPE = "bac_captioner"
