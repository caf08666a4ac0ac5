"""Reading video, and cutting it into shots. `cuts` is not imported here because it loads PySceneDetect."""

from typing import Literal

from .reader import Video, VideoFrame, read_frames

CutMethod = Literal["combined", "adaptive", "content", "none"]

__all__ = ["CutMethod", "Video", "VideoFrame", "read_frames"]
