import json
import math
import shutil
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bac_preprocessing.dense.scores import score_files
from bac_tasks.cli import main
from bac_tasks.dense.scoring import Pair, best_alignment, score_video
from bac_tasks.dense.selection import Candidate, Selection, select
from bac_tasks.scoring import overlap
from bac_tasks.shots import Event

GAME = "league/2015-2016/A 1 - 0 B"
VARIANTS = ("exact", "shift_10s", "shift_30s", "drop_half", "swap_captions")


@pytest.fixture
def without_java(monkeypatch):
    monkeypatch.setattr(overlap, "has_java", lambda: False)


def write_game(root, rows, game=GAME):
    """`rows` are game times with their texts."""
    is_labels = root == "labels"
    path = Path(root, game, "Labels-caption.json" if is_labels else "results_dense_captioning.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [
        {"gameTime": time, "label": "comments", "anonymized" if is_labels else "comment": text} for time, text in rows
    ]
    path.write_text(json.dumps({"annotations" if is_labels else "predictions": rows}))
    return path


@pytest.mark.parametrize("variant", VARIANTS)
def test_scores_are_the_official_evaluators(soccernet, variant):
    expected = json.loads((soccernet / "expected.json").read_text())["dense_captioning"]["variants"][variant]["scores"]
    expected = {name: value for name, value in expected.items() if "METEOR" not in name or overlap.has_java()}
    assert score_files(soccernet / "labels", soccernet / "predictions" / variant).scores == pytest.approx(
        expected, abs=2e-6
    )


ROWS = [("1 - 01:00", "a corner is taken short"), ("2 - 46:10", "the referee blows for full time")]


@pytest.mark.parametrize(
    ("labels", "predictions", "recall", "precision"),
    [
        (ROWS, ROWS[:1], 0.5, 0.5),  # a half without predictions
        (ROWS[:1], ROWS, 1, 0.5),  # a half without labels
        (ROWS[:1], ROWS[:1], 1, 1),
        (ROWS, [], 0, 0),
        (ROWS, [("1 - 1:29", "x"), ("2 - 46:40", "x"), ("3 - 00:00", "x")], 0.5, 0.5),
        (ROWS[:1], [(f"1 - {second // 60}:{second % 60}", "") for second in range(2000)], 1, 59 / 2000),
    ],
)
def test_what_crashes_the_official_evaluator_has_a_score(labels, predictions, recall, precision, without_java):
    scores = score_files(write_game("labels", labels), write_game("said", predictions)).scores
    assert (scores["Recall"], scores["Precision"]) == pytest.approx((recall, precision))
    assert all(map(math.isfinite, scores.values()))


def test_any_subset_of_games_is_scored_from_folders_or_zips_and_said_to_be_one(without_java, capsys):
    write_game("labels", ROWS)
    write_game("labels", ROWS, "league/2015-2016/C 0 - 0 D")
    path = write_game("said", ROWS)
    path.with_name("results_caption.json").write_text(path.read_text(), "utf-16")
    path.unlink()
    for said in ("said", f"said/{GAME}", shutil.make_archive("said", "zip", "said")):
        assert main(["dense", "score", "labels", said, "--json"]) == 0
        out, err = capsys.readouterr()
        assert (json.loads(out)["scored"], json.loads(out)["SODA_ROUGE_L_f1"]) == ([GAME], 1)
        assert "no predictions: 1, such as league/2015-2016/C 0 - 0 D" in err
    assert main(["dense", "score", "labels", "said"]) == 0
    assert "| 1 of 2 games or videos | 100.00 | 100.00" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("]}", "", "is not whole JSON"),
        ('"predictions"', '"results"', "has no list of annotations or predictions"),
        ("2 - 46:10", "46:10", "row 2 of its predictions has no gameTime"),
        ('"comment":', '"text":', "row 1 of its predictions has no comment"),
        ('"comments"', '"Comment"', "none of its predictions would be scored"),
    ],
)
def test_a_bad_file_is_refused_by_name(old, new, cause, capsys):
    write_game("labels", ROWS)
    path = write_game("said", ROWS)
    path.write_text(path.read_text().replace(old, new))
    assert main(["dense", "score", "labels", "said"]) == 1
    assert f"{path}: {cause}" in capsys.readouterr().err


def test_another_games_predictions_are_not_scored(capsys):
    assert main(["dense", "score", str(write_game("labels", ROWS)), str(write_game("said", ROWS, f"{GAME}2"))]) == 1
    assert "has nothing for any game" in capsys.readouterr().err


@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 5)), st.floats(0, 1)))
def test_the_alignment_is_that_of_the_plain_recurrence(scores):
    @cache
    def plain(i, j):
        return (
            0 if min(i, j) < 0 else max(plain(i - 1, j), plain(i, j - 1), plain(i - 1, j - 1) + scores.get((i, j), 0))
        )

    assert best_alignment([Pair(*pair, 1) for pair in scores], list(scores.values())) == pytest.approx(plain(5, 5))


def test_dropping_captions_raises_text_scores_and_lowers_recall():
    events = [Event(time=0, text="a fine long pass"), Event(time=99, text="a foul")]
    with overlap.OverlapScorer() as scorer:
        both, one = (
            score_video(said, events, scorer) for said in ([events[0], Event(time=99, text="goal")], events[:1])
        )
    assert one["ROUGE_L"] > both["ROUGE_L"] and (one["Recall"], both["Recall"]) == (0.5, 1)


def slide(source, texts, confidence=0.9, match=None):
    return [Candidate(source, step, 4 * step, text, confidence, match) for step, text in enumerate(texts)]


def chosen(candidates, **settings):
    return [(best.time, best.text) for best, _ in select(candidates, Selection(**settings))]


def test_a_run_of_like_captions_becomes_its_middle():
    there, back = "It moves from left to right", "It moves from right to left"
    texts = ["", there, f"{there}.", there.lower(), "", there, back, back, back, back, back]
    assert chosen(slide("a", texts)) == [(8, f"{there}."), (20, there), (32, back)]


def test_thresholds_and_weights_decide_a_moment():
    candidates = slide("a", ["goal"], 0.9, 0.8) + slide("b", ["", "foul"], 0.8, 0.9) + slide("c", ["", "", "save"], 0.7)
    assert chosen(candidates) == [(4, "foul")]
    assert chosen(candidates, least_match=0.8) == [(0, "goal")]
    assert chosen(candidates, weights={"b": 0.8}) == [(8, "save")]
    assert chosen(candidates, least_confidence=0.85) == []


@given(st.lists(st.lists(st.sampled_from(["", "goal", "foul"]), max_size=30), max_size=3), st.randoms())
def test_chosen_captions_are_candidates_a_moment_apart_in_whatever_order_they_came(sources, random):
    candidates = [candidate for at, texts in enumerate(sources) for candidate in slide(str(at), texts)]
    captions = chosen(candidates)
    assert captions == chosen(random.sample(candidates, len(candidates)))
    assert set(captions) <= {(candidate.time, candidate.text) for candidate in candidates if candidate.text}
    assert all(later[0] - earlier[0] > 8 for earlier, later in zip(captions, captions[1:], strict=False))  # noqa: RUF007
    assert bool(captions) == any(map(any, sources))
