"""One reviewer's work on one dataset: what there is to do, how far it has got, and the one way to change it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from bac_tasks.errors import BacError
from bac_tasks.shots import Footage, Person, Shot
from bac_tasks.shots.dataset import read_manifest, require_frames

from ..faces.screen_time import Worth
from ..naming.proposals import Proposal, read_proposals, video_key
from .index import Listed, ShotIndex
from .ledger import Ledger, ShotState, person_item
from .log import Change, Revised, Undone, Verdict

View = Literal["shots", "tracks"]


class Conflict(BacError):
    """The item has changed since the page showed it."""


class Track(NamedTuple):
    """An anonymous person who is to be named."""

    video: Footage
    key: str  # of the video
    person: Person
    proposal: Proposal | None
    names: list[str]  # all that the video shows or says

    @property
    def id(self) -> str:
        return person_item(self.key, self.person.number)


class Desk:
    """Read and change it only inside `current`."""

    def __init__(self, folder: Path, reviewer: str) -> None:
        self.folder, self.reviewer, self.manifest = folder, reviewer, read_manifest(folder)
        require_frames(self.manifest, folder)
        self.index, self.ledger = ShotIndex(folder, self.manifest), Ledger(folder)
        self._keys = {(video.movie, video.clip): video_key(video) for video in self.manifest.videos}
        self._clips = {key: clip for clip, key in self._keys.items()}
        self.tracks = list(self._tracks())
        self._items = {"shots": [row.id for row in self.index.rows], "tracks": [track.id for track in self.tracks]}
        self._places = {view: {item: at for at, item in enumerate(items)} for view, items in self._items.items()}
        self._done = {
            "shots": bytearray(row.verified for row in self.index.rows),
            "tracks": bytearray(track.person.reviewed for track in self.tracks),
        }
        self._lock = threading.RLock()
        self.shots_of = lru_cache(4)(self._shots_of)
        with self.current():
            pass  # a damaged log is refused before the server starts

    @contextmanager
    def current(self) -> Iterator[None]:
        """With all that any tab or server has written, and with none of them writing meanwhile."""
        with self._lock, self.ledger.log.lock:
            self._catch_up()
            yield

    def state(self, shot: Shot) -> ShotState:
        return self.ledger.state(shot, self._keys.get((shot.movie, shot.clip), ""))

    def version(self, view: View, number: int) -> str:
        """It changes with whatever the page shows of the item."""
        line = self.ledger.latest[self._items[view][number], self.reviewer]
        shown = self.state(self.index.shot(self.index.rows[number])).revision.digest if view == "shots" else ""
        return f"{line}-{shown}"

    def change(self, view: View, number: int, version: str, make: Callable[[], Change]) -> int:
        """Log what `make` gives, if the page had the item's latest `version`. Returns its line."""
        item = self._items[view][number]
        if version != self.version(view, number):
            raise Conflict("This was changed in another tab or by another reviewer, so your change was not saved.")
        self.ledger.log.append(self.reviewer, item, make())
        self._catch_up()
        return self.ledger.latest[item, self.reviewer]

    def undo(self, view: View, number: int, line: int) -> None:
        standing = self.ledger.edits.get(self._items[view][number], {})
        binding = (at for at, edit in standing.items() if edit.who == self.reviewer or isinstance(edit.change, Revised))
        if line != max(binding, default=0) or standing[line].who != self.reviewer:
            raise Conflict("This has been changed elsewhere since, so it was not undone.")
        self.change(view, number, self.version(view, number), lambda: Undone(line=line))

    def progress(self) -> dict[str, dict[str, int]]:
        return {view: {"done": done.count(1), "of": len(done)} for view, done in self._done.items()}

    def next_open(self, view: View, after: int) -> int | None:
        """The next item on which this reviewer has not decided, going round."""
        places = (self._done[view].find(0, start) for start in (after + 1, 0))
        return next((place for place in places if place >= 0), None)

    def _shots_of(self, movie: str, clip: str) -> list[tuple[Listed, Shot]]:
        return sorted(((row, self.index.shot(row)) for row in self.index.clips[movie, clip]), key=lambda e: e[1].start)

    def _tracks(self) -> Iterator[Track]:
        """Those that `bac name` considered or, without it, would."""
        proposals = read_proposals(self.folder).videos
        for video in self.manifest.videos:
            key = self._keys[video.movie, video.clip]
            proposed = {proposal.person: proposal for proposal in proposals[key].people} if key in proposals else {}
            people = [person for person in video.people if person.number in proposed] or Worth().among(video.people)
            for person in people if (video.movie, video.clip) in self.index.clips else ():
                yield Track(video, key, person, proposed.get(person.number), proposals[key].names if proposed else [])

    def _catch_up(self) -> None:
        items = self.ledger.catch_up()
        for item in items & self._places["tracks"].keys():
            place = self._places["tracks"][item]
            self._done["tracks"][place] = (
                self.reviewer in self.ledger.namings(item) or self.tracks[place].person.reviewed
            )
        for clip in filter(None, {self._clips.get(item.partition("#")[0]) for item in items}):
            items |= {row.id for row in self.index.clips[clip]}  # a new name undoes their acceptance
        for place in sorted(
            map(self._places["shots"].__getitem__, items & self._places["shots"].keys()), key=self._where
        ):
            self._done["shots"][place] = self._is_decided(self.index.rows[place])

    def _where(self, place: int) -> tuple[str, int]:
        return self.index.rows[place].shard, self.index.rows[place].group

    def _is_decided(self, row: Listed) -> bool:
        edits = reversed(self.ledger.edits.get(row.id, {}).items())
        mine = ((line, e.change) for line, e in edits if e.who == self.reviewer and isinstance(e.change, Verdict))
        line, verdict = next(mine, (0, None))
        altered = max(self.ledger.altered[row.id], self.ledger.altered[self._keys.get((row.movie, row.clip), "")])
        if not verdict:
            shot = self.index.shot(row) if row.verified else None
            return bool(shot and self.state(shot).revision.applied_to(shot).verified)
        is_untouched = verdict.shard == row.shard and line > altered
        return is_untouched or bool(self.state(self.index.shot(row)).verdict_of(self.reviewer))
