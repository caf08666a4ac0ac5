"""The unit of work: one video in, one shard out. It is the same function in a thread and on Ray."""

import gzip
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bac_tasks.shots import Box, Footage, Frame, LeftOut, Shot, Subject
from bac_tasks.shots.shard import Row, write_shard
from bac_tasks.storage import atomic_write

from ..cast.references import References
from ..faces.model import face_model
from ..faces.naming import name_tracks
from ..release.layout import shot_id
from ..video import Video, VideoFrame
from ..video.reader import UnreadableVideo
from .analysis import Analysed, Analyser, Trace
from .settings import BuildSettings
from .sources import Source

COLLECTION = "footage"
_LIKELY_A_FACE = 0.6  # the detector also fires on scenery, with scores a little over its threshold


@dataclass(frozen=True)
class Job:
    source: Source
    cast: References
    settings: BuildSettings
    face_model: Path
    device: str
    folder: Path  # of the dataset, while it is being written
    key: str

    @property
    def shard(self) -> Path:
        return self.folder / "data" / f"video-{self.key}.parquet"

    @property
    def face_file(self) -> str | None:
        return f"clip_faces/{self.key}.jsonl.gz" if self.settings.every_frame else None

    def footage(self, **facts: Any) -> Footage:
        return Footage(movie=self.source.movie, clip=self.source.clip, file=self.source.file, **facts)


class _Named(NamedTuple):
    number: int
    trace: Trace
    subject: Subject | None
    score: float | None  # the similarity that named it


def build_video(job: Job, threads: int = 1, progress: Callable[[float], None] = lambda share: None) -> str | None:
    """Write the job's shard, or return why the video cannot be read at all."""
    model = face_model(job.face_model, job.device)
    shots: list[tuple[Analysed, list[int]]] = []
    # Names are known only at the end, so frames wait on disk.
    with tempfile.TemporaryFile(dir=job.folder) as spool:
        try:
            with Video(job.source.path, threads=threads) as video:
                for shot, images in Analyser(model, job.cast, job.settings, threads).shots(_watched(video, progress)):
                    shots.append((shot, list(map(spool.write, images))))
        except UnreadableVideo as error:
            return error.cause
        tracks = _named([shot for shot, _ in shots], job)
        if job.face_file:
            _write_faces(job.folder / job.face_file, job, video, shots[0][0].size, tracks)

        def rows() -> Iterator[Row]:
            spool.seek(0)
            for (analysed, lengths), theirs in zip(shots, tracks, strict=True):
                images, shot = list(map(spool.read, lengths)), _shot(analysed, theirs, job, video)
                shows = {"cast": shot.subjects, "faces": any(frame.boxes for frame in shot.frames), "all": True}
                if analysed.damaged:
                    yield LeftOut(shot=shot.id, reason=f"{job.source.file} is damaged there")
                elif shows[job.settings.keep]:
                    yield shot, images

        footage = job.footage(
            frames=video.frames,
            seconds=round(video.end, 3),
            cuts=[round(shot.start, 3) for shot, _ in shots[1:]],
            provider=model.provider,
            clip_faces=job.face_file,
            problem=video.damage,
        )
        write_shard(job.shard, rows(), notes={"footage": footage.model_dump()})
    return None


def _watched(video: Video, progress: Callable[[float], None]) -> Iterator[VideoFrame]:
    for frame in video:
        if frame.index % 24 == 0:
            progress(min(1, frame.time / video.stated_seconds) if video.stated_seconds else 0)
        yield frame


def _named(shots: Sequence[Analysed], job: Job) -> list[list[_Named]]:
    """Each shot's tracks. The every-frame recipe does not link across shots."""
    traces = [(place, trace) for place, shot in enumerate(shots) if not shot.damaged for trace in shot.traces]
    matches = name_tracks(
        [trace.appearance for _, trace in traces], job.cast, across_shots=not job.settings.every_frame
    )
    named: list[list[_Named]] = [[] for _ in shots]
    for number, (place, trace) in enumerate(traces):
        if match := matches.get(number):
            named[place].append(_Named(number, trace, job.cast.subjects[match.person], round(match.score, 3)))
        elif trace.score >= _LIKELY_A_FACE:
            named[place].append(_Named(number, trace, None, None))
    return named


def _corners(box: np.ndarray, size: tuple[int, int]) -> list[int] | None:
    """Whole pixels inside the frame, if any are."""
    x1, y1, x2, y2 = corners = np.clip(box.round(), 0, size * 2).astype(int).tolist()
    return corners if x1 < x2 and y1 < y2 else None


def _shot(analysed: Analysed, tracks: Sequence[_Named], job: Job, video: Video) -> Shot:
    frames, subjects = [], dict[str, Subject]()
    for index, time in analysed.frames.items():
        boxes = []
        for number, trace, subject, score in tracks:
            if index in trace.boxes and (corners := _corners(trace.boxes[index], analysed.size)):
                x1, y1, x2, y2 = corners
                name = subject.name if subject else None
                boxes.append(Box(subject=name, x1=x1, y1=y1, x2=x2, y2=y2, track=number, score=score))
                subjects |= {subject.name: subject} if subject else {}
        # From left to right, so that a label's number says nothing of how sure the detector was.
        frames.append(Frame(index=index, time=round(time, 3), boxes=tuple(sorted(boxes, key=lambda box: box.x1))))
    return Shot(
        id=shot_id(job.source.movie, job.source.clip, analysed.number),
        movie=job.source.movie,
        clip=job.source.clip,
        index=analysed.number,
        start=round(analysed.start, 3),
        end=round(analysed.end, 3),
        fps=video.fps,
        width=analysed.size[0],
        height=analysed.size[1],
        collection=COLLECTION,
        video=job.source.file,
        video_frames=video.frames,
        subjects=tuple(subjects.values()),
        frames=tuple(frames),
    )


def _write_faces(path: Path, job: Job, video: Video, size: tuple[int, int], shots: Sequence[Sequence[_Named]]) -> None:
    """One line in the release's `clip_faces` layout, where `name` is the character's."""
    faces: list[list[dict[str, Any]]] = [[] for _ in range(video.frames)]
    for number, trace, subject, score in (track for tracks in shots for track in tracks):
        who = {"name": subject and (subject.role or subject.name), "actor": subject and subject.name, "score": score}
        for index, box in trace.boxes.items():
            if corners := _corners(box, size):
                faces[index].append({"track_id": number, "bbox": corners, **who})
    line = {
        "movie": job.source.movie,
        "source_clip": job.source.clip,
        "dataset": COLLECTION,
        "video": job.source.file,
        "fps": video.fps,
        "frame_width": size[0],
        "frame_height": size[1],
        "total_video_frames": video.frames,
        "sampled_frames": [{"frame_index": index, "faces": found} for index, found in enumerate(faces)],
    }
    with atomic_write(path) as file:
        file.write(gzip.compress(f"{json.dumps(line, ensure_ascii=False)}\n".encode(), mtime=0))
