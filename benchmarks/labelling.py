"""Labels on a budget: `simulated`, `real`, `curves`, `power` and `memory`.

`simulated` and `real` give the share of the attainable recall that each method keeps under a
precision floor, with the labels hidden. Add `alone` to leave BARGAIN out, and numbers to pick
budgets. `real` needs the folder that SEUIL_TEST_DATA names, and `memory` 1 GB of disk.
"""

import itertools
import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import seuil
from benchmarks.engines import files
from benchmarks.harness import SEUIL, table, usage
from benchmarks.populations import SHAPES, population

ROWS = 200_000
SHARES = (0.005, 0.01, 0.03, 0.1)
FLOORS = (0.7, 0.8, 0.9)
BUDGETS = (100, 300, 1000, 3000)
#: This budget gets three times as many runs as the others.
MAIN_BUDGET = 300
#: A floor is tried on a pool if some threshold keeps it with this recall or more.
LEAST_RECALL = 0.2
#: BARGAIN's number of thresholds and its tolerance for failed tests. The first is its default.
SETTINGS = [(20, 0), *itertools.product((100, 300, 1000, 3000), (0, 2))]
REAL = ("adult", "bank_marketing", "mammography", "online_shoppers", "satimage", "hypothyroid")


@dataclass
class HiddenLabels:
    """A pool of scores, and the labels that a method may ask for."""

    kind: str
    y: np.ndarray
    scores: np.ndarray

    @cached_property
    def curve(self):
        """Each distinct score from the top down, the rows that reach it, and their positives."""
        values, index, counts = np.unique(-self.scores, return_inverse=True, return_counts=True)
        return -values, counts.cumsum(), np.bincount(index, self.y).cumsum()

    def attainable(self, floor):
        _, flagged, found = self.curve
        return found[found >= floor * flagged].max(initial=0)

    def outcome(self, flags, floor):
        """The share of the attainable recall, and whether the floor is broken."""
        found = self.y[flags]
        return found.sum() / self.attainable(floor), found.sum() < floor * len(found)


def simulated(shape, share, strength, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(ROWS) < share
    return HiddenLabels(shape, y, population(shape, share, strength).scores_at(y, rng.random(ROWS)))


def real(name):
    """Out-of-fold scores of a boosted model."""
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    data = pl.read_csv(
        Path(os.environ["SEUIL_TEST_DATA"]) / "tabular" / f"{name}.csv.gz", infer_schema_length=None
    )
    X = data.drop("target").with_columns(pl.col(pl.String).rank("dense")).to_pandas()
    X.columns, y = range(X.shape[1]), data["target"].to_numpy() == 1
    model = LGBMClassifier(verbose=-1, n_jobs=1)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return HiddenLabels(
        name, y, cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    )


def flags_of(pool, rows, floor, **weights):
    choice = seuil.evaluate(pool.y[rows], pool.scores[rows], **weights).choose(f"precision={floor}")
    return pool.scores >= choice.threshold if choice.met else []


def two_rounds(pool, floor, budget, seed):
    goal = f"precision={floor}"
    pilot = seuil.sample(pool.scores, budget // 5, goal=goal, rng=seed)
    known = np.full(len(pool.y), np.nan)
    known[pilot.rows] = pool.y[pilot.rows]
    main = seuil.sample(pool.scores, budget - len(pilot), goal=goal, y_true=known, rng=seed)
    return flags_of(pool, main.rows, floor, sampling_rate=main.sampling_rate)


def uniform(pool, floor, budget, seed):
    rows = np.random.default_rng(seed).choice(len(pool.y), budget, replace=False)
    return flags_of(pool, rows, floor)


def bargain(thresholds, tolerance):
    """BARGAIN's precision method. Its answer includes the positives that it has labelled."""
    from BARGAIN import BARGAIN_P, Oracle, Proxy

    def method(pool, floor, budget, seed):
        # Whole arrays stand in for its calls to a model, one row at a time.
        proxy, oracle = Proxy(verbose=False), Oracle(verbose=False)
        proxy.get_preds_and_scores = lambda rows, _: (np.ones(len(rows)), pool.scores[rows])
        oracle.get_pred = lambda _, rows: pool.y[rows].astype(int)
        search = BARGAIN_P(proxy, oracle, 0.1, floor, budget, thresholds, tolerance, seed)
        with np.errstate(all="ignore"):
            return np.array(search.process(np.arange(len(pool.y))), dtype=int)

    return method


def outcomes(method, cases, budget, runs):
    """The mean outcome of each case."""
    seeds = itertools.count()
    return np.array(
        [
            np.mean(
                [
                    pool.outcome(method(pool, floor, budget, next(seeds)), floor)
                    for _ in range(runs)
                ],
                axis=0,
            )
            for pool, floor in cases
        ]
    )


def bargain_outcomes(cases, budget, runs):
    """By default and at the best setting. Its time grows fast, so large budgets get fewer runs."""
    stride = max(1, budget // 300)
    runs, some = max(1, runs // stride), cases[:: stride if len(cases) > 20 else 1]
    best = max(
        SETTINGS, key=lambda s: outcomes(bargain(*s), some, budget, -(-runs // 3))[:, 0].mean()
    )
    return {
        "BARGAIN, default": outcomes(bargain(*SETTINGS[0]), cases, budget, runs),
        f"BARGAIN, M={best[0]}, eta={best[1]}": outcomes(bargain(*best), cases, budget, runs),
    }


def precision_floors(pools, budgets, main_runs, peer_runs):
    cases = [
        (pool, floor)
        for pool in pools
        for floor in FLOORS
        if pool.attainable(floor) >= LEAST_RECALL * pool.y.sum()
    ]
    kinds = np.array([pool.kind for pool, _ in cases])
    names = list(dict.fromkeys(kinds.tolist()))
    print(f"{len(cases)} pairs of a pool and a floor")
    for budget in budgets:
        runs = main_runs if budget == MAIN_BUDGET else main_runs // 3
        found = {
            "seuil, two rounds": outcomes(two_rounds, cases, budget, runs),
            "A uniform sample": outcomes(uniform, cases, budget, runs),
        }
        if peer_runs:
            found |= bargain_outcomes(cases, budget, peer_runs)
        lines = [
            (name, *means.mean(axis=0), *(means[kinds == kind, 0].mean() for kind in names))
            for name, means in found.items()
        ]
        table((f"{budget} labels", "Attainable recall", "Floor broken", *names), lines)
        print()


def curves(runs=300):
    """How many times more labels a uniform sample needs for the same mean squared error."""
    lines = []
    for shape, size in itertools.product(SHAPES, (300, 1000)):
        pool, rng = simulated(shape, 0.01, 0.0), np.random.default_rng(0)
        scores, _, found = pool.curve
        thresholds = scores[found.searchsorted(np.array([0.5, 0.8]) * found[-1])]

        def figures(rows, weights=None, pool=pool, thresholds=thresholds):
            y, scores = pool.y[rows], pool.scores[rows]
            if not y.any():
                return [np.nan] * 3
            kept = np.ones(y.sum()) if weights is None else weights[y]
            recalls = [np.average(scores[y] >= t, weights=kept) for t in thresholds]
            return [*recalls, average_precision_score(y, scores, sample_weight=weights)]

        truth = figures(slice(None))
        drawn = (seuil.sample(pool.scores, size, rng=seed) for seed in range(runs))
        ours = [figures(each.rows, 1 / each.sampling_rate) for each in drawn]
        plain = [figures(rng.choice(ROWS, 3 * size, replace=False)) for _ in range(runs)]
        errors = [np.nanmean(np.subtract(each, truth) ** 2, axis=0) for each in (ours, plain)]
        lines.append((shape, size, *(f"{ratio:.1f}" for ratio in 3 * errors[1] / errors[0])))
    table(("Scores", "Labels", "Recall of 0.5", "Recall of 0.8", "Average precision"), lines)


def power(runs=1000):
    """How often `choose` proves a floor at one threshold, with `sample_size` labels."""
    rng, lines = np.random.default_rng(0), []
    for goal, expected in [
        ("precision=0.9", 0.95),
        ("precision=0.5", 0.6),
        ("recall=0.9", 0.95),
        ("recall=0.7", 0.85),
        ("fpr=0.01", 0.005),
    ]:
        size, proved = seuil.sample_size(goal, expected), 0
        for _ in range(runs):
            hits = rng.random(size) < expected
            if goal.startswith("precision"):
                y, scores = np.append(hits, [False] * 50), np.repeat([1, 0], [size, 50])
            elif goal.startswith("recall"):
                y, scores = np.repeat([True, False], [size, 50]), np.append(hits, [False] * 50)
            else:
                y, scores = np.repeat([False, True], [size, 50]), np.append(hits, [True] * 50)
            choice = seuil.evaluate(y, scores).choose(goal)
            proved += choice.met and choice.threshold > 0
        lines.append((goal, expected, size, proved / runs))
    table(("Goal", "Expected", "Labels", "Proved (0.8 wanted)"), lines)


def memory():
    """Both rounds of the command on 100M rows of Parquet."""
    command = [SEUIL, "sample", *files(10), "--score", "s", "--goal", "precision=0.5"]
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder) / "first.csv", Path(folder) / "second.csv"
        lines = [("First", *usage(*command, "--size", 60, "--output", first))]
        pl.read_csv(first).with_columns(label="y").write_csv(first)
        lines += [
            ("Second", *usage(*command, "--size", 240, "--output", second, "--labels", first))
        ]
    table(("Round", "Time", "Peak memory"), lines)


def main(words):
    budgets = [int(word) for word in words if word.isdigit()] or BUDGETS
    with_peer = "alone" not in words
    kinds = list(itertools.product(SHAPES, SHARES, (0.0, 0.8)))
    jobs = {
        "simulated": lambda: precision_floors(
            [simulated(*kind, seed) for seed, kind in enumerate(kinds)], budgets, 10, 3 * with_peer
        ),
        "real": lambda: precision_floors(list(map(real, REAL)), budgets, 50, 10 * with_peer),
        "curves": curves,
        "power": power,
        "memory": memory,
    }
    for name in [word for word in words if word in jobs] or jobs:
        jobs[name]()
