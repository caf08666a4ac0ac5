"""Replies on disk, so that nothing is asked twice."""

import json
import shutil
import uuid
from pathlib import Path

from .interface import Reply


class ReplyStore:
    """One model's replies, by request key.

    Each process appends to a file of its own, which needs no locks and so is safe on network file systems.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / f"{uuid.uuid4().hex}.jsonl"
        self._replies: dict[str, Reply] = {}
        for path in sorted(folder.glob("*.jsonl")):
            for line in path.read_bytes().splitlines():
                try:
                    key, text, clipped = json.loads(line)
                except ValueError:
                    continue  # a kill cut this line short; its request is asked again
                self._replies[key] = Reply(text, clipped=clipped)

    def get(self, key: str) -> Reply | None:
        return self._replies.get(key)

    def put(self, key: str, reply: Reply) -> None:
        if reply.failure or key in self._replies:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._file.open("a", encoding="ascii") as file:
            file.write(json.dumps([key, reply.text, reply.clipped]) + "\n")
        self._replies[key] = reply

    def delete(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
