"""The log of edits: a line of JSON each, only ever added to. Several servers may share one."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from bac_tasks.errors import BacError, invalid_fields
from bac_tasks.storage import atomic_write, parse_versioned

from ..naming.proposals import Evidence, review_folder
from .revision import Revision

Outcome = Literal["named", "transcription error", "never named", "several people"]


class Revised(BaseModel, frozen=True):
    kind: Literal["revised"] = "revised"
    base: str  # the `base_digest` of the shot
    revision: Revision


class Verdict(BaseModel, frozen=True):
    kind: Literal["verdict"] = "verdict"
    base: str
    shard: str  # the file that held the shot, which spares reading it to see that it is the same
    seen: str  # the digest of the revision that was judged
    accepted: bool
    reason: str | None = None


class Naming(BaseModel, frozen=True):
    kind: Literal["naming"] = "naming"
    outcome: Outcome
    name: str | None = None
    evidence: Evidence | Literal["other"] | None = None
    proposed: str | None = None  # as `bac name` had it then
    was_considered: bool = False  # whether `bac name` had been run on this person


class Undone(BaseModel, frozen=True):
    kind: Literal["undone"] = "undone"
    line: int


Change = Revised | Verdict | Naming | Undone


class Edit(BaseModel, frozen=True):
    when: datetime
    who: str
    item: str  # a shot's id, or a video's key, "#" and a person's number
    change: Annotated[Change, Field(discriminator="kind")]


class _Header(BaseModel):
    format: str = "bac-review-log"
    version: int = 1


class EditLog:
    """Hold `lock` from reading the latest edits until appending one that depends on them."""

    def __init__(self, dataset: Path) -> None:
        self.path = review_folder(dataset) / "edits.jsonl"
        self.lock = FileLock(self.path.with_name(".lock"))
        self._offset = self._lines = 0

    def unread(self) -> Iterator[tuple[int, Edit]]:
        """With their line numbers."""
        size = self.path.stat().st_size if self.path.exists() else 0
        if size < self._offset:
            raise BacError(f"{self.path}: has been removed or cut short. Start the review again.")
        if size == self._offset:
            return
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                try:
                    edit = self._parsed(line)
                except BacError:
                    if line.endswith(b"\n") or not self._offset:
                        raise
                    return  # a crash tore it, so it was never confirmed
                self._offset, self._lines = self._offset + len(line), self._lines + bool(line.strip())
                if edit:
                    yield self._lines, edit

    def append(self, who: str, item: str, change: Change) -> None:
        """It is on disk when this returns."""
        if not self._offset:
            with atomic_write(self.path) as new:
                self._offset, self._lines = new.write(_Header().model_dump_json().encode() + b"\n"), 1
        line = Edit(when=datetime.now(UTC), who=who, item=item, change=change).model_dump_json().encode() + b"\n"
        with self.path.open("r+b") as file:
            file.truncate(self._offset)
            file.seek(self._offset - 1)
            file.write(line if file.read(1) == b"\n" else b"\n" + line)
            file.flush()
            os.fsync(file.fileno())

    def _parsed(self, line: bytes) -> Edit | None:
        if not self._offset:
            parse_versioned(line, self.path, _Header)
            return None
        try:
            return Edit.model_validate_json(line) if line.strip() else None
        except ValidationError as error:
            raise BacError(f"{self.path}, line {self._lines + 1}: is not an edit: {invalid_fields(error)}") from error
