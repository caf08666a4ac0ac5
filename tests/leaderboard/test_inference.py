from itertools import combinations

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.regression.linear_model import OLS

from bac_leaderboard.comparing.inference import discordant_counts, exact_mcnemar, holm, paired_tests
from bac_leaderboard.pages.boards import tied_groups
from tests.support.runs import draw_answers, layout

PAIR = np.array([[0, 1]])
seeds = st.integers(0, 10**6)


def answers(seed, shots=60):
    return draw_answers(np.random.default_rng(seed), [0.5, 0], shots).astype(float), layout(shots)


def test_exact_mcnemar_gives_the_papers_small_face_result():
    hits = np.array([[1, 0]] * 13 + [[0, 1]] * 3 + [[1, 1]] * 65 + [[0, 0]] * 4, float)
    only = discordant_counts(hits)
    assert (only[0, 1], only[1, 0], round(exact_mcnemar(13, 3), 3), exact_mcnemar(0, 0)) == (13, 3, 0.021, 1)


@settings(max_examples=20)
@given(seeds)
def test_with_even_shots_it_is_statsmodels_clustered_regression(seed):
    right, of = answers(seed)
    ours = paired_tests(right, [np.ones(240, bool)], of.shots, of.shots, PAIR)
    fit = OLS(right[:, 0] - right[:, 1], np.ones(240)).fit("pinv", "cluster", {"groups": of.shots}, use_t=True)
    expected = [*fit.params, *fit.bse, *fit.conf_int()[0], *fit.pvalues]
    assert np.ravel(ours[:5]).tolist() == pytest.approx(expected, abs=1e-12) and ours.freedom == pytest.approx(59)


@settings(max_examples=10)
@given(seeds)
def test_over_uneven_movies_it_is_bell_and_mccaffreys_with_all_its_matrices(seed):
    right, of = answers(seed)
    x, contrast = np.stack([of.named, ~of.named], 1).astype(float), np.array([0.5, 0.5])
    bread = np.linalg.inv(x.T @ x)
    residual_maker, columns = np.eye(240) - x @ bread @ x.T, []
    for rows in (of.movies == movie for movie in range(12)):
        correction = np.linalg.inv(scipy.linalg.sqrtm(residual_maker[rows][:, rows]).real)
        columns.append(residual_maker[:, rows] @ correction @ x[rows] @ bread @ contrast)
    g = np.transpose(columns)
    spectrum = np.linalg.eigvalsh(g.T @ g)
    ours = paired_tests(right, [of.named, ~of.named], of.movies, of.shots, PAIR)
    assert ours.stderr[0] == pytest.approx(np.linalg.norm((right[:, 0] - right[:, 1]) @ g))
    assert ours.freedom == pytest.approx(spectrum.sum() ** 2 / np.sum(spectrum**2)) and ours.freedom < 11


@settings(max_examples=20)
@given(seeds, st.integers(2, 5))
def test_repeating_each_shots_questions_changes_nothing(seed, times):
    right, of = answers(seed)
    for clusters in (of.shots, of.movies):
        once = paired_tests(right, [of.named, ~of.named], clusters, of.shots, PAIR)
        more, named, ids, shots = (np.repeat(rows, times, 0) for rows in (right, of.named, clusters, of.shots))
        assert np.hstack(paired_tests(more, [named, ~named], ids, shots, PAIR)) == pytest.approx(np.hstack(once))


@pytest.mark.parametrize(("differing", "shots", "least"), [(0, 100, 1), (5, 100, 1 / 16), (3, 3, 1 / 4)])
def test_a_few_shots_cannot_make_a_difference_significant(differing, shots, least):
    right, ids = np.zeros((shots, 2)), np.arange(shots)
    right[:differing, 0] = 1
    test = paired_tests(right, [np.ones(shots, bool)], ids, ids, PAIR)
    assert test.p[0] == least and not test.low[0] > 0


def test_two_movies_that_differ_alike_do_not_show_that_it_carries():
    shots = np.arange(40)
    assert paired_tests(np.tile([1.0, 0], (40, 1)), [shots >= 0], shots // 20, shots, PAIR).p[0] == 0.5


def test_one_movie_gives_no_test():
    right, of = answers(0)
    assert np.isnan(paired_tests(right, [of.named], 0 * of.movies, of.shots, PAIR).p).all()


def test_a_detectable_difference_is_found_four_times_in_five():
    random, ids = np.random.default_rng(0), np.arange(30)
    noise, pairs = random.normal(size=(30, 2001)) * (np.arange(2001) > 0), np.array([[at, 0] for at in range(1, 2001)])
    detectable = paired_tests(noise, [ids >= 0], ids, ids, pairs).detectable.mean()
    found = paired_tests(noise + detectable * (np.arange(2001) > 0), [ids >= 0], ids, ids, pairs).p < 0.05
    assert found.mean() == pytest.approx(0.8, abs=0.03)


def test_holm_leaves_out_what_was_not_tested():
    assert holm([0.01, np.nan, 0.04, 0.03]) == pytest.approx([0.03, np.nan, 0.06, 0.06], nan_ok=True)


@given(st.sets(st.sampled_from(list(combinations(range(7), 2)))))
def test_runs_share_a_letter_just_if_no_two_from_the_one_to_the_other_differ(apart):
    letters = [set(held.split()) for held in tied_groups(7, apart)]
    assert all(letters)
    for i, j in combinations(range(7), 2):
        assert bool(letters[i] & letters[j]) == apart.isdisjoint(combinations(range(i, j + 1), 2))
