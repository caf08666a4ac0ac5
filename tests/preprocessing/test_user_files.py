"""SoccerNet's files and a sweep's settings, as people save them and as they break."""

import json
import zipfile
from pathlib import Path

import pytest

from bac_preprocessing.dense.scores import score_files
from bac_preprocessing.dense.soccernet import PREDICTIONS
from bac_preprocessing.dense.timelines import read_timelines
from bac_tasks.errors import BacError
from bac_training.sweep import read_settings

SCORED = [("1 - 04:31", "comments"), ("2 - 10:00", "corner")]


def predictions(name, rows):
    rows = [{"gameTime": time, "label": label, "comment": "a corner is taken"} for time, label in rows]
    Path(name).write_text(json.dumps({"predictions": rows}))
    return Path(name)


def test_predictions_that_are_not_scored_are_counted_and_change_no_score(caplog):
    labels = predictions("labels.json", SCORED)
    others = [("1 - 20:00", "Goal"), ("1 - 30:00", "Goal"), ("3 - 00:10", "comments")]
    clean = score_files(labels, predictions("clean.json", SCORED), meteor=False)
    assert not clean.unscored_predictions and not caplog.text
    found = score_files(labels, predictions("said.json", SCORED + others), meteor=False)
    assert found == clean._replace(unscored_predictions={"the label 'Goal'": 2, "the half 3": 1})
    assert "left out: 3; 2 with the label 'Goal', 1 with the half 3" in caplog.text
    with pytest.raises(BacError, match=r"none\.json: none of its predictions would be scored: 2 with the label 'Goal'"):
        score_files(labels, predictions("none.json", others), meteor=False)


@pytest.fixture
def zipped():
    """As PowerShell makes it."""
    with zipfile.ZipFile("my said.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"league\\2015-2016\\A - B\\{PREDICTIONS}", predictions("a.json", SCORED).read_bytes())
    return Path("my said.zip")


def test_a_zip_made_on_windows_has_its_games(zipped):
    assert read_timelines(zipped, PREDICTIONS)["league/2015-2016/A - B"]["1"][0].time == 271


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data[:82] + b"\xff" * 20 + data[102:]])
def test_a_damaged_zip_is_called_one(zipped, damage):
    zipped.write_bytes(damage(zipped.read_bytes()))
    with pytest.raises(BacError, match=r"said\.zip: cannot be read as a zip file"):
        read_timelines(zipped, PREDICTIONS)


def settings(text):
    Path("sweep.yaml").write_text(text, "utf-16", newline="\r\n")
    return read_settings(Path("sweep.yaml"))


def test_a_sweep_has_the_values_that_were_typed_and_may_share_them():
    first = {"rank": 8, "seed": 10, "learning_rate": 1e-4}
    text = "- &first {rank: '8', seed: 010, Learning-Rate: 1e-4}\n- {<<: *first, rank: 4}"
    assert settings(text) == [first, first | {"rank": 4}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- {}\n- {rank: yes}", "in entry 2, rank: Input should be a valid integer"),
        ("- {dropout: 0,1}", "a comma ends a value"),
        ("- {rank: 8, Rank: 4}", "rank occurs twice"),
        pytest.param("- {}\n" * 50_000, "over 10000 values", id="long"),
    ],
)
def test_a_bad_sweep_is_refused_with_its_cause(text, cause):
    with pytest.raises(BacError, match=f"sweep.yaml: .*{cause}"):
        settings(text)
