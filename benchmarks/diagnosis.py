"""Blind spots, false discoveries, findings on sound models, calibration, and timings.

Parts: spots, nulls, sound, coverage, recalibration, speed. A number sets the runs of each
simulation. `recalibration` reads the real scores in the folder that SEUIL_TEST_DATA names.
"""

import json
import os
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri

import seuil
from benchmarks.harness import race, table
from seuil.diagnosis.calibration import FIGURES
from seuil.workflows.assessment import Assessment, AssessmentOptions

SPOTS = ("band", "categories", "missing", "two tails", "category and tail", "two bands")
NULLS = ("independent", "weights", "groups", "few large groups", "rare errors", "300 rows")


def features(rng, rows):
    """Twenty simulated columns of every kind."""
    columns = {f"x{n}": rng.normal(size=rows) for n in range(11)}
    columns |= {f"amount{n}": rng.lognormal(6, 1, rows).round(2) for n in range(2)}
    columns["gappy"] = np.where(rng.random(rows) < 0.05, np.nan, rng.normal(size=rows))
    columns["rooms"] = rng.poisson(3, rows)
    columns["new"] = rng.random(rows) < 0.3
    columns["day"] = np.datetime64("2021-01-01") + rng.integers(0, 1095, rows).astype("m8[D]")
    for name, count in (("kind", 4), ("brand", 12), ("town", 60)):
        names = pl.Series([f"{name} {n}" for n in range(count)])
        columns[name] = names.gather(rng.integers(0, count, rows))
    return pl.DataFrame(columns)


def blind_spot(kind, frame, rng):
    """The features that define 5% of the rows, and those rows."""

    def band(name, share):
        start = rng.uniform(0.05, 0.95 - share)
        return pl.col(name).is_between(*ndtri([start, start + share]))

    root = 0.05**0.5
    spot = {
        "band": band("x0", 0.05),
        "categories": pl.col("town").is_in(["town 7", "town 21", "town 40"]),
        "missing": pl.col("gappy").is_nan(),
        "two tails": (pl.col("x1") > ndtri(1 - root)) & (pl.col("x2") < ndtri(root)),
        "category and tail": (pl.col("kind") == "kind 2") & (pl.col("x3") > ndtri(0.8)),
        "two bands": band("x4", root) & band("x5", root),
    }[kind]
    return set(spot.meta.root_names()), frame.select(spot).to_series().to_numpy()


def outcomes(rng, recall, false_alarms=0.05):
    """Labels with 10% of positives, and scores that have these rates at a threshold of 0.5."""
    positive = rng.random(len(recall)) < 0.1
    flagged = rng.random(len(recall)) < np.where(positive, recall, false_alarms)
    return positive, (flagged + rng.random(len(recall))) / 2


def finds_spot(kind, seed, rows=20_000):
    """Whether a planted spot is the first finding, with exactly its features; and the findings."""
    rng = np.random.default_rng([seed, SPOTS.index(kind)])
    frame = features(rng, rows)
    names, inside = blind_spot(kind, frame, rng)
    found = seuil.explain_errors(*outcomes(rng, np.where(inside, 0.4, 0.8)), frame, 0.5).findings
    return bool(found) and found[0].error == "fn" and set(found[0].features) == names, found


def false_discovery(kind, seed):
    """Whether a slice is reported although errors depend on no feature."""
    rng = np.random.default_rng([seed, 100 + NULLS.index(kind)])
    rows = 300 if kind == "300 rows" else 20_000
    frame, options = features(rng, rows), {}
    recall, false_alarms = np.full(rows, 0.8), 0.002 if kind == "rare errors" else 0.05
    if kind == "weights":
        options["sample_weight"] = rng.lognormal(0, 1.5, rows)
    if "groups" in kind:
        # Half of the columns describe the group, and each group has error rates of its own.
        count = 30 if "few" in kind else 1000
        sizes = rng.lognormal(0, 0.7, count)
        groups = options["groups"] = rng.choice(count, rows, p=sizes / sizes.sum())
        frame = frame.with_columns(pl.col(frame.columns[::2]).gather(groups))
        recall, false_alarms = (expit(m + 1.5 * rng.normal(size=count))[groups] for m in (2, -3.5))
    found = seuil.explain_errors(*outcomes(rng, recall, false_alarms), frame, 0.5, **options)
    return bool(found.findings)


def sound_findings(rows, seed):
    """The codes reported for calibrated scores with 10% of positives, steady over two years."""
    rng = np.random.default_rng([seed, rows])
    score = expit(2.5 * rng.normal(size=rows) - 3.9)
    day = np.datetime64("2023-01-01") + rng.integers(0, 730, rows).astype("m8[D]")
    evaluation = seuil.evaluate(rng.random(rows) < score, score)
    return {
        found.code for found in Assessment({"": evaluation}, AssessmentOptions(time=day)).findings
    }


def spots(runs):
    lines = []
    for kind in SPOTS:
        results = [finds_spot(kind, seed) for seed in range(runs)]
        extra = np.mean([len(found) > 1 for _, found in results])
        lines.append([kind, np.mean([first for first, _ in results]), extra])
    table(["Blind spot", "First finding", "Runs with a second finding"], lines)


def nulls(runs):
    rates = [np.mean([false_discovery(kind, seed) for seed in range(runs)]) for kind in NULLS]
    table(["No blind spot", "Runs with a finding"], list(zip(NULLS, rates, strict=True)))


def sound(runs):
    lines = []
    for rows in (2_000, 20_000, 200_000):
        found = [sound_findings(rows, seed) for seed in range(runs)]
        codes = Counter(code for codes in found for code in codes)
        lines.append([rows, np.mean(list(map(bool, found))), dict(codes)])
    table(["Rows", "Runs with a finding", "Codes"], lines)


#: Rows, the mean log-odds, and how rows are weighted or grouped.
SAMPLES = {
    "200 rows": (200, -1, None),
    "20 positives": (1000, -4.7, None),
    "wrong shape": (2000, -3, "bent"),
    "heavy weights": (2000, -3, "weights"),
    "weights that follow the class": (2000, -3, "amounts"),
    "200 groups": (2000, -3, 200),
    "20 groups": (2000, -3, 20),
}


def _scored(rng, rows, mean, kind):
    """Simulated scores that are too bold and too high, their true chances, and their options."""
    x, shift, options = rng.normal(size=rows), 0, {}
    if isinstance(kind, int):
        groups = options["groups"] = rng.integers(0, kind, rows)
        shift, x = (
            0.7 * rng.normal(size=kind)[groups],
            0.8 * x + 0.6 * rng.normal(size=kind)[groups],
        )
    y = rng.random(rows) < expit(mean + 1.3 * x + shift + 0.4 * x**2 * (kind == "bent"))
    if kind in ("weights", "amounts"):
        options["sample_weight"] = rng.lognormal((kind == "amounts") * (y - 0.5 * x), 1.5, rows)
    return seuil.evaluate(y, expit(mean + 0.3 + 1.6 * x), **options).calibration()


@cache
def _population(name):
    _, mean, kind = SAMPLES[name]
    found = _scored(
        np.random.default_rng(0), 1_000_000, mean, 200_000 if isinstance(kind, int) else kind
    )
    return [getattr(found, figure) for figure in FIGURES]


def covered(name, runs):
    """How often the interval of each calibration figure holds the population's value."""
    rng, held = np.random.default_rng(1), []
    for _ in range(runs):
        found = map(_scored(rng, *SAMPLES[name]).interval, FIGURES)
        held.append([i.low <= v <= i.high for i, v in zip(found, _population(name), strict=True)])
    return np.mean(held, axis=0).tolist()


def coverage(runs):
    table(["Sample", *FIGURES], [[name, *covered(name, runs)] for name in SAMPLES])


def real_scores(folder):
    """The name, labels and scores of each column of the reference files."""
    entries = json.loads((folder / "reference.json").read_text())
    entries = entries["values"] if isinstance(entries, dict) else entries
    keys = ("file", "label", "positive", "score")
    for file, label, positive, score in sorted({tuple(e[key] for key in keys) for e in entries}):
        frame = pl.read_csv(folder / file, infer_schema_length=None)
        y = frame[label].cast(pl.String).str.to_lowercase() == positive.lower()
        yield f"{file}: {score}", y.to_numpy(), frame[score].cast(float).to_numpy()


def _calibrators():
    from sklearn.calibration import _SigmoidCalibration
    from sklearn.isotonic import IsotonicRegression

    # These are what `CalibratedClassifierCV` fits for its two methods.
    return {"isotonic": IsotonicRegression(out_of_bounds="clip"), "sigmoid": _SigmoidCalibration()}


def recalibrated_briers(y, score, splits):
    """seuil's mean Brier score on random halves, after fitting on the others; then the peers'."""
    from sklearn.model_selection import StratifiedShuffleSplit

    briers = []
    for old, new in StratifiedShuffleSplit(splits, test_size=0.5, random_state=7).split(y, y):
        maps = [seuil.evaluate(y[old], score[old]).calibration().apply]
        maps += [peer.fit(score[old], 1.0 * y[old]).predict for peer in _calibrators().values()]
        briers.append([np.mean((mapped(score[new]) - y[new]) ** 2) for mapped in maps])
    return np.mean(briers, axis=0).tolist()


def recalibration(runs):
    lines = []
    for name, y, score in real_scores(Path(os.environ["SEUIL_TEST_DATA"]) / "scores"):
        own, *peers = recalibrated_briers(y, score, runs)
        lines.append([name, *(f"{b:.4f}" for b in (own, *peers)), own / (min(peers) or np.nan)])
    table(["Scores", "seuil", "Isotonic", "Sigmoid", "Over the better"], lines)


def _isotonic(positive, score):
    from sklearn.isotonic import IsotonicRegression

    fitted = IsotonicRegression().fit_transform(score, positive)
    brier, recalibrated = (np.mean((guess - positive) ** 2) for guess in (score, fitted))
    return brier - recalibrated, positive.var() - recalibrated


def _group_by(positive, score, frame, most):
    """Error rates by level of up to `most` features at once, with no search, test or interval."""
    import pandas as pd

    wrong = pd.Series((score >= 0.5) != positive)
    levels = [
        pd.qcut(column, 10, duplicates="drop") if column.dtype.kind in "fiM" else column
        for _, column in frame.items()
    ]
    return [
        wrong.groupby([*keys, positive], dropna=False).agg(["mean", "size"])
        for count in range(1, most + 1)
        for keys in combinations(levels, count)
    ]


def _replay(positive, score, day):
    from sklearn.metrics import precision_recall_curve, precision_score, recall_score

    month, results = day.astype("M8[M]"), []
    for now in np.unique(month)[1:]:
        past, present = month < now, month == now
        precision, recall, thresholds = precision_recall_curve(positive[past], score[past])
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
        flagged = score[present] >= thresholds[f1[:-1].argmax()]
        results.append([f(positive[present], flagged) for f in (precision_score, recall_score)])
    return results


def _race_on(rows):
    rng = np.random.default_rng(rows)
    frame, (positive, score) = features(rng, rows), outcomes(rng, np.full(rows, 0.8))
    pandas, day = frame.to_pandas(), frame["day"].to_numpy()

    def calibration():
        parts = seuil.evaluate(positive, score).calibration()
        return parts.miscalibration, parts.discrimination

    def backtest():
        periods = seuil.backtest(positive, score, day).periods[1:]
        return [(period.point.precision, period.point.recall) for period in periods]

    race(f"calibration, {rows:,}", calibration, {"sklearn": lambda: _isotonic(positive, score)})
    # The peer's threshold sits on a score and seuil's under it, so a few later rows differ.
    replay = {"sklearn": lambda: _replay(positive, score, day)}
    race(f"backtest, {rows:,}", backtest, replay, tolerance=500 / rows)
    race(
        f"explain_errors, {rows:,}",
        lambda: seuil.explain_errors(positive, score, frame, 0.5),
        {
            "pandas, single features": lambda: _group_by(positive, score, pandas, 1),
            "pandas, pairs too": lambda: _group_by(positive, score, pandas, 2),
        },
        tolerance=None,
    )


def _race_calibration(rows):
    import statsmodels.api as sm

    rng = np.random.default_rng(rows)
    score = expit(2 * rng.normal(size=rows) - 4.5)
    y = rng.random(rows) < score**1.1

    def own():
        return seuil.evaluate(y, score).calibration()

    def peer(name):
        return lambda: _calibrators()[name].fit(score, 1.0 * y).predict(score)

    peers = {f"sklearn, {name}": peer(name) for name in _calibrators()}
    race(f"recalibrate, {rows:,}", lambda: own().apply(score), peers, tolerance=None)
    race(
        f"calibration slope, {rows:,}",
        lambda: own().slope,
        {"statsmodels": lambda: sm.Logit(y, sm.add_constant(logit(score))).fit(disp=0).params[1]},
        tolerance=1e-5,
    )
    race(
        f"calibration intercept, {rows:,}",
        lambda: own().intercept,
        {
            "statsmodels": lambda: (
                sm.Logit(y, np.ones(rows), offset=logit(score)).fit(disp=0).params[0]
            )
        },
        tolerance=1e-5,
    )


def _race_distribution(rows):
    rng = np.random.default_rng(rows)
    y = rng.random(rows) < 0.02
    margin = rng.normal(size=rows) + 2 * y - 3
    for name, score in (("probabilities", expit(margin)), ("margins", margin)):

        def histograms(score=score):
            ends = score.min(), score.max()
            return [np.histogram(score[rows], 50, ends) for rows in (y, ~y)]

        race(
            f"distribution of {name}, {rows:,}",
            lambda score=score: seuil.evaluate(y, score).distribution(0.3),
            {"NumPy": histograms},
            tolerance=None,
        )


def speed(runs):
    for rows in (20_000, 1_000_000):
        _race_on(rows)
    _race_calibration(1_000_000)
    _race_distribution(10_000_000)


PARTS = spots, nulls, sound, coverage, recalibration, speed


def main(words):
    runs = next((int(word) for word in words if word.isdigit()), 200)
    parts = [part for part in PARTS if part.__name__ in words]
    for part in parts or PARTS:
        part(runs)
