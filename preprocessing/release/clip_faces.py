"""Writes the release's `clip_faces` layout: a line for a clip, with the faces in each of its frames."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path

from bac_tasks.shots import Box, Shot, Subject
from bac_tasks.storage import atomic_write


def write_clip_faces(path: Path, clip: Shot, frames: Sequence[Sequence[Box]], cast: Sequence[Subject]) -> None:
    """`clip` is any shot of it. A face's `name` is the character's, where that is known."""
    names = {subject.name: subject.role or subject.name for subject in cast}

    def face(box: Box) -> dict[str, object]:
        corners, name = [round(value) for value in (box.x1, box.y1, box.x2, box.y2)], names.get(box.subject or "")
        return {"track_id": box.track, "bbox": corners, "name": name, "actor": box.subject, "score": box.score}

    line = {
        "movie": clip.movie,
        "source_clip": clip.clip,
        "dataset": clip.collection,
        "video": clip.video,
        "fps": clip.fps,
        "frame_width": clip.width,
        "frame_height": clip.height,
        "total_video_frames": clip.video_frames,
        "sampled_frames": [{"frame_index": at, "faces": list(map(face, boxes))} for at, boxes in enumerate(frames)],
    }
    with atomic_write(path) as file:
        file.write(gzip.compress(f"{json.dumps(line, ensure_ascii=False)}\n".encode(), mtime=0))
