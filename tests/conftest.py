import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from bac_tasks.synth import synthesize

settings.register_profile("bac", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("bac")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test starts with empty caches and no settings, outside the checkout."""
    monkeypatch.setenv("BAC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets-cache"))
    for name in [name for name in os.environ if name.startswith(("BAC_", "OPENAI_")) and name != "BAC_CACHE"]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A dataset of 3 test shots, with 12 questions, and 3 training shots."""
    folder = tmp_path_factory.mktemp("data") / "drawn"
    synthesize(folder, shots=6, seed=1, test_share=0.5, name="drawn")
    return folder


@pytest.fixture
def small_run(drawn, tmp_path, monkeypatch):
    """Points the tasks at `drawn`, with small frames and short replies."""
    protocol = tmp_path / "small.yaml"
    protocol.write_text("max_pixels: 16384\nmax_new_tokens: 6\n")
    monkeypatch.setenv("BAC_DATA", str(drawn))
    monkeypatch.setenv("BAC_PROTOCOL", str(protocol))
    return protocol


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a family's tiny model."""
    from tests.support.tiny_models import save_tiny_model

    return cache(lambda family: save_tiny_model(family, tmp_path_factory.mktemp(family)))


def shared(name):
    if not (SHARED_DATA / name).is_dir():
        pytest.skip(f"needs the real data in ../shared/data/{name}")
    return SHARED_DATA / name


@pytest.fixture(scope="session")
def release_sample():
    return shared("release-sample")


@pytest.fixture(scope="session")
def soccernet():
    return shared("soccernet")


@pytest.fixture(scope="session")
def footage():
    return shared("footage")


@pytest.fixture
def face_weights(monkeypatch, isolated):
    from tests.support.faces import small_weights

    monkeypatch.setenv("BAC_FACE_MODEL", str(small_weights()))
    return small_weights()


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """A folder with `cast`, two composed `films`, and the dataset `built` of them, which is all test split."""
    from bac_preprocessing.building.build import build_dataset
    from tests.support.faces import small_weights, write_cast, write_films

    folder = tmp_path_factory.mktemp("studio")
    films, cast = write_films(folder / "films"), write_cast(folder / "cast")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAC_CACHE", str(folder / "cache"))
        build_dataset(films, cast, folder / "built", test_share=1, face_weights=small_weights())
    return folder


@pytest.fixture(scope="session")
def long_videos(tmp_path_factory):
    """A folder with drawn videos in `train` and `test`, their `windows`, and a tiny `captioner` trained on those."""
    from bac_preprocessing.dense.importing import import_windows
    from bac_training.captioner.train import train_captioner
    from tests.support.captioner import tiny_recipe
    from tests.support.events import write_long_video

    folder = tmp_path_factory.mktemp("long")
    for seed, split in enumerate(["train"] * 3 + ["test"] * 2):
        write_long_video(folder / split / f"video{seed}.mp4", 130, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAC_CACHE", str(folder / "cache"))
        import_windows([folder / "train"], folder / "windows", test=[folder / "test"])
        train_captioner(folder / "windows", folder / "captioner", tiny_recipe(folder, validation_share=0))
    return folder
