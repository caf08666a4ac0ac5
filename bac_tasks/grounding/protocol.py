"""The settings that decide what a model is asked, and the YAML file that changes them."""

import os
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..errors import BacError, checked_settings
from ..storage import read_yaml
from .prompts import (
    CAPTION_TEMPLATE,
    DENSE_TEMPLATE,
    PLACEHOLDER,
    PLACEHOLDERS,
    QA_TEMPLATE,
    QUESTION_PLACEHOLDERS,
    STREET_TEMPLATE,
)


class Decoding(BaseModel):
    """Greedy unless `temperature` is above 0."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    max_new_tokens: int = Field(default=4096, ge=1)  # the whole reply, reasoning included
    answer_tokens: int = Field(default=32, ge=1)  # all that `--model bac` gives a model that does not reason
    temperature: float = Field(default=0.0, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=0)  # 0 keeps every token
    seed: int = 0
    until: tuple[str, ...] = ()

    @field_validator("until", mode="before")
    @classmethod
    def _may_be_one_string(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class Protocol(Decoding):
    qa_template: str = QA_TEMPLATE
    caption_template: str = CAPTION_TEMPLATE
    dense_template: str = DENSE_TEMPLATE
    street_template: str = STREET_TEMPLATE
    caption_tokens: int = Field(default=64, ge=1)  # for captions, what `answer_tokens` is for answers
    frames: int | None = Field(default=None, ge=1)  # None shows all that a shot holds
    min_pixels: int = Field(default=131_072, ge=1)
    max_pixels: int = Field(default=524_288, ge=1, le=1 << 25)

    @model_validator(mode="before")
    @classmethod
    def _follow_related_settings(cls, given: Any) -> Any:
        related = {}
        if given.get("qa_template", QA_TEMPLATE) != QA_TEMPLATE:
            related["answer_tokens"] = 96  # other templates ask for JSON, which models indent and fence
        for bound, other, keep in (("min_pixels", "max_pixels", min), ("max_pixels", "min_pixels", max)):
            with suppress(ValidationError):  # it is not given, or is refused later
                limit = TypeAdapter(int).validate_python(given.get(other))
                related[bound] = keep(cls.model_fields[bound].default, limit)
        return related | given

    @model_validator(mode="after")
    def _limits_are_ordered(self) -> Self:
        if self.max_pixels < 4096:
            raise ValueError("max_pixels is a frame's area, not its side, and must be at least 4096")
        if self.min_pixels > self.max_pixels:
            raise ValueError(f"min_pixels ({self.min_pixels}) is above max_pixels ({self.max_pixels})")
        return self

    @field_validator("qa_template", "caption_template", "dense_template", "street_template")
    @classmethod
    def _has_the_right_placeholders(cls, template: str, info: ValidationInfo) -> str:
        used = PLACEHOLDER.findall(template)
        asks = any(name in used for name in QUESTION_PLACEHOLDERS)
        if info.field_name == "qa_template" and not asks:
            raise ValueError("it has neither {questions_string} nor {question}, so the model would not be asked")
        if info.field_name != "qa_template" and asks:
            raise ValueError("it has a placeholder for a question, and a caption has none")
        for name in used:
            if name not in PLACEHOLDERS and (meant := get_close_matches(name.lower(), PLACEHOLDERS, 1, 0.8)):
                raise ValueError(f"{{{name}}} is not a placeholder; is it {{{meant[0]}}}?")
        return template

    @property
    def decoding(self) -> Decoding:
        return Decoding(**self.model_dump(include=set(Decoding.model_fields)))

    @property
    def caption_decoding(self) -> Decoding:
        return self.decoding.model_copy(update={"answer_tokens": self.caption_tokens})


def load_protocol(path: str | Path | None = None) -> Protocol:
    """The protocol in `path`, else in the file that `BAC_PROTOCOL` names, else the default."""
    path = path or os.environ.get("BAC_PROTOCOL")
    if path is None:
        return Protocol()
    if not path:
        raise BacError("BAC_PROTOCOL is set but empty. Name a YAML file, or unset it for the default protocol.")
    path = Path(path).expanduser()
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise BacError(f"{path}: must hold `setting: value` lines, such as `frames: 4`")
    return checked_settings(Protocol, settings, path)
