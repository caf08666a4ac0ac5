"""The record that every evaluation leaves."""

from .record import DatasetInfo, ModelInfo, Run, TaskResult, load_run

__all__ = ["DatasetInfo", "ModelInfo", "Run", "TaskResult", "load_run"]
