"""The processes of one `accelerate launch`."""

import os
from typing import Any, TypeVar

import torch.distributed

Value = TypeVar("Value")


def rank() -> int:
    return int(os.environ.get("RANK", 0))  # as lmms-eval reads it


def from_all_ranks(value: Value) -> list[Value]:
    """Each rank's `value`, by rank. Every rank must call this."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return [value]
    gathered: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(gathered, value)
    return gathered
