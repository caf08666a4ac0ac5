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
from bac_tasks.grounding import grounding_named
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
    taught: torch.Tensor  # which tokens of the own captions are to be predicted
    eventful: torch.Tensor  # for each window, whether an event is at its centre
    replies: int  # the first so many captions are their windows' own, and the rest are not

    @property
    def tokens(self) -> int:
        return int(self.taught.sum()) or 1


class Batcher:
    def __init__(self, dataset: ShotDataset, model: Captioner, tokenizer: Any, recipe: CaptionerRecipe) -> None:
        self._dataset, self._config, self._tokenizer, self._recipe = dataset, model.config, tokenizer, recipe
        self._is_sliding = any(shot.events for shot in dataset.shots.values())  # and not whole shots
        self._grounding = grounding_named(recipe.grounding)
        self.frozen = None if recipe.train_encoder else FrozenFeatures(dataset, model, self._grounding)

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
            # The right caption at the wrong time, where that needs no repeated frames, which would give it away.
            if shot.caption and is_sliding and 0 < far <= (stored - length) // 2:
                others.append((len(inputs), shot.caption))
                inputs.append(self._window(shot, length, random.choice((-far, far)), random))
        owners, texts = zip(*(own + others or [(0, "")]), strict=True)
        words, lengths = caption_tokens(texts, self._tokenizer, self._config)
        eventful = torch.zeros(len(inputs), dtype=torch.bool)
        eventful[list(owners[: len(own)])] = True
        places = torch.arange(words.shape[1])
        taught = (places > 0) & (places < lengths[: len(own), None])
        if self._recipe.masked:
            taught &= (
                torch.rand(taught.shape, generator=torch.Generator().manual_seed(random.getrandbits(32)))
                < self._recipe.masked
            )
        return Batch(
            torch.from_numpy(np.stack(inputs)), torch.tensor(owners), words, lengths, taught, eventful, len(own)
        )

    def _window(self, shot: Shot, length: int, shift: int, random: Random) -> np.ndarray:
        """Past the stored frames it repeats the first or the last, as a window does at the end of a video."""
        count = len(shot.frames)
        places = np.clip(np.arange(length) + (count - length) // 2 + shift, 0, count - 1).tolist()
        may_mirror = not _SIDED.search(shot.caption or "")
        if self.frozen:
            return self.frozen.of(shot, places, random.randrange(0, self._recipe.views, 1 if may_mirror else 2))
        view = View(random.random(), random.random(), may_mirror and random.random() < 0.5)
        return np.stack(pixels_of(self._dataset, shot, self._grounding, places, view, self._config.crop))


def batch_loss(
    model: Captioner, example: Batch, *, training: bool, by_reply: bool = False, in_bfloat16: bool = False
) -> torch.Tensor:
    """The mean loss of the captions' tokens plus those of the two judgements, times the number of tokens."""
    model.train(training)
    inputs, owners, words, lengths, taught, eventful = (tensor.to(model.device) for tensor in example[:6])
    own, mask = slice(example.replies), model.config.mask_token
    with torch.autocast(model.device.type, torch.bfloat16, enabled=in_bfloat16):
        if inputs.dtype == torch.uint8:
            inputs = model.encode(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
        summary = model.summarize(inputs)[owners]
        states, fits = model.read(summary, words, lengths)
        if mask is not None and example.replies:  # each masked token is predicted in its own place
            states, _ = model.read(summary[own], words[own].masked_fill(taught, mask), lengths[own])
        logits = model.head(states[own].roll(int(mask is None), 1)[taught])
    is_own = torch.arange(len(words), device=model.device) < example.replies
    writing = cross_entropy(logits.float(), words[own][taught], reduction="sum")
    truth = torch.stack([eventful[owners], is_own], 1).float()
    return writing + 2 * example.tokens * binary_cross_entropy_with_logits(fits.float(), truth)
