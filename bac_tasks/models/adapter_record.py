"""`bac_adapter.json`: what an adapter was trained from, on and under."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ..shots import Provenance
from ..storage import read_versioned

RECORD_FILE = "bac_adapter.json"
PROTOCOL_FILE = "protocol.yaml"


class TrainingData(BaseModel, frozen=True):
    name: str
    digest: str
    split: str
    provenance: Provenance
    model_labelled: dict[str, int]
    shots: int
    targets: int  # captions and answers
    movies: list[str]  # those of the validation shots too, since they chose the checkpoint
    validation_by: Literal["movie", "scene"] | None
    validation_movies: list[str]
    validation_shots: int
    left_out: dict[str, str]  # bad shots, with their causes


class AdapterRecord(BaseModel, frozen=True):
    format: str = "bac-adapter"
    version: int = 1
    key: str  # the digest of all that decided the training
    base: str
    base_weights: str  # a Hub commit, or a folder's digest
    groundings: list[str]
    prompt_digests: dict[str, str]  # of each template that it was trained with, under the first grounding
    protocol: dict[str, Any]
    data: TrainingData
    settings: dict[str, Any]
    trainable_parameters: int
    processes: int
    steps: int
    best_step: int
    validation_loss: float | None  # per token, at the best step
    history: list[dict[str, float]]
    versions: dict[str, str]


def protocol_of(adapter: str | None) -> Path | None:
    """The file of the protocol that it was trained under, if it is a folder that has one."""
    return next(filter(Path.is_file, [Path(adapter, PROTOCOL_FILE).expanduser()] if adapter else []), None)


def record_in(folder: str | Path) -> AdapterRecord | None:
    """An adapter's, or a merged model's. None for one that BAC did not train."""
    path = Path(folder, RECORD_FILE)
    return read_versioned(path, AdapterRecord) if path.is_file() else None
