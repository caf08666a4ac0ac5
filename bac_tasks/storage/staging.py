"""Folders that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Set
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from ..errors import BacError


class StagedFolder:
    """Builds `target` in a hidden folder beside it, which outlives a kill so that the job can resume.

    A target is replaced only if all its files are among `replaces`, which are relative to it.
    """

    def __init__(self, target: Path, *, replaces: Set[str] = frozenset()) -> None:
        self.target = target.resolve()
        self.path = self.target.with_name(f".{self.target.name}.partial")
        self._replaces = replaces

    def __enter__(self) -> Self:
        self._refuse_to_destroy()
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path / ".lock")
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise BacError(f"{self.target}: another process is writing it") from None
        return self

    def __exit__(self, *_: object) -> None:
        if list(self.path.glob("*")) == [self.path / ".lock"]:  # there is nothing to resume
            shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()

    def publish(self) -> None:
        self._refuse_to_destroy()
        previous = self.target.with_name(f".{self.target.name}.{uuid.uuid4().hex[:8]}.old")
        if self.target.exists():
            self.target.rename(previous)
        self.path.rename(self.target)
        (self.target / ".lock").unlink()
        shutil.rmtree(previous, ignore_errors=True)

    def _refuse_to_destroy(self) -> None:
        if self.target == Path.cwd():
            raise BacError(f"{self.target}: is the current folder. Run this from outside it, or name another.")
        if self.target.is_file():
            raise BacError(f"{self.target}: is a file. Name a new folder.")
        if not self._replaces and any(self.target.glob("*")):
            raise BacError(f"{self.target}: exists and is not empty. Name a new folder.")
        for path in self.target.rglob("*"):
            file = path.relative_to(self.target).as_posix()
            if not path.is_dir() and file not in self._replaces and path.name != ".DS_Store":
                raise BacError(
                    f"{self.target}: BAC will not replace it, since {file} is not part of it. Move that out."
                )
