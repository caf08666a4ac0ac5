"""Writes proposed names into their dataset without a review."""

from pathlib import Path

from bac_tasks.shots import DatasetWriter, Manifest, Shot
from bac_tasks.shots.dataset import all_splits, own_folder

from ..naming.proposals import read_proposals, video_key
from .ledger import Ledger
from .revision import Revision
from .rewriting import add_rewritten


def accept_proposals(dataset: str | Path) -> tuple[Manifest, int]:
    """In place; it also returns how many people now have their proposed name. Those on whom a reviewer has decided
    are left, and so are shots with text, whose answers may turn on who has no name."""
    folder = own_folder(dataset)
    sources, proposals, ledger = all_splits(folder), read_proposals(folder).videos, Ledger(folder)
    ledger.catch_up()
    manifest, names = sources[0].manifest, {}
    for video in manifest.videos:
        key = video_key(video)
        theirs = proposals[key].people if key in proposals else []
        unnamed = {person.number for person in video.people if not person.reviewed} - ledger.names(key).keys()
        names[video.movie, video.clip] = {p.person: p.name for p in theirs if p.person in unnamed}

    given: set[tuple[str, str, int | None]] = set()

    def named(shot: Shot) -> Shot:
        if shot.caption or shot.questions or shot.verified:
            return shot
        theirs = names.get((shot.movie, shot.clip), {})
        shot = Revision.of(shot).following(shot, theirs).applied_to(shot)
        boxes = (box for frame in shot.frames for box in frame.boxes if box.subject and box.person in theirs)
        given.update((shot.movie, shot.clip, box.person) for box in boxes)
        return shot

    with DatasetWriter(folder, overwrite=True) as writer:
        return writer.finish_like(manifest, folder, **add_rewritten(writer, sources, named)), len(given)
