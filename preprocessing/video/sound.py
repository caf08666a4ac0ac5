"""A video's sound, in mono."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from .reader import Video

_SLACK = 0.1  # seconds by which sound may run behind its timestamps before the gap is filled with silence


def read_sound(path: Path, rate: int) -> Iterator[np.ndarray]:
    """Pieces of float32 samples that follow each other from 0 on a player's clock. There are none if it is silent."""
    with Video(path) as video:
        container, count = video.container, 0
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            return
        resamplers: dict[tuple, av.AudioResampler] = {}  # a broadcast changes its layout between programmes
        with suppress(av.FFmpegError, IndexError):  # the file is cut short, which its build has reported
            for packet in container.demux(stream):
                with suppress(av.InvalidDataError):
                    for frame in stream.decode(packet):
                        due = (frame.time or 0) - (container.start_time or 0) / av.time_base
                        if count / rate + _SLACK < due < video.stated_seconds:
                            yield (silence := np.zeros(round(due * rate) - count, np.float32))
                            count += len(silence)
                        kind = frame.format.name, frame.layout.name, frame.rate
                        for piece in resamplers.setdefault(kind, av.AudioResampler("flt", "mono", rate)).resample(
                            frame
                        ):
                            yield piece.to_ndarray()[0]
                            count += piece.samples
