"""What a drive must be, in whichever format it came, for its captions and boxes to be right."""

import numpy as np

from .drive import Drive, Unusable
from .settings import StreetSettings

_SHORTEST_STEP, _LONGEST_USUAL_STEP = 0.002, 0.75  # seconds between frames
_LONGEST_LEAP = 100  # metres that the host moves between frames
_LARGEST_SIDE = 100  # metres


def usable(drive: Drive | Unusable, settings: StreetSettings) -> Drive | Unusable:
    if isinstance(drive, Drive) and (reason := _fault(drive, settings)):
        return Unusable(drive.name, reason)
    return drive


def _fault(drive: Drive, settings: StreetSettings) -> str | None:
    if drive.times[-1] < settings.shortest_clip / 2:
        return f"it lasts {drive.times[-1]:g} s, which is too short to show motion"
    if np.diff(drive.times).min() < _SHORTEST_STEP or drive.step > _LONGEST_USUAL_STEP:
        return "the host's times must be in seconds, all different, and from about 2 to 500 a second"
    if (leaps := np.linalg.norm(np.diff(drive.poses[:, :3, 3], axis=0), axis=1)).max() > _LONGEST_LEAP:
        return f"the host leaps {leaps.max():.0f} m after frame {leaps.argmax()}, so its position is wrong there"
    if not np.linalg.det(drive.projections[:, :, :3]).all():
        return "its projection is no camera's, as it cannot be inverted"
    users = [track for track in drive.tracks if track.kind]
    for track in users:
        if len(odd := track.sizes[(track.sizes <= 0) | (track.sizes > _LARGEST_SIDE)]):
            return f"the box of track {track.id} has a side of {odd[0]:g}, and sizes must be in metres and above 0"
    if 2 * len(aloft := [track for track in users if not track.is_on_the_road]) > len(users):
        height = np.median(aloft[0].placements[:, 2, 3])
        return (
            f"its heights do not agree: track {aloft[0].id} is {height:+.0f} m from the host's level, and most are "
            "off the road too. The host and the boxes need their z from the same origin."
        )
    return None
