"""Runs the real lmms-eval, in this process or as users do."""

import os
import subprocess
import sys
from pathlib import Path

from bac_tasks.grounding import DEFAULT_GROUNDING, ground
from bac_tasks.harness import TASKS_FOLDER
from bac_tasks.runs import load_run
from bac_tasks.shots import open_dataset


def evaluate(model, model_args="", tasks=("bac_qa",), include=(), **options):
    """lmms-eval's results, and our record. It does not index lmms-eval's own tasks, which takes seconds."""
    from lmms_eval import evaluator
    from lmms_eval.tasks import TaskManager

    manager = TaskManager(include_path=[str(TASKS_FOLDER), *map(str, include)], include_defaults=False)
    results = evaluator.simple_evaluate(
        model=model, model_args=model_args, tasks=list(tasks), task_manager=manager, **options
    )
    return results, load_run(results["bac_run"]["record"]) if "bac_run" in results else None


def command(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def run(name, *arguments, **environment):
    return subprocess.run(
        command(name, *arguments), env=os.environ | environment, capture_output=True, text=True, timeout=600
    )


def gold_by_prompt(folder, grounding=DEFAULT_GROUNDING):
    views = [ground(shot, grounding) for shot in open_dataset(folder).shots.values()]
    return {view.prompt(question): view.gold(question) for view in views for question in view.shot.questions}


def replies_of(record):
    return {(name, r.shot, r.question): r.reply for name, task in record.tasks.items() for r in task.results}
