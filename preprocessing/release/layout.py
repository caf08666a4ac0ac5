"""The release's records, and where it keeps them."""

import unicodedata
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from bac_tasks.shots import Build, Labelling, LeftOut, Provenance

SHOT_FILE = "input_sequence.json"
ORIGIN_FILE = "bac_origin.json"


def _one_folder_name(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "\\" in name or "\0" in name:
        raise ValueError(f"{name!r} cannot be a folder's name")
    return name


FolderName = Annotated[str, AfterValidator(_one_folder_name)]
# One name must be one person, and one release one digest, however its accents and spaces were saved.
Text = Annotated[str, AfterValidator(lambda text: " ".join(unicodedata.normalize("NFC", text).split()))]
Pixels = Annotated[float | int, AfterValidator(lambda value: int(value) if float(value).is_integer() else value)]


class _Entry(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class ReleasePerson(_Entry):
    actor: Text | None = None
    character: Text | None = None
    bbox: tuple[Pixels, Pixels, Pixels, Pixels]
    track_id: int | None = None
    score: float | None = None


class ReleaseFrame(_Entry):
    frame_order: int
    frame_index: int
    timestamp: float
    persons: list[ReleasePerson]


class ReleaseQuestion(_Entry):
    id: str
    type: str
    question: Text
    answer: Text


class ReleaseShot(_Entry):
    movie: FolderName
    source_clip: FolderName
    dataset: FolderName | None = None
    video: str | None = None
    shot_index: int
    shot_start_second: float
    shot_end_second: float
    fps: float
    frame_width: int
    frame_height: int
    total_video_frames: int | None = None
    caption: Text | None = None
    questions: Annotated[list[ReleaseQuestion], BeforeValidator(lambda given: given or [])] = []
    frames: list[ReleaseFrame]
    labelling: Labelling | None = None  # BAC's own, so that an export of model-labelled text stays marked


class Origin(BaseModel):
    """Written beside an export, so that the dataset's name and restrictions come back with it."""

    format: str = "bac-export"
    version: int = 1
    name: str
    provenance: Provenance
    left_out: list[LeftOut]
    license: str | None = None
    build: Build | None = None


def shot_id(movie: str, clip: str, index: int) -> str:
    return f"{movie}/{clip}/shot{index}"


def shot_folder(split: str, movie: str, clip: str, index: int) -> PurePosixPath:
    """Relative to the release's root."""
    return PurePosixPath("shot_captions", split, shot_id(movie, clip, index))


def frame_file(folder: Path, frame_index: int) -> Path:
    return folder / "frames" / f"frame{frame_index}.jpg"
