"""A step's windows and captions, and their loss: to write each caption, and to tell whether one fits a window."""

import re
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from bac_tasks.captioner.inputs import View, caption_tokens
from bac_tasks.captioner.modeling import Captioner
from bac_tasks.shots import Shot, ShotDataset

from .features import FrozenFeatures, pixels_of
from .recipe import CaptionerRecipe

_SIDED = re.compile(r"\b(?:left|right|(?:anti-?|counter-?)?clockwise)", re.IGNORECASE)
_LENGTHS = (0.5, 0.75, 1)  # of a stored window, as they will slide
_NEAR = 1 / 8  # of a stored window: an event this far from the centre is still the window's
_FAR = 1 / 4  # and from here on it is not


class Plan(NamedTuple):
    shots: Sequence[Shot]
    seed: str


class Batch(NamedTuple):
    inputs: torch.Tensor  # features or, for an encoder that is trained, pixels
    owners: torch.Tensor  # each caption's window
    words: torch.Tensor
    lengths: torch.Tensor
    replies: int  # the first so many captions are their windows' own, and the rest are not

    @property
    def tokens(self) -> int:
        return int(self.lengths[: self.replies].sum()) - self.replies or 1


class Batcher:
    def __init__(self, dataset: ShotDataset, model: Captioner, tokenizer: Any, recipe: CaptionerRecipe) -> None:
        self._dataset, self._config, self._tokenizer, self._recipe = dataset, model.config, tokenizer, recipe
        self._is_sliding = any(shot.events for shot in dataset.shots.values())  # and not whole shots
        self.frozen = None if recipe.train_encoder else FrozenFeatures(dataset, model)

    def prepare(self, plan: Plan, captions: Sequence[str]) -> Batch:
        """`captions` are where those that do not fit come from."""
        random, stored = Random(plan.seed), self._config.frames
        is_sliding = self._is_sliding
        length = max(1, round(stored * random.choice(_LENGTHS))) if is_sliding else stored
        inputs: list[np.ndarray] = []
        own, others = [], []
        for shot in plan.shots:
            near, far = (int(stored * share) for share in (_NEAR, _FAR))
            if shot.caption:
                own.append((len(inputs), shot.caption))
            wrong = random.choice(captions)
            if wrong != shot.caption and (not shot.caption or random.random() < 0.5):
                others.append((len(inputs), wrong))
            shift = random.randint(-near, near) if is_sliding else 0
            inputs.append(self._window(shot, length, shift, random))
            if shot.caption and is_sliding and far and random.random() < 0.5:  # the right caption, at the wrong time
                others.append((len(inputs), shot.caption))
                shift = random.choice((-1, 1)) * random.randint(far, stored // 2)
                inputs.append(self._window(shot, length, shift, random))
        owners, texts = zip(*(own + others or [(0, "")]), strict=True)
        words = caption_tokens(texts, self._tokenizer, self._config)
        return Batch(torch.from_numpy(np.stack(inputs)), torch.tensor(owners), *words, len(own))

    def _window(self, shot: Shot, length: int, shift: int, random: Random) -> np.ndarray:
        """Past the stored frames it repeats the first or the last, as a window does at the end of a video."""
        count = len(shot.frames)
        places = np.clip(np.arange(length) + (count - length) // 2 + shift, 0, count - 1).tolist()
        may_mirror = not _SIDED.search(shot.caption or "")
        if self.frozen:
            return self.frozen.of(shot, places, random.randrange(0, self._recipe.views, 1 if may_mirror else 2))
        view = View(random.random(), random.random(), may_mirror and random.random() < 0.5)
        return np.stack(pixels_of(self._dataset, shot, places, view, self._config.crop))


def batch_loss(
    model: Captioner, example: Batch, *, training: bool, by_reply: bool = False, in_bfloat16: bool = False
) -> torch.Tensor:
    """The mean loss of the captions' tokens plus the mean loss of the fits, times the number of tokens."""
    model.train(training)
    inputs, owners, words, lengths = (tensor.to(model.device) for tensor in example[:4])
    with torch.autocast(model.device.type, torch.bfloat16, enabled=in_bfloat16):
        if inputs.dtype == torch.uint8:
            inputs = model.encode(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
        states, fits = model.read(model.summarize(inputs)[owners], words, lengths)
        is_own = torch.arange(len(words), device=model.device) < example.replies
        taught = is_own[:, None] & (torch.arange(1, words.shape[1], device=model.device) < lengths[:, None])
        logits = model.head(states[:, :-1][taught])
    writing = cross_entropy(logits.float(), words[:, 1:][taught], reduction="sum")
    return writing + example.tokens * binary_cross_entropy_with_logits(fits.float(), is_own.float())
