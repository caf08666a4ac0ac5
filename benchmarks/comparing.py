"""Whether `bac compare`'s tests keep their promises, in a seeded simulation, and how long it and the site take."""

import argparse
import gc
import subprocess
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import expit
from statsmodels.regression.linear_model import OLS

from bac_leaderboard.comparing.inference import ALPHA, discordant_counts, exact_mcnemar, holm, paired_tests
from bac_leaderboard.submissions import submit
from bac_tasks.scoring.statistics import spearman
from tests.support.harness import command
from tests.support.runs import draw_answers, layout, save_run, simulated_task

SKILLS = [1.5] * 5 + [1.9]  # five equal models, and a better one
PAIRS = np.array([*combinations(range(5), 2), (5, 0)])
BY_SHOT = 1.5


def true_gap(by_movie):
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    spread = np.sqrt(1 + BY_SHOT**2 + by_movie**2)
    return np.average(expit(SKILLS[5] + spread * nodes) - expit(SKILLS[0] + spread * nodes), weights=weights)


def trial(random, by_movie):
    """Whether each thing that should be rare, or usual, happened."""
    of, right = layout(), draw_answers(random, SKILLS, by_shot=BY_SHOT, by_movie=by_movie).astype(float)
    metrics = {"Overall": [np.ones(len(right), bool)], "UNID": [~of.named], "Mean": [of.named, ~of.named]}
    clusters, gap = of.movies if by_movie else of.shots, true_gap(by_movie)
    tests = {name: paired_tests(right, groups, clusters, of.shots, PAIRS) for name, groups in metrics.items()}
    only, small = discordant_counts(right), of.named & (of.shots % 25 == 0)  # as many as the paper's small faces
    areas = random.normal(size=750)[of.shots]
    correlations = np.transpose([spearman(areas, column) for column in right.T[:2]])
    ranks = paired_tests(correlations, metrics["Overall"], clusters, of.shots, PAIRS[:1])
    binned = paired_tests(right, [small], clusters, of.shots, PAIRS[:1])
    return {
        **{f"false positives, {name}": test.p[0] < ALPHA for name, test in tests.items()},
        "false positives, Spearman": ranks.p[0] < ALPHA,
        f"any false positive on a bin of {small.sum()} questions": binned.p[0] < ALPHA,
        "any false positive in 30 tests, after Holm": min(holm([p for t in tests.values() for p in t.p[:-1]])) < ALPHA,
        **{f"interval covers, {name}": test.low[-1] <= gap <= test.high[-1] for name, test in tests.items()},
        "McNemar's false positives": exact_mcnemar(only[0, 1], only[1, 0]) < ALPHA,
    }


def simulate(trials):
    gc.freeze()  # statsmodels collects garbage in each Holm correction
    columns = []
    for seed, by_movie in enumerate((0, 0.35)):
        random = np.random.default_rng(seed)
        outcomes = [trial(random, by_movie) for _ in range(trials)]
        columns.append({name: 100 * np.mean([each[name] for each in outcomes]) for name in outcomes[0]})
    print(f"| % of {trials} trials | Over shots | Over movies |\n|---|---|---|")
    bounds, met = {"false": (3.5, 6.5), "any": (0, 6.5), "interval": (93.5, 96.5)}, True
    for name in columns[0]:
        print(f"| {name} | {columns[0][name]:.1f} | {columns[1][name]:.1f} |")
        low, high = bounds.get(name.split()[0], (0, 100))
        met &= all(low <= column[name] <= high for column in columns)
    return met


def seconds(*arguments):
    started = time.perf_counter()
    subprocess.run(command("bac", *arguments), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def one_fit_at_a_time(right, of):
    """Seconds for statsmodels to fit 435 pairs on 16 metrics under two clusterings, going by 200 fits."""
    started = time.perf_counter()
    for at in range(100):
        gaps = right[:, at % 29].astype(float) - right[:, 29]
        for clusters in (of.shots, of.movies):
            OLS(gaps, np.ones(len(gaps))).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True).conf_int()
    return (time.perf_counter() - started) / 100 * 435 * 16


def time_commands():
    print("\n| 30 runs of | Compare, s | Build, s | Both, s | One fit a test, s |\n|---|---|---|---|---|")
    totals = []
    for shots in (750, 7500):
        with tempfile.TemporaryDirectory() as scratch:
            right, runs = draw_answers(np.random.default_rng(2), np.linspace(0, 3, 30), shots), []
            for at, column in enumerate(right.T):
                runs.append(save_run(scratch, f"Model-{at + 1}B", simulated_task(column)))
                submit(runs[-1]).save(Path(scratch, "entries", f"{at}.json"))
            times = [seconds("compare", *runs, "--json")]
            times.append(seconds("board", "build", Path(scratch, "entries"), "--out", Path(scratch, "site")))
        totals.append(sum(times))
        figures = (*times, sum(times), one_fit_at_a_time(right, layout(shots)))
        print(f"| {4 * shots:,} questions | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)
    return totals[0] < 10 and totals[1] < 11 * totals[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    met = [simulate(parser.parse_args().trials), time_commands()]
    raise SystemExit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
