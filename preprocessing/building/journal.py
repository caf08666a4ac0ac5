"""A video's analysed shots, on disk as they come: names are known only at its end, and a film takes many minutes."""

import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..faces.naming import Appearance
from .analysis import Analysed, Trace


class Journal:
    """Use as a context. Each shot is a line of JSON and then its JPEGs. Those of a job that was killed stay."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.shots: list[Analysed] = []

    def __enter__(self) -> Self:
        self.path.parent.mkdir(exist_ok=True)
        self._file, whole = self.path.open("a+b"), 0
        for shot, _ in self.entries():
            self.shots.append(shot)
            whole = self._file.tell()
        self._file.truncate(whole)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, shot: Analysed, images: Sequence[bytes]) -> None:
        line = json.dumps([shot, list(map(len, images)), zlib.crc32(b"".join(images))], default=_as_list)
        self._file.writelines([line.encode() + b"\n", *images])
        self._file.flush()
        self.shots.append(shot)

    def entries(self) -> Iterator[tuple[Analysed, list[bytes]]]:
        """Up to the first that a kill or a power cut has spoilt."""
        self._file.seek(0)
        while (line := self._file.readline()).endswith(b"\n"):
            try:
                fields, lengths, checksum = json.loads(line)
            except ValueError:
                return
            images = list(map(self._file.read, lengths))
            if zlib.crc32(b"".join(images)) != checksum:
                return
            yield _analysed(*fields), images


def _as_list(values: np.ndarray | frozenset[int]) -> list[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else sorted(values)


def _analysed(number: int, start: float, end: float, size: Any, damaged: bool, frames: Any, traces: Any) -> Analysed:
    times = {int(index): time for index, time in frames.items()}
    return Analysed(number, start, end, tuple(size), damaged, times, [_trace(*fields) for fields in traces])


def _trace(appearance: Any, score: float, boxes: Any) -> Trace:
    shot, embedding, views, frames, turn = appearance
    seen = Appearance(shot, np.array(embedding, np.float32), views, frozenset(frames), turn)
    return Trace(seen, score, {int(index): np.array(box, np.float32) for index, box in boxes.items()})
