"""Tiny parts for the compact captioner, of the real architectures."""

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast, ViTImageProcessor

from bac_training.captioner.recipe import CaptionerRecipe
from tests.support.events import COLOURS, PATHS

_TRANSFORMER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
_ENCODERS = {
    "vit": {**_TRANSFORMER, "intermediate_size": 32, "patch_size": 8, "image_size": 64},
    "dinov2": {**_TRANSFORMER, "patch_size": 14},
    "clip_vision_model": {**_TRANSFORMER, "intermediate_size": 32, "patch_size": 8, "image_size": 64},
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1], "layer_type": "basic"},
}


def tiny_recipe(folder, encoder="resnet", decoder="gpt2", **changes):
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(encoder, **_ENCODERS[encoder])).save_pretrained(folder / encoder)
    ViTImageProcessor().save_pretrained(folder / encoder)
    pieces = ByteLevelBPETokenizer()
    texts = [f"A {colour} {shape} {action}." for colour in COLOURS for shape in ("ball", "box") for action in PATHS]
    pieces.train_from_iterator(texts, 400, special_tokens=["<s>", "</s>", "<mask>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, bos_token="<s>", eos_token="</s>", mask_token="<mask>"
    )
    sizes = _TRANSFORMER | {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1}
    AutoModelForCausalLM.from_config(AutoConfig.for_model(decoder, **sizes)).save_pretrained(folder / decoder)
    tokenizer.save_pretrained(folder / decoder)
    usual = {"crop": 42, "grid": 2, "latents": 4, "epochs": 20, "batch": 8, "learning_rate": 5e-3, "checks": 2}
    return CaptionerRecipe(str(folder / encoder), str(folder / decoder), **usual | changes)
