"""Writes proposed names into their dataset without a review."""

from pathlib import Path

from bac_tasks.shots import DatasetWriter, Manifest, Shot
from bac_tasks.shots.dataset import all_splits, own_folder

from ..naming.proposals import read_proposals, video_key
from .ledger import Ledger
from .revision import Revision
from .rewriting import add_rewritten


def accept_proposals(dataset: str | Path) -> Manifest:
    """In place. People on whom a reviewer has decided are left, and so are shots with text, whose answers may turn on
    who has no name."""
    folder = own_folder(dataset)
    sources, proposals, ledger = all_splits(folder), read_proposals(folder).videos, Ledger(folder)
    ledger.catch_up()
    manifest, names = sources[0].manifest, {}
    for video in manifest.videos:
        key = video_key(video)
        theirs = proposals[key].people if key in proposals else []
        unnamed = {person.number for person in video.people if not person.reviewed} - ledger.names(key).keys()
        names[video.movie, video.clip] = {p.person: p.name for p in theirs if p.person in unnamed}

    def named(shot: Shot) -> Shot:
        if shot.caption or shot.questions or shot.verified:
            return shot
        return Revision.of(shot).following(shot, names.get((shot.movie, shot.clip), {})).applied_to(shot)

    with DatasetWriter(folder, overwrite=True) as writer:
        return writer.finish_like(manifest, folder, **add_rewritten(writer, sources, named))
