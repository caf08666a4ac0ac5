"""Each road user's lane and motion at each moment, with the host's own motion taken out."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bac_tasks.street.sentences import Behaviour, State, caption

from .drive import Drive, Track
from .host import Clip, HostPath, frames_in, host_clips
from .settings import StreetSettings
from .signals import fitted, steadied

_DIAGONAL = np.sqrt(0.5)  # at 45 degrees to the path, going along it becomes crossing it


class Tagged(NamedTuple):
    track: Track
    is_in_region: np.ndarray  # for each of its frames: ahead, near the path, and in the camera's view
    moves: bool
    states: dict[int, State]  # by frame, for those in the region if it moves


class Actor(NamedTuple):
    track: Track
    behaviour: Behaviour
    frames: list[int]


class Scene(NamedTuple):
    """A clip, with the road users that move in it in the order in which they appear, the nearest first."""

    clip: Clip
    actors: list[Actor]

    @property
    def caption(self) -> str:
        return caption(self.clip.action, (actor.behaviour for actor in self.actors))


def scenes_of(drive: Drive, settings: StreetSettings) -> list[Scene]:
    tagged = [each for each in tag_tracks(drive, settings) if each.states]
    shortest = frames_in(settings.shortest_state, drive)
    return [Scene(clip, _actors(clip, tagged, shortest)) for clip in host_clips(drive, settings)]


def tag_tracks(drive: Drive, settings: StreetSettings) -> list[Tagged]:
    path, shortest = HostPath(drive, settings), frames_in(settings.shortest_state, drive)
    return [_tagged(track, drive, path, settings, shortest) for track in drive.tracks if track.kind]


def _tagged(track: Track, drive: Drive, path: HostPath, settings: StreetSettings, shortest: int) -> Tagged:
    times, seen = drive.times[track.frames], drive.in_world(track)[:, :2, 3]
    places, velocities = fitted(times, seen, settings.smoothing)
    ahead, left, directions = path.locate(track.frames, seen)
    is_in_region = (
        (ahead > 0) & (ahead <= settings.reach) & (np.abs(left) <= settings.half_width) & _is_in_view(track, drive)
    )
    speeds = np.linalg.norm(velocities, axis=1)
    is_going = speeds >= settings.still_speed
    moves = bool(is_going.any() and np.linalg.norm(np.ptp(places, axis=0)) >= settings.least_travel)
    if not moves or not is_in_region.any():
        return Tagged(track, is_in_region, moves, {})
    # While it stands it keeps the direction that it last had, or will first have.
    going = _latest(is_going)
    alignment = (velocities[going] * directions[going]).sum(1) / speeds[going]
    smooth, rates = fitted(times, np.column_stack([ahead, left]), settings.smoothing)
    is_known = ahead + path.travelled[track.frames] <= path.known
    # Where the road is a guess, it stays where it was on the road.
    left, opening = smooth[_latest(is_known) if is_known.any() else slice(None), 1], rates[:, 0]
    lanes = np.select(
        [alignment < -_DIAGONAL, alignment < _DIAGONAL, np.abs(left) <= settings.lane_width / 2],
        ["oncoming", np.where(left > 0, "left-lateral", "right-lateral"), "host"],
        np.where(left > 0, "left", "right"),
    )
    motions = np.select(
        [~is_going, opening < -settings.closing_speed, opening > settings.closing_speed],
        ["stationary", "approaching", "away"],
        "constant",
    )
    parts = (steadied(tags[is_in_region].tolist(), shortest) for tags in (lanes, motions))
    return Tagged(
        track, is_in_region, moves, dict(zip(track.frames[is_in_region].tolist(), map(State, *parts), strict=True))
    )


def _latest(holds: np.ndarray) -> np.ndarray:
    """For each place, the last at which it held, or else the first."""
    return np.maximum.accumulate(np.where(holds, np.arange(len(holds)), holds.argmax()))


def _is_in_view(track: Track, drive: Drive) -> np.ndarray:
    """Whether its centre is between the image's sides. Near the host it may be below the image, and still be seen."""
    across, _, depth = np.einsum("nij,nj->in", drive.projections[track.frames], track.placements[:, :, 3])
    return (depth > 0) & (across >= 0) & (across < drive.size[0] * depth)


def _actors(clip: Clip, tagged: Sequence[Tagged], shortest: int) -> list[Actor]:
    actors = []
    for track, _, _, states in tagged:
        if track.frames[0] < clip.stop and track.frames[-1] >= clip.start:
            frames = [frame for frame in range(clip.start, clip.stop) if frame in states]
            changes = [state for state, _ in groupby(steadied([states[frame] for frame in frames], shortest))]
            is_a_glimpse = 2 * len(frames) < min(
                shortest, len(states) - len(frames) + 1
            )  # of one seen longer elsewhere
            if not is_a_glimpse and any(state.motion != "stationary" for state in changes):
                actors.append(Actor(track, Behaviour(track.kind or "", changes), frames))

    def entrance(actor: Actor) -> tuple[int, float]:
        centre = actor.track.placements[np.searchsorted(actor.track.frames, actor.frames[0]), :2, 3]
        return actor.frames[0], float(np.linalg.norm(centre))

    return sorted(actors, key=entrance)
