"""Captioning KITTI's tracks against real time, and masks against the plain box-by-box version."""

import time
from statistics import median

import numpy as np

from bac_preprocessing.street.drive import Drive
from bac_preprocessing.street.masks import boxes_at, hull, points_in_boxes
from bac_preprocessing.street.objects import scenes_of
from bac_preprocessing.street.readers import read_drives
from bac_preprocessing.street.sensors import read_scan
from bac_preprocessing.street.settings import StreetSettings
from bac_tasks.grounding.drawing import mask_of
from tests.conftest import SHARED_DATA
from tests.support.plain_masks import plain_masks

KITTI = SHARED_DATA / "kitti"


def timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def caption_all():
    drives = [drive for drive in read_drives(KITTI, KITTI / "ego_poses").each if isinstance(drive, Drive)]
    return drives, [scene.caption for drive in drives for scene in scenes_of(drive, StreetSettings())]


def our_masks(scan, boxes, projection, shape):
    return [mask_of(hull(points, projection).ravel(), shape) for points in points_in_boxes(scan, boxes)]


def main():
    if not KITTI.is_dir():
        return print("Skipped: it needs the real tracks in ../shared/data/kitti")
    runs = [timed(caption_all) for _ in range(5)]
    seconds, (drives, _) = median(run[0] for run in runs), runs[0][1]
    driven = sum(len(drive.times) for drive in drives) / 10
    print(f"Read and captioned {driven:.0f} s of driving in {seconds:.3f} s: {driven / seconds:.0f}x real time")
    met = [driven / seconds >= 200]
    (drive,) = (drive for drive in drives if drive.scans)
    for frame in drive.scans:
        given = (
            read_scan(*drive.scans[frame]),
            [box for _, box in boxes_at(drive.tracks, frame)],
            drive.projections[frame],
            drive.size[::-1],
        )
        pairs = [(timed(our_masks, *given), timed(plain_masks, *given)) for _ in range(30)]
        ours, plain = (1000 * median(pair[side][0] for pair in pairs) for side in (0, 1))
        is_same = np.array_equal(pairs[0][0][1], pairs[0][1][1])
        print(f"Frame {frame}: {ours:.1f} ms against {plain:.1f} ms, {plain / ours:.1f}x; the same pixels: {is_same}")
        met.append(plain / ours >= 2 and is_same)
    if not all(met):
        raise SystemExit("A target is missed")


if __name__ == "__main__":
    main()
