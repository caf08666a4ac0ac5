"""Judging captions with a VLM, and finding out how far that VLM can be trusted."""

from .judge import Judge

__all__ = ["Judge"]
