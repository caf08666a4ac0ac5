"""The one error type for what a user must fix."""

import re
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError

Settings = TypeVar("Settings", bound="BaseModel")


class BacError(Exception):
    """Its message names the file and the cause. Commands print it without a traceback."""


def cause_for_user(error: BaseException) -> str | None:
    """None unless it is the user's to mend. Libraries report a full disk or memory as errors of their own."""
    if isinstance(error, BacError | OSError):
        return str(error)
    if isinstance(error, MemoryError) or re.search(r"(can't|failed to) allocate|out of memory", str(error), re.I):
        return f"there is not enough memory: {first_line(error)}"
    return None


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)


def invalid_fields(error: "ValidationError", most: int = 3) -> str:
    """What pydantic rejected, on one line."""
    causes = []
    for detail in error.errors()[:most]:
        field = ".".join(map(str, detail["loc"]))
        cause = "no such setting" if detail["type"] == "extra_forbidden" else detail["msg"]
        cause = cause.removeprefix("Value error, ")
        causes.append(f"{field}: {cause}" if field else cause)
    return "; ".join(causes)


def checked_settings(kind: type[Settings], given: object, origin: object) -> Settings:
    """Its error names `origin`, which is a file or a flag, and lists the settings that there are."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(given)
    except ValidationError as error:
        known = ", ".join(kind.model_fields)
        raise BacError(f"{origin}: {invalid_fields(error)}. The settings are: {known}") from error
