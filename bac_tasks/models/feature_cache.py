"""What a frozen vision tower made of each frame, on disk. It fills up to a budget and then stops."""

import logging
import os
import shutil
from typing import Any

import safetensors.torch
import torch

from ..storage import atomic_write, cache_folder

DEFAULT_GB = 20.0
_LEFT_FREE = 2e9  # bytes, for checkpoints and results

_log = logging.getLogger(__name__)

Rows = tuple[torch.Tensor, ...]


class FeatureCache:
    """`tower` is a digest of all that the features depend on besides the pixels. The budget is for all towers'."""

    def __init__(self, tower: str, budget_gb: float) -> None:
        root = cache_folder() / "features"
        self._folder = root / tower[:32]
        self._room = 0.0
        if budget_gb:
            root.mkdir(parents=True, exist_ok=True)
            used = sum(path.stat().st_size for path in root.glob("*/*.safetensors"))
            room = min(budget_gb * 1e9 - used, shutil.disk_usage(root).free - _LEFT_FREE)
            self._room = room / int(os.environ.get("WORLD_SIZE", 1))
            if room <= 0:
                self._warn_of_no_room()
        self.example: Any = None  # one output of the tower, which shows how the model wants its features
        self.hits = self.encoded = 0

    def get(self, pixels: str) -> Rows | None:
        try:
            levels = safetensors.torch.load((self._folder / f"{pixels}.safetensors").read_bytes())
        except (OSError, safetensors.SafetensorError):
            return None
        self.hits += 1
        return tuple(levels[str(level)] for level in range(len(levels)))

    def put(self, pixels: str, rows: Rows) -> None:
        path = self._folder / f"{pixels}.safetensors"
        if self._room <= 0 or path.exists():
            return
        data = safetensors.torch.save({str(level): part.to("cpu", copy=True) for level, part in enumerate(rows)})
        self._room -= len(data)
        if self._room <= 0:
            return self._warn_of_no_room()
        try:
            with atomic_write(path) as file:
                file.write(data)
        except OSError:
            self._room = 0
            self._warn_of_no_room()

    def _warn_of_no_room(self) -> None:
        _log.warning("BAC: %s has no room for more frames. Delete it, or raise its budget.", self._folder.parent)
