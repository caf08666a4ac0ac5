"""Finds the shot that a person means."""

from pathlib import Path

from ..errors import BacError
from .dataset import ShotDataset, dataset_folder, read_manifest
from .record import Shot


def find_shot(source: str | Path, wanted: str, split: str | None = None) -> tuple[ShotDataset, Shot]:
    """`wanted` is a number from 0, counting the test split first, an id, or a part that only one id has."""
    folder = dataset_folder(source, split or "*")
    splits = [split] if split else sorted(read_manifest(folder).splits, key=lambda name: name != "test")
    partial, number = [], int(wanted) if wanted.isdecimal() else -1
    for name in splits:
        dataset = ShotDataset(folder, name)
        if wanted in dataset.shots:
            return dataset, dataset.shots[wanted]
        if 0 <= number < len(dataset.shots):
            return dataset, list(dataset.shots.values())[number]
        number -= len(dataset.shots)
        partial += [(dataset, shot) for shot in dataset.shots.values() if wanted.casefold() in shot.id.casefold()]
    if not partial:
        raise BacError(f"{source}: no shot has the number {wanted!r}, or has it in its id")
    if len(partial) > 1:
        examples = "".join(f"\n  {shot.id}" for _, shot in partial[:10])
        raise BacError(f"{source}: {len(partial)} shots match {wanted!r}, such as:{examples}")
    return partial[0]
