"""The captioner's settings. The defaults are those of the SoccerNet 2023 report, where it gives one."""

import math
from dataclasses import dataclass

from bac_tasks.errors import BacError

from ..recipe import setting


@dataclass(frozen=True)
class CaptionerRecipe:
    encoder: str = setting("facebook/dinov2-small", "a pretrained image model: a ViT or a convolutional one")
    decoder: str = setting(
        "distilbert/distilgpt2", "a pretrained text model that takes cross-attention, as GPT-2 and BERT do"
    )
    train_encoder: bool = setting(False, "train the encoder too, on a new crop of each window each time")
    crop: int = setting(256, "the side of the random crops, in pixels")
    views: int = setting(2, "for a frozen encoder, how many crops of each video are encoded; every other is mirrored")
    grid: int = setting(4, "a frame's features are pooled to this many cells each way")
    temporal: bool = setting(True, "add a learned embedding of each frame's time")
    latents: int = setting(32, "of the resampler; 0 leaves it out")
    masked: float = setting(0.0, "above 0, it learns to fill in this share of masked tokens, as SwinBERT does")
    grounding: str = setting("none", "what is drawn on the frames, such as mask")
    learning_rate: float = setting(2e-4, "AdamW's peak, which falls on a cosine")
    weight_decay: float = setting(0.05, "AdamW's")
    warmup_steps: int = setting(200, "at most half of all steps")
    epochs: int = setting(10, "passes over the windows")
    batch: int = setting(16, "windows a step")
    seed: int = setting(42, "for the new weights, the order, the crops and the shifts")
    validation_share: float = setting(0.05, "of the windows, as whole videos; 0 keeps the last checkpoint")
    checks: int = setting(10, "how often the validation loss is measured")

    def __post_init__(self) -> None:
        for name in ("views", "grid", "learning_rate", "epochs", "batch", "checks"):
            if not 0 < getattr(self, name) < math.inf:
                raise BacError(f"{name} must be above 0, not {getattr(self, name)}")
        for name, least, under in (
            *(("crop", 32, 2048), ("latents", 0, 4096), ("weight_decay", 0, 1), ("masked", 0, 1)),
            *(("warmup_steps", 0, math.inf), ("seed", 0, 2**32), ("validation_share", 0, 1)),
        ):
            if not least <= getattr(self, name) < under:
                raise BacError(f"{name} must be from {least} to under {under}, not {getattr(self, name)}")
