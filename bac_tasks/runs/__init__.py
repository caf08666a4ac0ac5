"""The record that every evaluation leaves."""

from .record import (
    AnyTaskResult,
    CaptionTaskResult,
    DatasetInfo,
    DenseTaskResult,
    JudgeInfo,
    ModelInfo,
    ProbeTaskResult,
    QaTaskResult,
    Run,
    TaskResult,
    load_run,
)

__all__ = [
    "AnyTaskResult",
    "CaptionTaskResult",
    "DatasetInfo",
    "DenseTaskResult",
    "JudgeInfo",
    "ModelInfo",
    "ProbeTaskResult",
    "QaTaskResult",
    "Run",
    "TaskResult",
    "load_run",
]
