"""Takes numbered frames from a video."""

from collections.abc import Iterator, Set
from pathlib import Path

import av
from PIL import Image

from bac_tasks.errors import BacError


def read_frames(path: Path, wanted: Set[int]) -> Iterator[tuple[int, Image.Image]]:
    """The wanted frames as RGB, numbered from 0 in the order that they decode.

    One pass, with no seeking: a seek in an AVI with B-frames lands a frame off.
    """
    last, decoded = max(wanted), 0
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.video:
                raise BacError(f"{path}: has no video stream")
            for frame in container.decode(container.streams.video[0]):
                if decoded in wanted:
                    yield decoded, Image.fromarray(frame.to_ndarray(format="rgb24"))
                if decoded == last:
                    return
                decoded += 1
    except (av.FFmpegError, OSError) as error:
        raise BacError(f"{path}: cannot be decoded at frame {decoded}: {error.strerror}") from error
    raise BacError(f"{path}: ends after {decoded} frames")
