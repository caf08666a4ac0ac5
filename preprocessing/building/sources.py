"""Which videos the user means, and which movie each is part of."""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bac_tasks.errors import BacError

_SUFFIXES = re.compile(r"\.(3gp|asf|avi|flv|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|mxf|ogv|ts|vob|webm|wmv)", re.IGNORECASE)


class Source(NamedTuple):
    path: Path
    movie: str
    clip: str

    @property
    def file(self) -> str:
        return as_name(self.path.name)


def find_sources(given: Sequence[Path], movie: str | None = None) -> list[Source]:
    """A file is a movie; so is each folder, at any depth, that holds videos. With `movie`, all are its clips."""
    if movie is not None and (movie.strip() in ("", ".", "..") or re.search(r"[/\\]", movie)):
        raise BacError(f"{movie!r} cannot be a movie's name, which must do as a folder's")
    sources: dict[Path, Source] = {}
    for path in given:
        if not path.exists():
            raise BacError(f"{path}: there is no such file or folder")
        files = list(videos_in(path)) if path.is_dir() else [path]
        if not files:
            raise BacError(f"{path}: holds no video")
        for file in files:
            title = movie or (file.parent.resolve().name if path.is_dir() else file.stem)
            sources.setdefault(file.resolve(), Source(file, as_name(title), as_name(file.stem)))
    by_name: dict[tuple[str, str], Source] = {}
    for source in sources.values():
        if (other := by_name.setdefault((source.movie, source.clip), source)) is not source:
            raise BacError(
                f"{other.path} and {source.path} would both be the clip {source.movie}/{source.clip}. "
                "Rename one or, if their folders are different movies, name the folders."
            )
    return [by_name[name] for name in sorted(by_name)]


def videos_in(folder: Path, also: Container[str] = ()) -> Iterator[Path]:
    """Those with a usual suffix, and those whose names are in `also`."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from videos_in(path, also)
        elif _SUFFIXES.fullmatch(path.suffix) or as_name(path.name) in also:
            yield path


def as_name(text: str) -> str:
    """The same on every system, and storable even if the file's name is not valid UTF-8."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).replace("\\", "_").strip() or "_"
