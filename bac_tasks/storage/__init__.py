"""Digests, atomic writes and versioned files."""

from .digests import digest, digest_bytes, digest_files
from .files import atomic_write, cache_folder, parse_versioned, read_text, read_versioned
from .staging import StagedFolder

__all__ = [
    "StagedFolder",
    "atomic_write",
    "cache_folder",
    "digest",
    "digest_bytes",
    "digest_files",
    "parse_versioned",
    "read_text",
    "read_versioned",
]
