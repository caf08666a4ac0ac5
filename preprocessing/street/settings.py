"""The thresholds that turn motion into tags. They are BAC's own, chosen on KITTI's tracks."""

from pydantic import BaseModel, ConfigDict, Field


class StreetSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    smoothing: float = Field(default=0.4, gt=0)  # seconds: the deviation of the window for fitting speeds
    shortest_state: float = Field(default=1.0, ge=0)  # seconds that an object's tag must last
    shortest_clip: float = Field(default=2.0, gt=0)  # seconds that the host's action must last
    longest_clip: float = Field(default=10.0, ge=1)  # seconds, above which an action is taken in parts
    still_speed: float = Field(default=0.5, gt=0)  # m/s, under which something stands still
    acceleration: float = Field(default=0.5, gt=0)  # m/s², from which the host is speeding up or slowing
    yaw_rate: float = Field(default=0.1, gt=0)  # rad/s, from which the host is turning
    least_travel: float = Field(default=2.5, ge=0)  # metres that an object must travel to count as moving
    jump: float = Field(default=1.25, gt=0)  # metres off its pace in one frame, from which a box has slipped
    closing_speed: float = Field(default=1.0, gt=0)  # m/s, from which an object is approaching or moving away
    lane_width: float = Field(default=3.5, gt=0)  # metres
    reach: float = Field(default=50.0, gt=0, le=500)  # metres that the region extends along the host's path
    half_width: float = Field(default=15.0, gt=0)  # metres that it extends either side
    unlabelled: float = Field(default=0.3, ge=0, le=1)  # the share of objects that get no label
