"""The one small file that puts a run on a board, and its two checks."""

from .checking import Entry, read_entries
from .submission import Submission, submit

__all__ = ["Entry", "Submission", "read_entries", "submit"]
