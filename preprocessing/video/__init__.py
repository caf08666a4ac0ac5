"""Reading video."""

from .frames import read_frames

__all__ = ["read_frames"]
