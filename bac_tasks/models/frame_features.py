"""Encodes each distinct frame of a shot once, whichever groundings and tasks show it."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..grounding import Picture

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


class FrameBatch(NamedTuple):
    """Frames of one size, ready for the vision tower."""

    digests: list[str]
    tensors: dict[str, Any]


class FrameFeatures:
    """One shot's encoded frames. They go when the shot is done, which is what bounds memory."""

    def __init__(self, model: Any, batches: Sequence[FrameBatch]) -> None:
        self._model = model
        self._waiting = {digest: batch for batch in batches for digest in batch.digests}
        # For each frame: the rows that replace its tokens, then those that Qwen3-VL adds at later layers.
        self._rows: dict[str, tuple[torch.Tensor, ...]] = {}
        self._example: Any = None

    def of(self, pictures: Sequence[Picture]) -> Any:
        """What the model's own encoder would give for `pictures`, to pass as `mm_encoder_outputs`."""
        for picture in pictures:
            if picture.digest not in self._rows:
                self._encode(self._waiting[picture.digest])
        top, *deep = map(list, zip(*(self._rows[picture.digest] for picture in pictures), strict=True))
        fields = {name: value for name, value in self._example.items() if name not in _NOT_FEATURES}
        fields["pooler_output"] = torch.cat(top)[None] if isinstance(self._example.pooler_output, torch.Tensor) else top
        if deep:
            fields["deepstack_features"] = deep
        return type(self._example)(**fields)

    def _encode(self, batch: FrameBatch) -> None:
        output = self._model.base_model.get_image_features(**on_device(batch.tensors, self._model), return_dict=True)
        levels = [output.pooler_output, *(output.get("deepstack_features") or [])]
        flat = [torch.cat([part.reshape(-1, part.shape[-1]) for part in level]) for level in levels]
        by_frame = zip(*(rows.unflatten(0, (len(batch.digests), -1)) for rows in flat), strict=True)
        self._rows.update(zip(batch.digests, by_frame, strict=True))
        self._example = output
