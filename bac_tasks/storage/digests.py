"""Content digests: SHA-256 for what is published, xxHash for pixels and weights."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import xxhash


def digest(value: object) -> str:
    """The digest of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def digest_bytes(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def digest_files(paths: Iterable[Path]) -> str:
    """The digest of some files' names and contents, wherever they lie."""
    contents = {}
    for path in paths:
        running = xxhash.xxh3_128()
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                running.update(block)
        contents[path.name] = running.hexdigest()
    return digest(contents)
