"""Folders that appear whole or not at all."""

import shutil
import uuid
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from ..errors import BacError


class StagedFolder:
    """Builds `target` in a hidden folder beside it, which outlives a kill so that the job can resume.

    With `replaces`, a target that holds a file of that name is replaced. No other folder ever is.
    """

    def __init__(self, target: Path, *, replaces: str | None = None) -> None:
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
            raise BacError(f"{self.target}: is the current folder. Name a new folder.")
        if not self.target.exists() or (self.target.is_dir() and not any(self.target.iterdir())):
            return
        if self._replaces is None:
            raise BacError(f"{self.target}: exists and is not empty. Name a new folder.")
        if not (self.target / self._replaces).is_file():
            raise BacError(f"{self.target}: has no {self._replaces}, so BAC did not write it and will not replace it")
