"""Reads KITTI tracking: labels or a tracker's results, with the host's motion from oxts or from a pose file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bac_tasks.errors import BacError
from bac_tasks.storage import read_text

from .drive import LARGEST_NUMBER, Drive, ScanFile, Unusable, from_quaternions, tracks_of, transforms, turned
from .sensors import read_image

_RATE = 10
_SIZE = (1242, 375)
_EARTH = 6_378_137  # metres
_LARGEST_MIB = 256
_MOST_FRAMES = 1_000_000
_CALIBRATION = {"P2": "P2", "R_rect": "R0_rect", "Tr_velo_cam": "Tr_velo_to_cam", "Tr_imu_velo": "Tr_imu_to_velo"}
_FORM = ". Values have spaces between them, and decimal points."
_BOX_AXES = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # length, width and up, in the camera's x right, y down


def kitti_folder(root: Path) -> Path | None:
    return next((folder for folder in (root, root / "training", root / "testing") if (folder / "calib").is_dir()), None)


def read_kitti(folder: Path, poses: Path | None = None, tracks: Path | None = None) -> Iterator[Drive | Unusable]:
    """`tracks` holds a tracker's results, in place of `label_02`. A pose file comes before oxts."""
    for given in filter(None, (poses, tracks)):
        if not given.is_dir():
            raise BacError(f"{given}: there is no such folder")
    if not (files := sorted((tracks or folder / "label_02").glob("[!.]*.txt"))):
        raise BacError(f"{tracks or folder / 'label_02'}: holds no tracks, such as 0000.txt")
    for file in files:
        if poses and (poses / file.name).is_file():
            yield _drive(folder, file, _posed(poses / file.name))
        elif (oxts := folder / "oxts" / file.name).is_file():
            yield _drive(folder, file, _navigated(oxts))
        else:
            reason = f"the host's motion is unknown, as neither oxts nor --poses has {file.name}"
            yield Unusable(file.stem, reason, partial(_drive, folder, file, None))


def _drive(folder: Path, file: Path, poses: np.ndarray | None) -> Drive:
    projection, rectify, to_camera, to_scanner = _calibration(folder / "calib" / file.name)
    host_to_camera = rectify @ to_camera @ to_scanner
    rows = [row for row in _rows(file, (17, 18)) if row[1][2].lower() != "dontcare"]
    numbers = _numbers(file, [(line, [row[0], *row[10:17]]) for line, row in rows], 8)
    for (line, row), frame in zip(rows, numbers[:, 0].tolist(), strict=True):
        if not (frame.is_integer() and 0 <= frame < (_MOST_FRAMES if poses is None else len(poses))):
            known = "" if poses is None else f", and the host's poses are of the frames 0 to {len(poses) - 1}"
            raise BacError(f"{file}, line {line}: {row[0]} cannot be its frame{known}")
    frames, (height, width, length) = numbers[:, 0].astype(int), numbers[:, 1:4].T
    if poses is None:
        poses = np.broadcast_to(np.eye(4), (frames.max(initial=0) + 1, 4, 4))
    centres = numbers[:, 4:7] - np.outer(height / 2, (0, 1, 0))  # its own point is the bottom's centre
    placements = np.linalg.inv(host_to_camera) @ transforms(turned(numbers[:, 7], 1) @ _BOX_AXES, centres)
    ids, types = ([row[column] for _, row in rows] for column in (1, 2))
    images = _by_frame(folder / "image_02" / file.stem, "png")
    scans = _by_frame(folder / "velodyne" / file.stem, "bin")
    return Drive(
        name=file.stem,
        times=np.arange(len(poses)) / _RATE,
        poses=poses,
        tracks=tracks_of(str(file), ids, types, frames, placements, np.stack([length, width, height], 1)),
        projections=(projection @ host_to_camera)[:3],
        size=read_image(next(iter(images.values()))).size if images else _SIZE,
        images=images,
        scans={frame: ScanFile(path, 4, np.linalg.inv(to_scanner)) for frame, path in scans.items()},
    )


def _by_frame(folder: Path, suffix: str) -> dict[int, Path]:
    return {int(path.stem): path for path in sorted(folder.glob(f"*.{suffix}")) if path.stem.isdecimal()}


def _calibration(path: Path) -> list[np.ndarray]:
    lines = {row[0].rstrip(":"): (line, row[1:]) for line, row in _rows(path)}
    matrices = []
    for name, alias in _CALIBRATION.items():
        count = 9 if name == "R_rect" else 12
        if not (found := lines.get(name) or lines.get(alias)) or len(found[1]) != count:
            raise BacError(f"{path}: has no {name} of {count} numbers{_FORM}")
        matrices.append(np.eye(4))
        matrices[-1][:3, : count // 3] = _numbers(path, [found], count).reshape(3, -1)
        if not np.linalg.det(matrices[-1]):
            raise BacError(f"{path}: its {name} cannot be inverted, so it is no calibration")
    return matrices


def _navigated(path: Path) -> np.ndarray:
    """By Mercator's projection, which is true to scale near the first latitude."""
    latitude, longitude, altitude, roll, pitch, yaw = _numbers(path, _rows(path, (30,)), 30)[:, :6].T
    if not len(latitude):
        raise BacError(f"{path}: is empty")
    if np.abs(latitude).max() >= 90:
        raise BacError(f"{path}: has the latitude {np.abs(latitude).max():g}, so it is not oxts")
    scale = _EARTH * np.cos(np.radians(latitude[0]))
    places = np.stack(
        [scale * np.radians(longitude), scale * np.log(np.tan(np.radians(45 + latitude / 2))), altitude], 1
    )
    return transforms(turned(yaw) @ turned(pitch, 1) @ turned(roll, 0), places - places[0])


def _posed(path: Path) -> np.ndarray:
    """Each row is a frame. Its own time is not used, since published files have that wrong."""
    numbers = _numbers(path, [(line, row[1:]) for line, row in _rows(path, (8,))], 7)
    if not len(numbers) or not np.allclose(np.linalg.norm(numbers[:, 3:], axis=1), 1, atol=0.01):
        raise BacError(f"{path}: needs a row `t x y z qx qy qz qw` for each frame, with a unit quaternion")
    return transforms(from_quaternions(numbers[:, [6, 3, 4, 5]]), numbers[:, :3])


def _rows(path: Path, lengths: tuple[int, ...] = ()) -> list[tuple[int, list[str]]]:
    lines = enumerate(read_text(path, _LARGEST_MIB).replace(",", " ").replace(";", " ").splitlines(), 1)
    rows = [(number, line.split()) for number, line in lines if line.strip() and not line.startswith("#")]
    for number, row in rows:
        if lengths and len(row) not in lengths:
            raise BacError(f"{path}, line {number}: has {len(row)} values, not {lengths[0]}{_FORM}")
    return rows


def _numbers(path: Path, rows: list[tuple[int, list[str]]], count: int) -> np.ndarray:
    numbers = np.empty((len(rows), count))
    for place, (line, row) in enumerate(rows):
        try:
            numbers[place] = row
        except ValueError:
            raise BacError(f"{path}, line {line}: has something else where a number belongs") from None
    if not (is_sound := (np.abs(numbers) < LARGEST_NUMBER).all(1)).all():
        raise BacError(
            f"{path}, line {rows[is_sound.argmin()][0]}: has a number that is not finite, or is far too large"
        )
    return numbers
