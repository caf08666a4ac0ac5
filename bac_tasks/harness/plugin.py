"""The entry point that lmms-eval loads. It imports nothing heavy, and leaves runs without BAC as they are."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from types import ModuleType
from typing import Any

import wrapt

from . import TASKS_FOLDER, ending

_MODELS = {
    "bac": "backend.BacBackend",
    **{f"bac_{size}b": f"published_backends.Bac{size}B" for size in (2, 4, 8)},
    "bac_always_unidentified": "baseline_backends.AlwaysUnidentified",
    "bac_always_p1": "baseline_backends.AlwaysP1",
    "bac_largest_face": "baseline_backends.LargestFace",
    "bac_random": "baseline_backends.AtRandom",
}


def register() -> Any:
    from lmms_eval.models.registry_v2 import ModelManifest

    _watch_for_tasks()
    return [ModelManifest(name, chat_class_path=f"bac_tasks.harness.{path}") for name, path in _MODELS.items()]


@cache
def _watch_for_tasks() -> None:
    """lmms-eval has no entry point for tasks, so ours are added when it indexes its own."""

    def wrap(tasks: ModuleType) -> None:
        wrapt.wrap_function_wrapper(tasks, "TaskManager.initialize_tasks", _index_our_tasks)

    ending.install()
    wrapt.register_post_import_hook(wrap, "lmms_eval.tasks")


def _index_our_tasks(wrapped: Callable[..., Any], manager: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    asked = ending.tasks_on_command_line()
    # Reading lmms-eval's own thousands of YAML files takes seconds.
    only_ours = {"include_defaults": False} if asked and asked <= _our_tasks() else {}
    index = wrapped(*args, **kwargs | only_ours)
    supervise_runs()
    ending.expect_run_if_asked_for()
    for name in asked - _our_tasks() - index.keys():
        if re.fullmatch(r"bac_\w*", name):
            meant = get_close_matches(name, _our_tasks(), 1, 0)[0]
            raise SystemExit(f"bac: there is no task {name}; is it {meant}?")
    if not kwargs.get("include_defaults", True):
        return index
    return {**manager._get_task_and_group(str(TASKS_FOLDER)), **index}


def _our_tasks() -> set[str]:
    return {path.stem for path in TASKS_FOLDER.glob("*.yaml")}


@cache
def supervise_runs() -> None:
    """Put `supervisor` around lmms-eval's two evaluation functions."""
    wrapt.wrap_function_wrapper("lmms_eval.evaluator", "simple_evaluate", _around_simple_evaluate)
    wrapt.wrap_function_wrapper("lmms_eval.evaluator", "evaluate", _around_evaluate)


def _around_simple_evaluate(wrapped: Callable[..., Any], _: None, args: Any, kwargs: Any) -> Any:
    asked = {task for task in kwargs.get("tasks") or () if isinstance(task, str)}
    ours = asked & _our_tasks()
    if not ours and str(kwargs.get("model")) not in _MODELS:
        ending.run_started()
        return wrapped(*args, **kwargs)
    from .supervisor import start_run

    ending.run_started()  # only now, or a library that cannot be imported would end the command with 0
    return start_run(wrapped, args, kwargs, ours)


def _around_evaluate(wrapped: Callable[..., Any], _: None, args: Any, kwargs: Any) -> Any:
    given = dict(zip(("lm", "task_dict"), args, strict=False)) | kwargs
    tasks = {name: task for name, task in _leaves(given["task_dict"]) if getattr(task, "is_bac_task", False)}
    if not tasks:
        return wrapped(*args, **kwargs)
    from .supervisor import evaluate

    return evaluate(wrapped, given, tasks)


def _leaves(tasks: dict[Any, Any]) -> list[tuple[str, Any]]:
    return [
        leaf for name, task in tasks.items() for leaf in (_leaves(task) if isinstance(task, dict) else [(name, task)])
    ]
