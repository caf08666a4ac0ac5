"""One pass over a video: its shots, with their frames and their face tracks, as yet without names."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from bac_tasks.parallel import map_ahead
from bac_tasks.shots.jpeg import encode_frame

from ..cast.references import References
from ..faces.following import follow
from ..faces.model import FaceModel
from ..faces.naming import Appearance
from ..faces.tracks import Sighting, link
from ..video import VideoFrame
from ..video.cuts import mark_cuts
from ..video.takes import Take, takes_of
from .settings import BuildSettings


class Trace(NamedTuple):
    """A track, without its pixels."""

    appearance: Appearance
    score: float
    boxes: dict[int, np.ndarray]  # by frame number


class Analysed(NamedTuple):
    number: int
    start: float
    end: float
    size: tuple[int, int]
    damaged: bool
    frames: dict[int, float]  # the chosen frames' numbers and times
    traces: list[Trace]


class Analyser:
    """`shots` gives each shot with its frames as JPEGs, or with none if it cannot be wanted."""

    def __init__(self, model: FaceModel, cast: References, settings: BuildSettings, threads: int) -> None:
        self._model, self._cast, self._settings, self._threads = model, cast, settings, threads
        self._searched: dict[int, Sighting] = {}  # only in the every-frame mode

    def shots(self, frames: Iterable[VideoFrame], after: Analysed | None) -> Iterator[tuple[Analysed, list[bytes]]]:
        """The video is decoded from its start, but no face is looked for in the shot `after` or before it."""
        done, last_frame = (after.number + 1, max(after.frames)) if after else (0, -1)
        if self._settings.every_frame:
            frames = map_ahead(partial(self._search_in_full, last_frame), frames, self._threads, 2 * self._threads)
        takes = islice(takes_of(mark_cuts(frames, self._settings.cuts), self._settings.longest), done, None)
        if self._settings.every_frame:
            return map(self._analyse, takes)
        return map_ahead(self._analyse, takes, self._threads, self._threads)

    def _analyse(self, take: Take) -> tuple[Analysed, list[bytes]]:
        chosen = take.chosen()
        pixels = [frame.rgb() for frame in chosen]
        if self._settings.every_frame:
            searched = [index for index in list(self._searched) if index <= chosen[-1].index]
            tracks = link({index: self._searched.pop(index) for index in searched})
        else:
            tracks = follow(dict(zip(chosen, pixels, strict=True)), take.held, self._model, self._cast)
        traces = [
            Trace(
                Appearance.of(track, take.cuts_before), track.score, {at: face.box for at, face in track.faces.items()}
            )
            for track in tracks
        ]
        times = {frame.index: frame.time for frame in chosen}
        shot = Analysed(take.number, take.start, take.end, chosen[0].size, take.damaged, times, traces)
        is_wanted = traces or self._settings.keep == "all"
        return shot, [encode_frame(Image.fromarray(rgb)) for rgb in pixels if is_wanted]

    def _search_in_full(self, after: int, frame: VideoFrame) -> VideoFrame:
        if frame.index <= after:
            return frame
        faces = self._model.find(frame.rgb(), square=True)
        for face in faces:
            face.embed()
        self._searched[frame.index] = Sighting(frame.time, faces)
        return frame
