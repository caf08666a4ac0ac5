"""Reading video, and cutting it into shots. `cuts` is not imported here because it loads PySceneDetect."""

from .reader import Video, VideoFrame, read_frames

__all__ = ["Video", "VideoFrame", "read_frames"]
