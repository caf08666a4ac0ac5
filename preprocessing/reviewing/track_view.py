"""The Tracks view: what the page is told of an anonymous person, and what a reviewer may decide about them."""

from typing import Any, Literal

from pydantic import BaseModel

from bac_tasks.errors import BacError
from bac_tasks.grounding.geometry import spread
from bac_tasks.shots import Box, Shot
from bac_tasks.shots.names import tidy_name

from ..faces.screen_time import spans
from ..naming.proposals import Evidence
from .desk import Desk, Track
from .index import Listed
from .ledger import person_item
from .log import Naming, Outcome
from .shot_view import Name

_PORTRAITS = 8


class TrackAction(BaseModel):
    outcome: Outcome
    name: Name = ""
    evidence: Evidence | Literal["other"] | None = None


def sightings(desk: Desk, track: Track) -> list[tuple[Listed, Shot, int, Box]]:
    """Each stored frame that shows the person, as its shot, its place there, and their box."""
    return [
        (row, shot, place, box)
        for row, shot in desk.shots_of(track.video.movie, track.video.clip)
        for place, frame in enumerate(shot.frames)
        for box in frame.boxes
        if box.person == track.person.number
    ]


def portraits(desk: Desk, track: Track) -> list[tuple[Listed, Shot, int, Box]]:
    """From all over the video, to show whether the tracks are really of one person."""
    seen = sightings(desk, track)
    return [seen[place] for place in spread(_PORTRAITS, len(seen))]


def describe_track(desk: Desk, number: int) -> dict[str, Any]:
    track = desk.tracks[number]
    delay, seen = track.video.delay, sightings(desk, track)
    marks = []
    for _, shot, place, box in seen:
        start, end, frame = list(spans(shot))[place]
        corners = [box.x1 / shot.width, box.y1 / shot.height, box.x2 / shot.width, box.y2 / shot.height]
        times = {"start": start + delay, "time": frame.time + delay, "end": end + delay}
        marks.append({**times, "track": f"{shot.index}/{box.track}", "box": corners})
    mine = desk.ledger.namings(track.id).get(desk.reviewer)
    return {
        "file": track.video.file,
        "video": track.key,
        "length": track.video.seconds + delay,
        "size": [seen[0][1].width, seen[0][1].height] if seen else [16, 9],
        "person": track.person.number,
        "seconds": track.person.seconds,
        "reviewed": track.person.reviewed,
        "marks": marks,
        "portraits": [shot.frames[place].time + delay for _, shot, place, _ in portraits(desk, track)],
        "current": next((box.subject for *_, box in seen if box.subject), None),
        "proposal": track.proposal and track.proposal.model_dump(),
        "names": track.names,
        "decision": mine and mine.model_dump(),
    }


def track_change(desk: Desk, number: int, action: TrackAction) -> Naming:
    track = desk.tracks[number]
    proposed = track.proposal.name if track.proposal else None
    naming = Naming(outcome=action.outcome, proposed=proposed, was_considered=bool(track.proposal))
    if action.outcome != "named":
        return naming
    if not action.name.strip() or not action.evidence:
        raise BacError("Give a name, and choose the evidence for it.")
    name = tidy_name(action.name)
    beside = {box.person for _, shot, place, _ in sightings(desk, track) for box in shot.frames[place].boxes}
    for other in filter(None, beside - {track.person.number}):
        theirs = desk.ledger.namings(person_item(track.key, other)).get(desk.reviewer)
        if theirs and theirs.name == name:
            raise BacError(
                f"You gave that name to #{other}, who is in the picture beside this face. Change that first."
            )
    return naming.model_copy(update={"name": name, "evidence": action.evidence})
