"""What decides a video's shots and names."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ..video import CutMethod


class BuildSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    cuts: CutMethod = "combined"
    keep: Literal["cast", "faces", "all"] = "cast"  # what a shot must show
    longest: float | None = Field(default=None, ge=1)  # seconds, above which a shot is taken in parts
    every_frame: bool = False  # the paper's recipe, which is the reference
