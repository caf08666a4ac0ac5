"""Puts LoRA on the language model, and on nothing else."""

import re
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model
from torch import nn

from bac_tasks.errors import BacError

from .recipe import Recipe


def projections(model: Any) -> str:
    """A pattern for the linear layers in the decoder's stack. Vision towers use the same names, so it has the path."""
    decoder = model.get_decoder()
    depth = model.config.get_text_config().num_hidden_layers
    stacks = [module for module in decoder.modules() if isinstance(module, nn.ModuleList) and len(module) == depth]
    if decoder is model or decoder is model.base_model or not stacks:
        raise BacError(f"the language model of a {model.config.model_type} cannot be told from its vision tower")
    path = next(name for name, module in model.named_modules() if module is stacks[0])
    names = {name for layer in stacks[0] for name, module in layer.named_modules() if isinstance(module, nn.Linear)}
    return rf"{re.escape(path)}\.\d+\.({'|'.join(map(re.escape, sorted(names)))})"


def with_lora(model: Any, recipe: Recipe) -> PeftModel:
    config = LoraConfig(
        r=recipe.rank, lora_alpha=recipe.alpha, lora_dropout=recipe.dropout, target_modules=projections(model)
    )
    tuned = get_peft_model(model, config)
    assert isinstance(tuned, PeftModel)
    return tuned
