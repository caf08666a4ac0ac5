"""`bac.json`: what a dataset is, where it came from, and which files hold it."""

from typing import Literal

from pydantic import BaseModel

MANIFEST_FILE = "bac.json"


class Provenance(BaseModel, frozen=True):
    """Travels with everything that is derived from a dataset."""

    source: str  # "release" for an import, "synthetic" for drawn shots, "footage" for a build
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
    model_labelled: dict[str, int] = {}  # how many shots' text each model wrote


class Footage(BaseModel, frozen=True):
    """One video of a build."""

    movie: str
    clip: str
    file: str  # its name, never its path
    frames: int = 0
    seconds: float = 0
    delay: float = 0  # on a player's clock, the time of the first frame, from which all other times count
    cuts: list[float] = []  # all of them, with those of shots that were not kept
    provider: str | None = None  # the ONNX Runtime provider that ran the face models
    clip_faces: str | None = None  # the dataset's file with the faces in every frame
    problem: str | None = None


class Build(BaseModel, frozen=True):
    """How a dataset was made from footage."""

    split_by: Literal["movie", "scene"]
    face_model: str
    face_model_digest: str
    settings: dict[str, str | bool | float | None]
    videos: list[Footage]


class Manifest(BaseModel):
    format: str = "bac-dataset"
    version: int = 1
    name: str
    provenance: Provenance
    splits: dict[str, Split]
    left_out: list[LeftOut] = []
    has_frames: bool = True
    license: str | None = None  # as the Hub names it
    build: Build | None = None

    @property
    def face_files(self) -> list[str]:
        return [video.clip_faces for video in self.build.videos if video.clip_faces] if self.build else []
