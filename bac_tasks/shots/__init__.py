"""The Shot record, the names in its text, and datasets of Shots."""

from .dataset import ShotDataset, open_dataset
from .manifest import LeftOut, Manifest, Provenance
from .record import QUESTION_TYPES, UNIDENTIFIED, Box, Frame, Question, Shot, Subject
from .writer import DatasetWriter

__all__ = [
    "QUESTION_TYPES",
    "UNIDENTIFIED",
    "Box",
    "DatasetWriter",
    "Frame",
    "LeftOut",
    "Manifest",
    "Provenance",
    "Question",
    "Shot",
    "ShotDataset",
    "Subject",
    "open_dataset",
]
