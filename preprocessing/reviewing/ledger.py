"""What the log comes to: each item's edits that stand, and what reviewers have concluded from them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from bac_tasks.shots import Shot

from .log import Edit, EditLog, Naming, Revised, Undone, Verdict
from .revision import Revision, base_digest

Standing = Literal["accepted", "rejected", "disputed"]


class ShotState(NamedTuple):
    revision: Revision
    verdicts: dict[str, Verdict]  # each reviewer's latest, on this revision or an earlier one
    superseded: set[str]  # the reviewers after whose verdict it has been corrected
    is_corrected: bool
    has_lapsed: bool  # it has edits, but none that was made on the shot as the dataset now has it

    def verdict_of(self, reviewer: str) -> Verdict | None:
        """Acceptance is of one revision. A rejection stands until a correction has been accepted."""
        verdict, now = self.verdicts.get(reviewer), self.revision.digest
        if not verdict or verdict.seen == now:
            return verdict
        is_mended = reviewer in self.superseded and any(v.accepted and v.seen == now for v in self.verdicts.values())
        return None if verdict.accepted or is_mended else verdict

    @property
    def standing(self) -> Standing | None:
        sides = {verdict.accepted for verdict in map(self.verdict_of, self.verdicts) if verdict}
        return None if not sides else "disputed" if len(sides) > 1 else "accepted" if True in sides else "rejected"


def person_item(video: str, person: int) -> str:
    return f"{video}#{person}"


class Ledger:
    def __init__(self, dataset: Path) -> None:
        self.log = EditLog(dataset)
        self.edits: dict[str, dict[int, Edit]] = {}  # by item and line, without those that were undone
        self.latest: dict[tuple[str, str], int] = defaultdict(int)  # each reviewer's last line about an item
        self.altered: dict[str, int] = defaultdict(int)  # and the last that can have changed a shot, or a video's names
        self._people: dict[str, set[int]] = defaultdict(set)

    def catch_up(self) -> set[str]:
        """Take in the log's new lines, and return their items."""
        items = set()
        for line, edit in self.log.unread():
            standing = self.edits.setdefault(edit.item, {})
            if isinstance(edit.change, Undone):
                change = standing.pop(edit.change.line, edit).change
            else:
                standing[line], change = edit, edit.change
            if isinstance(change, Naming):
                video, _, person = edit.item.partition("#")
                self._people[video].add(int(person))
                self.altered[video] = line
            elif isinstance(change, Revised):
                self.altered[edit.item] = line
            self.latest[edit.item, edit.who] = line
            items.add(edit.item)
        return items

    def namings(self, item: str) -> dict[str, Naming]:
        """Each reviewer's latest."""
        return {edit.who: edit.change for edit in self.edits.get(item, {}).values() if isinstance(edit.change, Naming)}

    def people(self) -> Iterator[tuple[str, dict[str, Naming]]]:
        """Each person on whom someone has decided, as their video's key and the decisions."""
        decided = ((video, person_item(video, person)) for video, people in self._people.items() for person in people)
        return ((video, namings) for video, item in decided if (namings := self.namings(item)))

    def names(self, video: str) -> dict[int, str | None]:
        """A person has a name only if all who decided on them gave the same."""
        names = {}
        for person in self._people.get(video, ()):
            if given := {naming.name for naming in self.namings(person_item(video, person)).values()}:
                names[person] = given.pop() if len(given) == 1 else None
        return names

    def state(self, shot: Shot, video: str) -> ShotState:
        edits = self.edits.get(shot.id, {}).values()
        base = base_digest(shot) if edits else None
        valid = [edit for edit in edits if isinstance(edit.change, Revised | Verdict) and edit.change.base == base]
        names = self.names(video)
        revision = untouched = Revision.of(shot).following(shot, names)
        verdicts, superseded = {}, set[str]()
        for edit in valid:
            if isinstance(edit.change, Verdict):
                verdicts[edit.who] = edit.change
                superseded.discard(edit.who)
            elif isinstance(edit.change, Revised):
                earlier, revision = revision, edit.change.revision.following(shot, names)
                superseded.update(verdicts if revision.content != earlier.content else ())
        return ShotState(
            revision, verdicts, superseded, revision.content != untouched.content, bool(edits) and not valid
        )
