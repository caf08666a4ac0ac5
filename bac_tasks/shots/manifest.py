"""`bac.json`: what a dataset is, where it came from, and which files hold it."""

from pydantic import BaseModel

MANIFEST_FILE = "bac.json"


class Provenance(BaseModel, frozen=True):
    """Travels with everything that is derived from a dataset."""

    source: str  # "release" for an import, "synthetic" for drawn shots
    description: str
    terms: str
    shareable: bool


class LeftOut(BaseModel, frozen=True):
    shot: str
    reason: str
    split: str = ""  # the writer fills it in


class Split(BaseModel):
    files: list[str]
    shots: int
    questions: int
    movies: list[str]


class Manifest(BaseModel):
    format: str = "bac-dataset"
    version: int = 1
    name: str
    provenance: Provenance
    splits: dict[str, Split]
    left_out: list[LeftOut] = []
