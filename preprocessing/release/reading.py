"""Finds and parses the release's annotations, packed or unpacked."""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from bac_tasks.errors import BacError, invalid_fields
from bac_tasks.storage import read_text

from .layout import SHOT_FILE, ReleaseShot

_SHOT_MIB = 16  # the release's have a few thousand bytes
_SPLIT_MIB, _SPLIT_LINES = 2048, 1_000_000


def release_root(given: Path) -> Path:
    """The folder that holds `shot_captions`, which people name by itself, by its parent or by that folder."""
    for root in (given, given / "data", given.resolve().parent if given.name == "shot_captions" else given):
        if (root / "shot_captions").is_dir():
            return root
    cause = "has no shot_captions folder, so it is not the BAC release" if given.exists() else "there is no such folder"
    raise BacError(f"{given}: {cause}")


def release_splits(root: Path) -> list[str]:
    """The names of the splits, test first."""
    folder = root / "shot_captions"
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    names = {entry.name.partition(".")[0] for entry in entries if entry.is_dir() or ".jsonl" in entry.suffixes}
    if odd := [name for name in names if not name.replace("_", "").isalnum()]:
        raise BacError(
            f"{folder}: {odd[0]!r} cannot be a split's name, which has only letters, digits and _. Move it away."
        )
    if not names:
        raise BacError(f"{folder}: has no test.jsonl.gz, train.jsonl.gz or folder of shots")
    return sorted(names, key=lambda name: (name != "test", name))


def read_split(root: Path, split: str) -> Iterator[tuple[str, ReleaseShot | str]]:
    """Each record of a split with where it stands; for one that does not parse, the cause in its place."""
    for where, text in _records(root / "shot_captions", split):
        try:
            yield where, ReleaseShot.model_validate_json(text)
        except ValidationError as error:
            yield where, invalid_fields(error)


def extracted_shots(root: Path, split: str) -> Iterator[str]:
    """The ids of the shots that have a folder."""
    folder = root / "shot_captions" / split
    return (path.relative_to(folder).as_posix() for path in sorted(folder.glob("*/*/shot*")) if path.is_dir())


def _records(folder: Path, split: str) -> Iterator[tuple[str, str]]:
    for path in filter(Path.exists, (folder / f"{split}.jsonl.gz", folder / f"{split}.jsonl")):
        with path.open("rb") as start:
            if start.read(19) == b"version https://git":
                raise BacError(f"{path}: is a Git LFS pointer, not the data. Run `git lfs pull` there.")
        try:
            yield from _lines(path)
        except UnicodeDecodeError as error:
            raise BacError(f"{path}: is not text in UTF-8, as JSON Lines must be. Save it as that.") from error
        except (OSError, EOFError, zlib.error) as error:
            raise BacError(f"{path}: cannot be read: {error}") from error
    for path in sorted((folder / split).glob(f"*/*/*/{SHOT_FILE}")):
        yield path.relative_to(folder).as_posix(), read_text(path, _SHOT_MIB)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    size, longest = 0, _SHOT_MIB << 20
    with gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8") as file:
        for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
            size += len(line)
            if len(line) > longest:
                raise BacError(f"{path}, line {number}: is over {_SHOT_MIB} MiB, which no shot is")
            if number > _SPLIT_LINES or size > _SPLIT_MIB << 20:
                raise BacError(f"{path}: has over {_SPLIT_LINES} lines or {_SPLIT_MIB} MiB, the limits for a split")
            if record := line.removeprefix("\ufeff").strip():
                yield f"{path.name}, line {number}", record
