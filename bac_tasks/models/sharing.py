"""Decides whether a model's frames and prefix can be shared without changing its answers."""

import inspect
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import DynamicCache, DynamicLayer

from ..errors import first_line
from ..grounding import Decoding, Picture
from .decoding import Continuation, Vocabulary
from .interface import Request
from .paths import PlainPath, SharedPath

# The tests hold these against plain `generate`. Any other family is tried when it loads.
TESTED_FAMILIES = frozenset({"internvl", "llava", "qwen3_vl", "smolvlm"})
_TOKEN_RULES = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids", "forced_bos_token_id", "sequence_bias")


def why_not_shared(model: Any, vocabulary: Vocabulary, shared: SharedPath, plain: PlainPath) -> str | None:
    """None if the shared path can be used."""
    text_config = model.config.get_text_config()
    if model.config.is_encoder_decoder or "mm_encoder_outputs" not in inspect.signature(model.forward).parameters:
        return "it does not take frames that are already encoded"
    if any(type(layer) is not DynamicLayer for layer in DynamicCache(config=model.config).layers):
        return "its cache has sliding-window or recurrent layers"
    if text_config._attn_implementation not in ("sdpa", "eager"):
        return f"its attention, {text_config._attn_implementation}, takes no custom mask"
    if "longrope" in str(getattr(text_config, "rope_parameters", "")):
        return "its position encoding changes with the prompt's length"
    if any(getattr(model.generation_config, rule, None) for rule in _TOKEN_RULES):
        return "its generation settings forbid or force some tokens"
    if model.config.model_type in TESTED_FAMILIES:
        return None
    try:
        ours, theirs = (_trial_logits(path, vocabulary) for path in (shared, plain))
    except Exception as error:  # an unknown family can break in any way, and the plain path is still there
        return f"a trial of the shared path failed: {first_line(error)}"
    tolerance = 1e-3 if model.dtype == torch.float32 else 3e-2
    if not (ours - theirs).abs().mean() <= tolerance * theirs.std():
        return "in a trial, the shared path gave other logits than `generate`"
    return None


@torch.inference_mode()
def _trial_logits(path: SharedPath | PlainPath, vocabulary: Vocabulary) -> torch.Tensor:
    noise = np.random.default_rng(0).integers(0, 256, (2, 224, 320, 3), np.uint8)
    pictures = tuple(Picture.of(Image.fromarray(frame)) for frame in noise)
    questions = ("Look closely. Who is on the left?", "Look closely. Which of the two waves at the other one?")
    seen = defaultdict(list)

    def observe(request: Request, logits: torch.Tensor) -> None:
        seen[request.text].append(logits.float().cpu())

    requests = [Request(pictures, question, Decoding(max_new_tokens=1)) for question in questions]
    for step in path.prepare([Continuation(request, vocabulary, observe) for request in requests]):
        list(step.work())
    return torch.stack([seen[question][0] for question in questions])
