"""Reads the plain table: a CSV with a row for each road user, and for the host, at each time, in the world's frame."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from bac_tasks.errors import BacError
from bac_tasks.storage import read_text

from ..tables import read_table
from .drive import Drive, Unusable, tracks_of, transforms, turned
from .kinds import kind_of

_NUMBERS = ("time", "x", "y", "z", "heading")
_SIZES = ("length", "width", "height")
_COLUMNS = ("drive", "track", "type", "image", "projection", *_NUMBERS, *_SIZES)
_NEEDED = {"track", "type", *_NUMBERS, *_SIZES}
_LARGEST_MIB = 1024
_Row = tuple[int, dict[str, str]]


def read_plain(path: Path) -> Iterator[Drive | Unusable]:
    example = "drive,time,track,type,x,y,z,heading,length,width,height"
    columns, rows = read_table(path, read_text(path, _LARGEST_MIB), _column, _NEEDED, example)
    drives = defaultdict(list)
    for line, row in rows:
        cells = {name: cell.strip() for name, cell in zip(columns, row, strict=False) if name and cell.strip()}
        if any(cell.strip() for cell in row[len(columns) :]):
            raise BacError(f"{path}, line {line}: has more cells than the header")
        if cells and list(map(_column, row[: len(columns)])) != columns:
            drives[cells.get("drive", path.stem)].append((line, cells))
    if not drives:
        raise BacError(f"{path}: has no rows")
    return (_drive(path, name, theirs) for name, theirs in drives.items())


def _column(heading: str) -> str | None:
    word = "".join(re.findall(r"^\W*([a-z]+)[\s_]*(?:\(.*\)|\[.*\]|id)?\W*$", heading.lower()))
    word = {"yaw": "heading", "scene": "drive", "sequence": "drive", "class": "type"}.get(word, word)
    return word if word in _COLUMNS else None


def _drive(path: Path, name: str, rows: Sequence[_Row]) -> Drive | Unusable:
    def numbers(theirs: Sequence[_Row], names: Sequence[str]) -> np.ndarray:
        return np.array([[_number(path, row, name) for name in names] for row in theirs]).reshape(-1, len(names))

    def placed(values: np.ndarray) -> np.ndarray:
        if (np.abs(values[:, 4]) > 4 * math.pi).any():
            raise BacError(
                f"{path}: the headings of {name} reach {np.abs(values[:, 4]).max():g}, and must be in radians"
            )
        return transforms(turned(values[:, 4]), values[:, 1:4])

    for line, cells in rows:
        if "track" not in cells:
            raise BacError(f"{path}, line {line}: has no track")
    hosts = sorted(
        (row for row in rows if row[1]["track"].lower() == "host"), key=lambda row: _number(path, row, "time")
    )
    others = [row for row in rows if row[1]["track"].lower() != "host"]
    if not hosts:
        return Unusable(name, "the host's motion is unknown, as no row's track is `host`")
    host, seen = numbers(hosts, _NUMBERS), numbers(others, _NUMBERS)
    times, poses = host[:, 0], placed(host)
    if len(times) > 1 and not (np.diff(times).min() > 0 and np.median(np.diff(times)) <= 0.75):
        raise BacError(
            f"{path}: the host's times in {name} must be in seconds, all different, and about two a second or more"
        )
    frames = np.searchsorted(times, seen[:, 0] - 1e-3).clip(max=len(times) - 1)
    for place in np.flatnonzero(np.abs(times[frames] - seen[:, 0]) > 1e-3)[:1]:
        raise BacError(f"{path}, line {others[place][0]}: the host has no row at that time")
    kinds = [kind_of(cells.get("type", "")) for _, cells in others]
    placements = np.linalg.inv(poses)[frames] @ placed(seen)
    tracks = tracks_of([cells["track"] for _, cells in others], kinds, frames, placements, numbers(others, _SIZES))
    images = {
        at: path.parent / cells["image"].replace("\\", "/") for at, (_, cells) in enumerate(hosts) if "image" in cells
    }
    if not images:
        return Drive(name, times - times[0], poses, tracks)
    try:
        projection = np.array(next(cells["projection"] for _, cells in hosts if "projection" in cells).split(), float)
        return Drive(
            name,
            times - times[0],
            poses,
            tracks,
            projection.reshape(3, 4),
            Image.open(images[min(images)]).size,
            images,
        )
    except (StopIteration, ValueError):
        raise BacError(
            f"{path}: {name} has images, so one of its host's rows needs a projection of 12 numbers"
        ) from None


def _number(path: Path, row: _Row, name: str) -> float:
    line, cells = row
    try:
        if math.isfinite(number := float(cells.get(name, "").replace(",", "."))):
            return number
    except ValueError:
        pass
    raise BacError(f"{path}, line {line}: its {name} is {cells.get(name, 'empty')!r}, which is no number")
