"""The last word of an `lmms-eval` command that involves BAC: its summary, and a true exit code.

It comes once lmms-eval has saved and printed its own results, which exiting sooner would lose.
"""

import argparse
import atexit
import gc
import os
import sys

_summaries: list[str] = []
_state = {"expected": False, "started": False, "incomplete": False}


def install() -> None:
    """Call early. Exit handlers run in reverse order, so those of a backend's libraries then run before ours."""
    atexit.register(_close)


def expect_run_if_asked_for() -> None:
    """lmms-eval exits 0 if it fails before a run starts, as on a misspelt task."""
    _state["expected"] = any("bac_" in task for task in tasks_on_command_line()) and "--power-analysis" not in sys.argv


def tasks_on_command_line() -> set[str]:
    """None from a notebook."""
    is_command = "lmms_eval.cli.dispatch" in sys.modules
    return set(filter(None, _arguments().tasks.split(","))) if is_command else set()


def run_started() -> None:
    _state["started"] = True


def run_ended(summary: str, *, complete: bool) -> None:
    _summaries.append(summary)
    _state["incomplete"] |= not complete


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--tasks", "--model", "--output_path"):
        parser.add_argument(name, default="", nargs="?", const="")
    return parser.parse_known_args()[0]


def _close() -> None:
    if _summaries:
        gc.freeze()  # spares the seconds of a last collection
    for summary in _summaries:
        print(summary, flush=True)
    never_started = _state["expected"] and not _state["started"]
    if not never_started and not _state["incomplete"]:
        return
    cause = "lmms-eval stopped before the run began; its error is above" if never_started else "the run is incomplete"
    try:
        if never_started and _arguments().output_path:
            from pathlib import Path

            from ..runs import ModelInfo, Run

            Run(model=ModelInfo(backend=_arguments().model), error=cause).save(Path(_arguments().output_path))
    finally:
        sys.stdout.flush()
        print(f"bac: {cause}", file=sys.stderr, flush=True)
        os._exit(1)  # the only way to set the exit code from here
