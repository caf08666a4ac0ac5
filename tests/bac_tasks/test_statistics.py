import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from bac_tasks.scoring import QuestionResult, qa_metrics
from bac_tasks.scoring.statistics import mean, mean_of_groups, spearman

clustered = st.lists(st.tuples(st.booleans(), st.integers(0, 6)), min_size=2).filter(
    lambda rows: len({cluster for _, cluster in rows}) > 1
)


def test_with_one_value_a_cluster_the_error_is_the_textbook_one():
    values = np.random.default_rng(0).random(50)
    assert mean(values, range(50)).stderr == pytest.approx(scipy.stats.sem(values))


def test_with_equal_clusters_it_is_the_error_of_their_means():
    values = np.random.default_rng(0).random((30, 4))
    assert mean(values.ravel(), np.repeat(range(30), 4)).stderr == pytest.approx(scipy.stats.sem(values.mean(1)))


@given(clustered, st.integers(2, 4))
def test_repeating_each_clusters_questions_does_not_narrow_the_error(rows, times):
    once, repeated = mean(*zip(*rows, strict=True)), mean(*zip(*rows * times, strict=True))
    assert repeated.value == pytest.approx(once.value)
    assert repeated.stderr == pytest.approx(once.stderr, abs=1e-12)


def test_what_is_undefined_is_none():
    assert mean([], []).value is None
    assert mean([1, 0], ["a", "a"]).stderr is None
    assert mean_of_groups([1, 0], "ab", [[True, True], [False, False]]).value is None
    assert np.isnan(spearman([1, 2, 3], [1, 1, 1])).all()


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=3))
def test_spearman_agrees_with_scipy(rows):
    xs, ys = zip(*rows, strict=True)
    defined = len(set(xs)) > 1 and len(set(ys)) > 1
    expected = scipy.stats.spearmanr(xs, ys).statistic if defined else np.nan
    assert spearman(xs, ys).mean() == pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_errors_match_the_spread_of_repeated_experiments():
    random, shots = np.random.default_rng(0), np.repeat(range(150), 4)
    trials = []
    for _ in range(600):
        skill = random.normal(size=150)[shots]
        area = skill + random.normal(size=150)[shots]
        right = random.random(600) < 1 / (1 + np.exp(-1 - 2 * skill))
        named = random.random(600) < 0.7
        estimates = (
            mean(right, shots, named),
            mean_of_groups(right, shots, [named, ~named]),
            mean(spearman(area, right), shots),
        )
        trials.append([(estimate.value, estimate.stderr) for estimate in estimates])
    values, errors = np.moveaxis(np.array(trials), 2, 0)
    assert errors.mean(0) == pytest.approx(values.std(0), rel=0.08)


def result(shot, outcome, area=None, of=2, kind="action"):
    gold = "UNIDENTIFIED" if area is None else "P1"
    fields = {"movie": "m", "question": "Q", "reply": "", "answer": None}
    return QuestionResult(
        shot=shot, questions_in_shot=of, type=kind, gold=gold, face_area=area, outcome=outcome, **fields
    )


def test_the_metrics_of_a_worked_example():
    metrics = qa_metrics(
        [
            result("a", "right", 3_999),
            result("a", "right", 4_000, kind="posture"),
            result("b", "invalid", 270_000),
            result("b", "right"),
            result("c", "wrong", 270_001, kind="lane change"),
        ]
    )
    expected = {
        "qa_overall": 60,
        "qa_named": 50,
        "qa_unid": 100,
        "qa_mean": 75,
        "qa_clip": 50,  # shot c has a question that was not asked
        "qa_invalid": 20,
        "qa_type_action": 200 / 3,
        "qa_type_posture": 100,
        "qa_type_lane_change": 0,
        "qa_face_small": 100,
        "qa_face_medium": 50,
        "qa_face_large": 0,
        "qa_face_spearman": -(0.8**0.5),
    }
    assert {name: metric.value for name, metric in metrics.items() if metric.value is not None} == pytest.approx(
        expected
    )


def test_with_a_failed_request_there_is_no_headline_score():
    metrics = qa_metrics([result("a", "right"), result("a", "failed")])
    assert all(name.startswith("partial_") for name in metrics)
    assert (metrics["partial_qa_overall"].value, metrics["partial_qa_overall"].count) == (100, 1)
    assert metrics["partial_qa_clip"].value is None
    assert all(metric.value is None for metric in qa_metrics([result("a", "failed")]).values())
