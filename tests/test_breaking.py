"""Kills, full disks and two writers at once. `benchmarks.breaking` does the same to whole commands, at random."""

import os
import resource
import shutil
import subprocess
from itertools import count
from pathlib import Path

import pytest

from bac_preprocessing.building import journal
from bac_preprocessing.building.analysis import Analyser
from bac_tasks.cli import main
from bac_tasks.errors import BacError
from bac_tasks.runs import load_run
from bac_tasks.shots import DatasetWriter, open_dataset
from bac_tasks.synth import synthesize
from tests.support.faces import shot, write_film
from tests.support.harness import command, evaluate, run
from tests.support.server import serving
from tests.support.writer import draft


class Killed(BaseException):
    pass


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def dying_at(step, patch):
    """From that step on, nothing on disk is renamed or removed, as no code runs after a kill."""
    steps = count()

    def guarded(real):
        def change(*arguments, **options):
            if next(steps) >= step:
                raise Killed
            return real(*arguments, **options)

        return change

    for name in ("rename", "replace", "unlink", "rmdir"):
        patch.setattr(os, name, guarded(getattr(os, name)))


def test_a_dataset_that_is_changed_in_place_outlives_a_kill_at_every_step(studio):
    with serving(draft) as server:

        def generate(folder):
            return main(["generate", folder, "--model", "writer", "--url", server.url])

        shutil.copytree(studio / "built", "whole")
        assert generate("whole") == 0
        for step in count():
            folder = str(shutil.copytree(studio / "built", f"broken{step}"))
            try:
                with pytest.MonkeyPatch.context() as patch:
                    dying_at(step, patch)
                    generate(folder)
                break
            except Killed:
                assert len(open_dataset(folder).shots) == len(open_dataset("whole").shots)
                assert generate(folder) == 0
                assert files_of(folder) == files_of("whole")
                assert not Path(f".{folder}.partial").exists()
    assert step > 8


@pytest.mark.parametrize("mode", [[], ["--every-frame"]])
def test_a_build_goes_on_from_the_middle_of_a_video(studio, face_weights, monkeypatch, mode):
    film = write_film(Path("film.mp4"), *(shot(n, (n % 4, 20, 60), (4, 300, 300), frames=6) for n in range(5)))
    arguments = ["build", str(film), "--cast", str(studio / "cast"), "--name", "film", "--workers", "1", *mode]
    assert main([*arguments, "--out", "whole"]) == 0
    add, analyse, analysed = journal.Journal.add, Analyser._analyse, []

    def add_and_die(self, shot, images):
        add(self, shot, images)
        if shot.number == 3:
            os.truncate(self.path, self.path.stat().st_size - 100)
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(journal.Journal, "add", add_and_die)
        main([*arguments, "--out", "built"])
    monkeypatch.setattr(Analyser, "_analyse", lambda self, take: analysed.append(take.number) or analyse(self, take))
    assert main([*arguments, "--out", "built"]) == 0
    assert analysed == [3, 4]
    assert files_of("built") == files_of("whole")


def test_a_second_writer_is_refused_and_harms_nothing():
    with DatasetWriter(Path("drawn")) as first:
        (first.folder / "begun").touch()
        second = run("bac", "synth", "--out", "drawn", "--shots", 2)
        assert second.returncode == 1 and "drawn: another process is writing it" in second.stderr
        assert (first.folder / "begun").exists()


def limited(kind, most, *arguments):
    def limit():
        resource.setrlimit(kind, (most, most))

    return subprocess.run(command("bac", *arguments), preexec_fn=limit, capture_output=True, text=True, timeout=120)


def test_a_write_that_fails_names_its_file_and_the_job_goes_on_later():
    done = limited(resource.RLIMIT_FSIZE, 50_000, "synth", "--out", "drawn", "--shots", 6)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "File too large" in done.stderr and ".parquet" in done.stderr
    assert not Path("drawn").exists()
    for folder in ("drawn", "whole"):
        synthesize(Path(folder), 6)
    assert files_of("drawn") == files_of("whole")


def test_a_checkpoint_that_does_not_fit_on_the_disk_is_a_message(drawn, tiny, monkeypatch, capsys):
    def save(*_):
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))
        raise RuntimeError("[enforce fail at inline_container.cc:672] . unexpected pos 42176 vs 42064")

    usage = shutil.disk_usage(".")
    monkeypatch.setattr("torch.save", save)
    Path("small.yaml").write_text("max_pixels: 16384\nframes: 1\n")
    assert main(["train", str(drawn), "--base", tiny("llava"), "--protocol", "small.yaml", "--out", "adapter"]) == 1
    assert capsys.readouterr().err.endswith("adapter: No space left on device. Make room, and run this again.\n")


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_running_out_of_memory_is_a_message(error, monkeypatch, capsys):
    def paint(*_):
        raise error

    monkeypatch.setattr("bac_tasks.synth.dataset.paint_frame", paint)
    assert main(["synth", "--out", "drawn", "--shots", "2"]) == 1
    assert capsys.readouterr().err.startswith("bac: there is not enough memory")


def test_a_run_that_is_finished_later_is_the_one_run_of_its_folder(small_run):
    with serving(lambda text: 400 if "wearing" in text else "P1") as server:
        assert not evaluate("openai", server.model_args())[1].complete
        server.script = lambda text: "P1"
        _, finished = evaluate("openai", server.model_args().replace("max_retries=1", "max_retries=2"))
        assert load_run(".") == finished and len(list(Path("bac_runs/attempts").iterdir())) == 1


@pytest.mark.parametrize(
    "other", [{"model": "bac_random"}, {"limit": 2}, {"tasks": ["bac_qa_pvb"]}, {"gen_kwargs": "temperature=1"}]
)
def test_another_run_never_takes_the_place_of_one_that_failed(small_run, other):
    with serving(lambda text: 400) as server:
        usual = {"model": "openai", "model_args": server.model_args()}
        assert not evaluate(**usual)[1].complete
        server.script = lambda text: "P1"
        assert evaluate(**other if "model" in other else usual | other)[1].complete
    with pytest.raises(BacError, match="holds 2 runs"):
        load_run(".")


def test_a_folder_that_a_kill_left_aside_is_not_written_over_unasked(drawn, capsys):
    for line in (["synth", "--shots", "2"], ["export", str(drawn)]):
        assert main([*line, "--out", line[0]]) == 0
        before = files_of(line[0])
        Path(f".{line[0]}.partial/new").mkdir(parents=True)
        Path(line[0]).rename(f".{line[0]}.partial/old")
        assert main([*line, "--out", line[0]]) == 1 and files_of(line[0]) == before


def test_nothing_that_a_killed_job_left_is_published(drawn):
    for line in (["synth", "--shots", "2"], ["export", str(drawn)]):
        Path(f".{line[0]}.partial/new/clip_faces/deep").mkdir(parents=True)
        Path(f".{line[0]}.partial/new/clip_faces/deep/private.jsonl.gz").touch()
        assert main([*line, "--out", line[0]]) == 0 and not Path(line[0], "clip_faces").exists()
