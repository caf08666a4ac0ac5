"""The settings of a training run. The defaults are the paper's, and `bac train` has a flag for each."""

import math
from dataclasses import dataclass, field
from typing import Any

from bac_tasks.errors import BacError


def _setting(default: Any, about: str) -> Any:
    return field(default=default, metadata={"help": about})


@dataclass(frozen=True)
class Recipe:
    rank: int = _setting(16, "LoRA's rank")
    alpha: float = _setting(32.0, "LoRA's alpha")
    dropout: float = _setting(0.05, "LoRA's dropout")
    learning_rate: float = _setting(5e-5, "AdamW's peak, which falls on a cosine")
    warmup: float = _setting(0.03, "the share of the steps that warm up")
    epochs: int = _setting(1, "passes over the shots")
    batch: int = _setting(8, "shots a step, over all processes")
    seed: int = _setting(42, "for the adapter's start, the order of the shots and what is changed in each")
    targets: str = _setting("captions", "captions, questions or both")
    average: str = _setting("auto", "the loss over tokens, over replies, or auto: as the Trainer does for the family")
    permute: float = _setting(0.0, "the share of shots whose labels are dealt anew")
    withhold: float = _setting(0.0, "the share of shots in which one person loses their label")
    groundings: str = _setting("fvb_ftc", "one, or several with commas, of which each shot gets one")
    validation_share: float = _setting(0.05, "of the shots, as whole movies; 0 keeps the last checkpoint")
    checks: int = _setting(10, "how often the validation loss is measured")

    def __post_init__(self) -> None:
        for name in ("rank", "alpha", "learning_rate", "epochs", "batch", "checks"):
            if not 0 < getattr(self, name) < math.inf:
                raise BacError(f"{name} must be above 0, not {getattr(self, name)}")
        for name in ("dropout", "warmup", "validation_share"):
            if not 0 <= getattr(self, name) < 1:
                raise BacError(f"{name} must be from 0 to under 1, not {getattr(self, name)}")
        for name in ("permute", "withhold"):
            if not 0 <= getattr(self, name) <= 1:
                raise BacError(f"{name} must be from 0 to 1, not {getattr(self, name)}")
        if not 0 <= self.seed < 2**32:
            raise BacError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}")
        if self.targets not in ("captions", "questions", "both"):
            raise BacError(f"targets must be captions, questions or both, not {self.targets!r}")
        if self.average not in ("auto", "tokens", "replies"):
            raise BacError(f"average must be auto, tokens or replies, not {self.average!r}")

    @property
    def grounding_ids(self) -> list[str]:
        return [name.strip() for name in self.groundings.split(",")]
