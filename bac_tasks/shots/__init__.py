"""The Shot record, the names in its text, and datasets of Shots."""

from .dataset import ShotDataset, open_dataset
from .manifest import Build, Footage, LeftOut, Manifest, Person, Provenance
from .record import QUESTION_TYPES, STREET, UNIDENTIFIED, Box, Event, Frame, Labelling, Question, Shot, Subject
from .writer import DatasetWriter

__all__ = [
    "QUESTION_TYPES",
    "STREET",
    "UNIDENTIFIED",
    "Box",
    "Build",
    "DatasetWriter",
    "Event",
    "Footage",
    "Frame",
    "Labelling",
    "LeftOut",
    "Manifest",
    "Person",
    "Provenance",
    "Question",
    "Shot",
    "ShotDataset",
    "Subject",
    "open_dataset",
]
