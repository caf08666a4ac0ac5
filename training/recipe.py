"""The settings of a training run. The defaults are the paper's, and `bac train` has a flag for each."""

import argparse
import math
from dataclasses import dataclass, field, fields
from typing import Any

from bac_tasks.errors import BacError


def setting(default: Any, about: str) -> Any:
    return field(default=default, metadata={"help": about})


def add_flags(parser: argparse.ArgumentParser, recipe: Any, title: str) -> None:
    """One for each `setting` of the class `recipe`."""
    group = parser.add_argument_group(title)
    for each in fields(recipe):
        flag, about = f"--{each.name.replace('_', '-')}", f"{each.metadata['help']} (default: %(default)s)"
        if isinstance(each.default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, default=each.default, help=about)
        else:
            group.add_argument(flag, type=type(each.default), default=each.default, metavar="X", help=about)


def from_flags(options: argparse.Namespace, recipe: Any) -> Any:
    return recipe(**{each.name: getattr(options, each.name) for each in fields(recipe)})


@dataclass(frozen=True)
class Recipe:
    rank: int = setting(16, "LoRA's rank")
    alpha: float = setting(32.0, "LoRA's alpha")
    dropout: float = setting(0.05, "LoRA's dropout")
    learning_rate: float = setting(5e-5, "AdamW's peak, which falls on a cosine")
    warmup: float = setting(0.03, "the share of the steps that warm up")
    epochs: int = setting(1, "passes over the shots")
    batch: int = setting(8, "shots a step, over all processes")
    seed: int = setting(42, "for the adapter's start, the order of the shots and what is changed in each")
    targets: str = setting("captions", "captions, questions or both")
    average: str = setting("auto", "the loss over tokens, over replies, or auto: as the Trainer does for the family")
    permute: float = setting(0.0, "the share of shots whose labels are dealt anew")
    withhold: float = setting(0.0, "the share of shots in which one person loses their label")
    groundings: str = setting("fvb_ftc", "one, or several with commas, of which each shot gets one")
    validation_share: float = setting(0.05, "of the shots, as whole movies; 0 keeps the last checkpoint")
    checks: int = setting(10, "how often the validation loss is measured")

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
