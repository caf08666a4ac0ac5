"""The arguments of `--model bac`."""

from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from ..errors import checked_settings


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    # A Hub id or a folder; by default, the adapter's own base. lmms-eval's backends for servers call it `model`.
    pretrained: str = Field(default="", validation_alias=AliasChoices("pretrained", "model"))
    revision: str | None = None
    adapter: str | None = Field(default=None, min_length=1)  # a folder, `owner/name` or `owner/name/subfolder`
    adapter_revision: str | None = None
    device: str | None = None
    device_map: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    trust_remote_code: bool = False
    tile: bool = False
    enable_thinking: bool | None = None  # for chat templates that have the switch
    answers: Literal["generated", "likelihood"] = "generated"
    max_batch_size: int = Field(default=16, ge=1)
    cache_gb: float | None = Field(default=None, ge=0)  # for encoded frames; by default, only with an adapter

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if not self.pretrained and not self.adapter:
            raise ValueError("pretrained or adapter is required")
        return self

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        return checked_settings(cls, arguments, "--model_args")
