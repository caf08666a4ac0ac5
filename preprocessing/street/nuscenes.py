"""Reads nuScenes' tables, or Lyft's. Samples are ordered by time, so tokens that lead nowhere do no harm."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bac_tasks.errors import BacError

from .drive import Drive, Unusable, from_quaternions, tracks_of, transforms
from .kinds import kind_of
from .kitti import read_scan

_TABLES = (
    "scene",
    "sample",
    "sample_data",
    "sample_annotation",
    "instance",
    "category",
    "ego_pose",
    "calibrated_sensor",
    "sensor",
)
_Row = dict[str, Any]


def tables_folder(root: Path) -> Path | None:
    found = [path.parent for pattern in ("sample.json", "*/sample.json") for path in sorted(root.glob(pattern))]
    if len(found) > 1:
        raise BacError(
            f"{root}: holds the tables of {' and '.join(folder.name for folder in found)}. Name one of them."
        )
    return found[0] if found else None


def read_nuscenes(folder: Path) -> Iterator[Drive | Unusable]:
    """Sensor files are looked for in the folder above."""
    try:
        tables = {name: {row["token"]: row for row in _table(folder / f"{name}.json")} for name in _TABLES}
        samples, boxes, captures = defaultdict(list), defaultdict(list), {}
        for sample in sorted(tables["sample"].values(), key=lambda sample: sample["timestamp"]):
            samples[sample["scene_token"]].append(sample["token"])
        for box in tables["sample_annotation"].values():
            boxes[box["sample_token"]].append(box)
        for capture in filter(lambda capture: capture["is_key_frame"], tables["sample_data"].values()):
            sensor = tables["sensor"][tables["calibrated_sensor"][capture["calibrated_sensor_token"]]["sensor_token"]]
            captures[capture["sample_token"], sensor["channel"]] = capture
        for token, scene in tables["scene"].items():
            if samples[token]:
                lidar, camera = (
                    [captures[sample, channel] for sample in samples[token]] for channel in ("LIDAR_TOP", "CAM_FRONT")
                )
                yield _drive(
                    scene["name"],
                    folder.resolve().parent,
                    tables,
                    lidar,
                    camera,
                    [boxes[sample] for sample in samples[token]],
                )
    except KeyError as error:
        raise BacError(f"{folder}: a row lacks, or points to a missing, {error}") from error
    except (TypeError, ValueError) as error:
        raise BacError(f"{folder}: is not in nuScenes' schema: {error}") from error


def _table(path: Path) -> list[_Row]:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BacError(f"{path}: is not whole JSON ({error})") from error


def _drive(
    name: str,
    root: Path,
    tables: dict[str, dict[str, _Row]],
    lidar: Sequence[_Row],
    camera: Sequence[_Row],
    boxes: Sequence[Sequence[_Row]],
) -> Drive:
    def joined(captures: Sequence[_Row], table: str) -> list[_Row]:
        return [tables[table][capture[f"{table}_token"]] for capture in captures]

    poses, mounts = _placed(joined(lidar, "ego_pose")), _placed(joined(lidar, "calibrated_sensor"))
    lenses = joined(camera, "calibrated_sensor")
    to_camera = (
        np.linalg.inv(_placed(joined(camera, "ego_pose")) @ _placed(lenses)) @ poses
    )  # it fires at another moment
    rows = [box for theirs in boxes for box in theirs]
    frames = np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
    kinds = [kind_of(category["name"]) for category in joined(joined(rows, "instance"), "category")]
    sizes = np.array([box["size"] for box in rows], float).reshape(-1, 3)[:, [1, 0, 2]]
    times = np.array([sample["timestamp"] for sample in joined(lidar, "sample")], float)
    images, scans = (
        {at: path for at, row in enumerate(side) if (path := _inside(root, row["filename"]))}
        for side in (camera, lidar)
    )
    return Drive(
        name=name,
        times=(times - times[0]) / 1e6,
        poses=poses,
        tracks=tracks_of(
            [box["instance_token"] for box in rows], kinds, frames, np.linalg.inv(poses)[frames] @ _placed(rows), sizes
        ),
        projections=np.array([lens["camera_intrinsic"] for lens in lenses]) @ to_camera[:, :3],
        size=(camera[0]["width"], camera[0]["height"]),
        images=images,
        scans={at: partial(read_scan, path, 5, mounts[at]) for at, path in scans.items()},
    )


def _placed(rows: Sequence[_Row]) -> np.ndarray:
    rotations = from_quaternions(np.array([row["rotation"] for row in rows], float).reshape(-1, 4))
    return transforms(rotations, np.array([row["translation"] for row in rows], float).reshape(-1, 3))


def _inside(root: Path, file: str) -> Path | None:
    """Tables may come from anyone, and what they name is copied into a dataset."""
    return (
        root / file
        if ".." not in Path(file).parts and not Path(file).is_absolute() and (root / file).is_file()
        else None
    )
