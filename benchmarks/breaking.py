"""Breaks each long command off, and holds what the same command then writes against an unbroken run's, byte for byte.

It is killed at random moments, started twice at once on one output and, with --small-disk, given too little room.
"""

import argparse
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from random import Random

from bac_tasks.runs import load_run
from bac_tasks.runs.summary import table
from bac_tasks.storage import digest_bytes
from benchmarks.commands import run_all
from benchmarks.inputs import SIZES
from benchmarks.jobs import JOBS, Running, prepare, services

LONG = ["synth", "export", "import", "bac_qa", "bac_qa, a server", "bac_caption_groundings, crowds", "judge, crowds"]
LONG += ["report", "train", "sweep", "build", "name", "generate", "review", "restore", "caption", "dense import"]
LONG += ["dense train", "dense caption", "street build"]
_ALREADY = ("already holds", "already. Pass --overwrite", "exists and is not empty", "exists. Name another")


def content(path):
    """Of a run, its results, and of all else, the bytes."""
    if (path / "bac_runs").is_dir():
        runs = [load_run(record) for record in path.glob("bac_runs/*.json")]
        assert all(run.complete and run.tasks == runs[0].tasks for run in runs), f"{path} holds different runs"
        return runs[0].model_dump(include={"tasks": {"__all__": {"results", "metrics"}}})
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    return {str(file.relative_to(path)): digest_bytes(file.read_bytes()) for file in files}


class Trial:
    """One job in an empty folder, with links to all that it reads."""

    def __init__(self, job, whole, folder, setup):
        self.job, self.whole, self.folder, self.setup = job, whole, folder, setup
        for path in whole.iterdir():
            if path.name not in ("cache", job.writes, f"{job.writes}.review"):
                (folder / path.name).symlink_to(path)
        prepare(job, folder)

    def start(self):
        return Running(self.job, self.folder, self.setup, self.folder / "cache")

    def finish(self):
        """A kill may have come after the output was in place."""
        outcome = self.start().outcome()
        assert not outcome.code or any(words in outcome.output for words in _ALREADY), outcome.output[-2000:]

    def check(self):
        ours, theirs = (content(folder / self.job.writes) for folder in (self.folder, self.whole))
        assert ours == theirs, f"it differs in {[name for name in ours | theirs if ours.get(name) != theirs.get(name)]}"


def killed(trial, random, seconds):
    """Up to three times. The clock starts with the work, since a kill during the imports shows nothing."""
    kills = 0
    while kills < 3:
        running = trial.start()
        running.wait_for_call()
        try:
            running.process.wait(random.uniform(0, seconds / (kills + 1)))
            break
        except subprocess.TimeoutExpired:
            os.killpg(running.process.pid, signal.SIGKILL)
            kills += running.outcome().code == -signal.SIGKILL
    else:
        running = None
    if not running or running.outcome().code:
        trial.finish()
    return kills


def doubled(trial, random, seconds):
    outcomes = [running.outcome() for running in [trial.start(), trial.start()]]
    assert any(not outcome.code for outcome in outcomes), outcomes[0].output[-2000:]
    for outcome in (outcome for outcome in outcomes if outcome.code):
        _check_message(outcome, "another process", *_ALREADY)
    return 1


def starved(trial, random, seconds):
    written = trial.whole / trial.job.writes
    room = random.uniform(0.1, 0.9) * sum(path.stat().st_size for path in (written, *written.rglob("*")))
    with (trial.folder / "ballast").open("wb") as ballast:
        os.posix_fallocate(ballast.fileno(), 0, int(shutil.disk_usage(trial.folder).free - room))
    outcome = trial.start().outcome()
    (trial.folder / "ballast").unlink()
    if outcome.code:
        _check_message(outcome, "No space left on device")
        trial.finish()
    return int(bool(outcome.code))


def _check_message(outcome, *causes):
    last = outcome.output.strip().splitlines()[-1]
    assert "Traceback" not in outcome.output and any(cause in last for cause in causes), outcome.output[-3000:]


@contextmanager
def _noting(faults, name):
    try:
        yield
    except AssertionError as error:
        faults.append(name)
        print(f"FAULT in {name}: {error}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=LONG, help="only these")
    parser.add_argument("--kills", type=int, default=6, help="for each job, at least (default: %(default)s)")
    parser.add_argument("--small-disk", type=Path, help="a folder on a file system of its own, of about 1 GB")
    parser.add_argument("--folder", type=Path, help="keeps the inputs and the unbroken runs (default: a temporary one)")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    ways = {killed: options.kills, doubled: 1, starved: int(bool(options.small_disk))}
    size, random, faults, rows = SIZES["medium"], Random(options.seed), [], []
    with tempfile.TemporaryDirectory() as scratch, services(size, scratch) as setup_for:
        whole = Path(options.folder or scratch, "medium").absolute()
        if not (whole / "seconds").exists():
            timed = [f"{outcome.call_seconds}\n" for _, outcome in run_all(JOBS, whole, size)]
            (whole / "seconds").write_text("".join(timed))
        seconds = dict(zip(JOBS, map(float, (whole / "seconds").read_text().split()), strict=True))
        publish = next(job for job in JOBS if job.name == "publish")  # for `restore`, as this Hub is new
        Running(publish, whole, setup_for(publish), whole / "cache").outcome()
        for job in (job for job in JOBS if job.name in options.jobs):
            done = Counter()
            for way, wanted in ways.items():
                for _ in range(3 * wanted):
                    where = options.small_disk if way is starved else scratch
                    with tempfile.TemporaryDirectory(dir=where) as folder, _noting(faults, job.name):
                        trial = Trial(job, whole, Path(folder), setup_for(job))
                        count = way(trial, random, seconds[job])
                        trial.check()
                        done[way] += count
                    if done[way] >= wanted or job.name in faults:
                        break
            rows.append([job.name, *(str(done[way]) for way in ways)])
            print(*rows[-1], flush=True)
    rows.append(["all", *(str(sum(map(int, column))) for column in list(zip(*rows, strict=True))[1:])])
    print(f"\n{table(['Job', 'Kills', 'Two at once', 'Full disk'], rows)}")
    raise SystemExit(f"Faults: {', '.join(faults)}" if faults else 0)


if __name__ == "__main__":
    main()
