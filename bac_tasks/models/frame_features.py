"""Encodes each distinct frame of a shot once, whichever groundings and tasks show it."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ..grounding import Picture
from .devices import frames_at_once
from .feature_cache import FeatureCache, Rows
from .inputs import InputBuilder

_NOT_FEATURES = ("last_hidden_state", "hidden_states", "attentions")


def on_device(tensors: dict[str, Any], model: Any) -> dict[str, Any]:
    def moved(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return value.to(model.device, model.dtype if value.is_floating_point() else value.dtype)

    return {name: moved(value) for name, value in tensors.items()}


def vision_arguments(model: Any) -> set[str]:
    """The processor's outputs that are meant for the vision tower."""
    return set(inspect.signature(model.base_model.get_image_features).parameters) - {"kwargs"}


class _Batch(NamedTuple):
    """Frames of one size, ready for the vision tower."""

    digests: list[str]
    tensors: dict[str, Any]


class FrameFeatures:
    """One shot's encoded frames. Making it reads the cache and prepares pixels, for a thread; `of` runs the tower.

    They go when the shot is done, which is what bounds memory. Unless `keep` is false, the cache gets a copy.
    """

    def __init__(
        self, model: Any, inputs: InputBuilder, pictures: Iterable[Picture], cache: FeatureCache, *, keep: bool = True
    ) -> None:
        self._model, self._cache, self._keep = model, cache, keep
        frames = {picture.digest: picture for picture in pictures}
        # For each frame: the rows that replace its tokens, then those that Qwen3-VL adds at later layers.
        self._rows: dict[str, Rows] = {}
        for digest in list(frames)[cache.example is None :]:  # until the tower has given an example, it gets a frame
            if rows := cache.get(digest):
                self._rows[digest] = rows
        self._waiting: dict[str, _Batch] = {}
        wanted = vision_arguments(model)
        for same in _by_size((p for p in frames.values() if p.digest not in self._rows), frames_at_once(model.device)):
            tensors = inputs.tensors(same, "")
            batch = _Batch([p.digest for p in same], {name: tensors[name] for name in wanted & tensors.keys()})
            self._waiting |= dict.fromkeys(batch.digests, batch)

    def of(self, pictures: Sequence[Picture]) -> Any:
        """What the model's own encoder would give for `pictures`, to pass as `mm_encoder_outputs`."""
        while self._waiting:
            self._encode(next(iter(self._waiting.values())))
        by_frame = ([part.to(self._model.device) for part in self._rows[picture.digest]] for picture in pictures)
        top, *deep = map(list, zip(*by_frame, strict=True))
        example = self._cache.example
        fields = {name: value for name, value in example.items() if name not in _NOT_FEATURES}
        fields["pooler_output"] = torch.cat(top)[None] if isinstance(example.pooler_output, torch.Tensor) else top
        if deep:
            fields["deepstack_features"] = deep
        return type(example)(**fields)

    @torch.no_grad()
    def _encode(self, batch: _Batch) -> None:
        output = self._model.base_model.get_image_features(**on_device(batch.tensors, self._model), return_dict=True)
        levels = [output.pooler_output, *(output.get("deepstack_features") or [])]
        flat = [torch.cat([part.reshape(-1, part.shape[-1]) for part in level]) for level in levels]
        by_frame = zip(*(rows.unflatten(0, (len(batch.digests), -1)) for rows in flat), strict=True)
        for digest, rows in zip(batch.digests, by_frame, strict=True):
            self._rows[digest] = rows
            del self._waiting[digest]
            if self._keep:
                self._cache.put(digest, rows)
        self._cache.example = output
        self._cache.encoded += len(batch.digests)


def _by_size(pictures: Iterable[Picture], most: int) -> Iterator[list[Picture]]:
    sizes = defaultdict(list)
    for picture in pictures:
        sizes[picture.image.size].append(picture)
    for same in sizes.values():
        yield from (same[start : start + most] for start in range(0, len(same), most))
