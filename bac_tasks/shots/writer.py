"""Writes a dataset shard by shard, so that a killed job keeps the shards that it finished."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import BacError
from ..storage import StagedFolder, atomic_write, digest, read_versioned
from .card import dataset_card
from .manifest import MANIFEST_FILE, LeftOut, Manifest, Provenance, Split
from .record import Shot
from .schema import SCHEMA

# A shot with its frames as JPEGs, or the reason why it could not be made.
Row = tuple[Shot, Sequence[bytes]] | LeftOut


class DatasetWriter:
    """Use as a context: `add` each shard, then `finish`. Nothing appears at `out` before that."""

    def __init__(self, out: Path, *, overwrite: bool = False, batch_bytes: int = 4 << 20) -> None:
        ours: set[str] = set()
        if (out / MANIFEST_FILE).exists():
            if not overwrite:
                raise BacError(f"{out}: already holds a dataset. Pass --overwrite to replace it.")
            splits = read_versioned(out / MANIFEST_FILE, Manifest).splits.values()
            ours = {MANIFEST_FILE, "README.md", *(file for split in splits for file in split.files)}
        self._folder = StagedFolder(out, replaces=ours)
        self._batch_bytes = batch_bytes
        self._splits: dict[str, Split] = {}
        self.left_out: list[LeftOut] = []

    def __enter__(self) -> Self:
        self._folder.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.__exit__()

    def add(self, split: str, recipe: object, rows: Iterable[Row]) -> None:
        """Add a shard. If an earlier attempt wrote one from the same `recipe`, any JSON, `rows` are not read."""
        summary = self._splits.setdefault(split, Split(files=[], shots=0, questions=0, movies=[]))
        file = f"data/{split}-{digest(recipe)[:16]}.parquet"
        path = self._folder.path / file
        if not path.exists():
            self._write_shard(path, rows)
        with pq.ParquetFile(path) as shard:
            self.left_out += [
                LeftOut(**entry, split=split) for entry in json.loads(shard.metadata.metadata[b"left_out"])
            ]
            written = shard.read(["movie", "questions"]).to_pydict()
        if written["movie"]:
            summary.files.append(file)
            summary.shots += len(written["movie"])
            summary.questions += sum(map(len, written["questions"]))
            summary.movies = sorted({*summary.movies, *written["movie"]})

    def finish(self, name: str, provenance: Provenance) -> Manifest:
        splits = {split: summary for split, summary in self._splits.items() if summary.shots}
        if not splits:
            raise BacError(f"{self._folder.target}: there is no shot to write")
        manifest = Manifest(name=name, provenance=provenance, splits=splits, left_out=self.left_out)
        for file, text in ((MANIFEST_FILE, manifest.model_dump_json(indent=2)), ("README.md", dataset_card(manifest))):
            with atomic_write(self._folder.path / file) as target:
                target.write(text.encode())
        listed = {self._folder.path / file for summary in splits.values() for file in summary.files}
        for stale in set((self._folder.path / "data").iterdir()) - listed:
            stale.unlink()
        self._folder.publish()
        return manifest

    def _write_shard(self, path: Path, rows: Iterable[Row]) -> None:
        left_out = []
        batch: list[dict[str, Any]] = []
        size = 0
        # JPEGs gain nothing from compression, dictionaries or statistics.
        options = {
            "compression": "none",
            "use_dictionary": False,
            "write_statistics": False,
            "write_page_checksum": True,
        }
        with atomic_write(path) as file, pq.ParquetWriter(file, SCHEMA, **options) as shard:
            for row in rows:
                if isinstance(row, LeftOut):
                    left_out.append(row.model_dump(exclude={"split"}))
                    continue
                shot, images = row
                if len(images) != len(shot.frames):
                    raise BacError(f"shot {shot.id}: has {len(shot.frames)} frames but {len(images)} images")
                row_size = sum(map(len, images))
                if batch and size + row_size > self._batch_bytes:
                    shard.write_table(pa.Table.from_pylist(batch, SCHEMA))
                    batch, size = [], 0
                batch.append({**shot.model_dump(), "images": [{"bytes": image, "path": None} for image in images]})
                size += row_size
            if batch:
                shard.write_table(pa.Table.from_pylist(batch, SCHEMA))
            shard.add_key_value_metadata({"left_out": json.dumps(left_out)})
