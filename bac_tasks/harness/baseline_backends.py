"""The blind baselines as lmms-eval models."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import torch
from lmms_eval.api.model import lmms

from ..errors import BacError
from ..models import Reply
from ..models.baselines import BASELINES, blind_caption
from .jobs import Job
from .task import BacTask


class Baseline(lmms):
    is_simple = False
    name: str
    reused = 0

    def __init__(self, seed: int = 0, batch_size: object = None, device: object = None, **unknown: Any) -> None:
        super().__init__()
        if unknown:
            raise BacError(f"--model_args: {self.name} takes only a seed, not {', '.join(unknown)}")
        self.facts = {"baseline": self.name, "seed": seed}
        # Only for lmms-eval's exchanges between ranks.
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def answer(self, jobs: Sequence[Job], tasks: Mapping[str, BacTask]) -> dict[Job, Reply]:
        replies = {}
        for job in jobs:
            ask = tasks[job.task].asks[job.number]
            random = Random(f"{self.facts['seed']}/{ask.view.shot.id}/{ask.view.look}/{ask.text}")
            answer = BASELINES[self.name](ask.view, random)
            replies[job] = Reply(answer if ask.question else blind_caption(answer))
        return replies

    def generate_until(self, requests: object) -> Any:
        raise BacError(f"{self.name} answers only BAC's tasks")

    loglikelihood = generate_until_multi_round = generate_until


class AlwaysUnidentified(Baseline):
    name = "bac_always_unidentified"


class AlwaysP1(Baseline):
    name = "bac_always_p1"


class LargestFace(Baseline):
    name = "bac_largest_face"


class AtRandom(Baseline):
    name = "bac_random"
