"""Time and peak memory of every command and task, and of the Python call behind each, on a small and a large input."""

import argparse
import shutil
import tempfile
from pathlib import Path

from bac_tasks.runs.summary import table
from benchmarks.inputs import SIZES, make_inputs
from benchmarks.jobs import JOBS, Running, prepare, services


def run_all(jobs, folder, size):
    """Each has an empty cache, but `ask` finds the video as `caption` analysed it."""
    make_inputs(folder / "in", size)
    with tempfile.TemporaryDirectory() as scratch, services(size, scratch) as setup_for:
        for job in jobs:
            if job.name != "ask":
                shutil.rmtree(folder / "cache", ignore_errors=True)
            prepare(job, folder)
            outcome = Running(job, folder, setup_for(job), folder / "cache").outcome()
            if outcome.code or not outcome.call_seconds:
                raise SystemExit(f"{job.line}\n{outcome.output[-3000:]}")
            print(f"{job.name}:", *cells(outcome), flush=True)
            yield job, outcome


def cells(outcome):
    return [f"{outcome.seconds:.1f}", f"{outcome.call_seconds:.1f}", f"{outcome.peak_mib:.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="only these, in a --folder that has what they read")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "large"])
    parser.add_argument("--folder", type=Path, help="keeps the inputs and outputs (default: a temporary one)")
    options = parser.parse_args()
    rows = {job: [job.name] for job in JOBS if job.name in options.jobs or not options.jobs}
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            for job, outcome in run_all(rows, Path(options.folder or scratch, size).absolute(), SIZES[size]):
                rows[job] += cells(outcome)
    headings = [heading for size in options.sizes for heading in (f"{size.title()}, s", "In the call", "MiB")]
    print(f"\n{table(['Job', *headings], list(rows.values()))}")


if __name__ == "__main__":
    main()
