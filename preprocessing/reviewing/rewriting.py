"""Writes a dataset again with other names or text, and the same frames."""

from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from bac_tasks.shots import DatasetWriter, LeftOut, Manifest, Shot, ShotDataset


def add_rewritten(
    writer: DatasetWriter, sources: Sequence[ShotDataset], rewrite: Callable[[Shot], Shot | LeftOut]
) -> dict[str, Any]:
    """Returns the manifest's fields that change with it."""
    renamed = set()
    for source in sources:
        kept = []
        for shot in tqdm(source.shots.values(), source.split, leave=False, unit="shot", disable=None):
            if isinstance(new := rewrite(shot), LeftOut):
                writer.left_out.append(new.model_copy(update={"split": source.split}))
                continue
            kept.append((source, new))
            if new.frames != shot.frames:
                renamed.add((shot.movie, shot.clip))
        writer.add_revised(source.split, kept)
    return _without_face_files(sources[0].manifest, renamed)


def _without_face_files(manifest: Manifest, clips: set[tuple[str, str]]) -> dict[str, Any]:
    """Those files would still hold the old names."""
    videos = [v.model_copy(update={"clip_faces": None}) if (v.movie, v.clip) in clips else v for v in manifest.videos]
    return {"build": manifest.build and manifest.build.model_copy(update={"videos": videos})}
