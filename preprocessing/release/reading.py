"""Finds and parses the release's annotations, packed or unpacked."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from bac_tasks.errors import BacError, invalid_fields

from .layout import SHOT_FILE, ReleaseShot

_LARGEST_SHOT = 16 << 20  # bytes of JSON; the release's have a few thousand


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
        if len(text) > _LARGEST_SHOT:
            raise BacError(f"{where}: is over {_LARGEST_SHOT >> 20} MiB, which no shot is")
        try:
            yield where, ReleaseShot.model_validate_json(text.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            yield where, invalid_fields(error)


def extracted_shots(root: Path, split: str) -> Iterator[str]:
    """The ids of the shots that have a folder."""
    folder = root / "shot_captions" / split
    return (path.relative_to(folder).as_posix() for path in sorted(folder.glob("*/*/shot*")) if path.is_dir())


def _records(folder: Path, split: str) -> Iterator[tuple[str, bytes]]:
    for path, opener in ((folder / f"{split}.jsonl.gz", gzip.open), (folder / f"{split}.jsonl", open)):
        if not path.exists():
            continue
        with path.open("rb") as start:
            if start.read(19) == b"version https://git":
                raise BacError(f"{path}: is a Git LFS pointer, not the data. Run `git lfs pull` there.")
        try:
            with opener(path, "rb") as file:
                for number in count(1):
                    if not (line := file.readline(_LARGEST_SHOT + 1)):
                        break
                    if line.removeprefix(codecs.BOM_UTF8).strip():
                        yield f"{path.name}, line {number}", line
        except (OSError, EOFError, zlib.error) as error:
            raise BacError(f"{path}: cannot be read: {error}") from error
    for path in sorted((folder / split).glob(f"*/*/*/{SHOT_FILE}")):
        with path.open("rb") as file:
            yield str(path.relative_to(folder)), file.read(_LARGEST_SHOT + 1)
