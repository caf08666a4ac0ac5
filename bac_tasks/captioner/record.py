"""`bac_captioner.json`: what a captioner was trained from and on."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..models.adapter_record import TrainingData
from ..storage import read_versioned

RECORD_FILE = "bac_captioner.json"


class CaptionerRecord(BaseModel, frozen=True):
    format: str = "bac-captioner"
    version: int = 1
    key: str  # the digest of all that decided the training
    encoder_weights: str  # a Hub commit, or a folder's digest
    decoder_weights: str
    data: TrainingData
    settings: dict[str, Any]
    steps: int
    best_step: int
    validation_loss: float | None
    history: list[dict[str, float]]
    versions: dict[str, str]


def captioner_record(folder: str | Path) -> CaptionerRecord | None:
    path = Path(folder, RECORD_FILE)
    return read_versioned(path, CaptionerRecord) if path.is_file() else None
