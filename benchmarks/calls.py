"""Every other call of the library, beside the peers' way of doing the same job.

Words: `scores`, `models`; and `small`, to leave out the largest inputs.
"""

import numpy as np
import pandas as pd
import polars as pl
from rapidstats import metrics as fast
from scipy import stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV

import seuil
from benchmarks.harness import race
from benchmarks.metrics import MILLIONS, area_peers, best_f1
from benchmarks.populations import scored
from benchmarks.training import simulate

SK = "scikit-learn"


def at_a_threshold(y, s):
    flags = y.astype(bool)
    yield (
        "confusion matrix",
        lambda: seuil.evaluate(y, s).at(0.2).tp,
        {
            "rapidstats": lambda: fast.confusion_matrix(flags, s >= 0.2).tp,
            SK: lambda: sk.confusion_matrix(y, s >= 0.2)[1, 1],
        },
    )
    levels = np.linspace(0.001, 0.3, 100)
    several = fast.confusion_matrix_at_thresholds
    yield (
        "confusion matrices at 100 thresholds",
        lambda: seuil.evaluate(y, s).at(levels).tp.sum(),
        {"rapidstats": lambda: several(flags, s, list(levels), ["tp"])["value"].sum()},
    )
    yield (
        "distribution",
        lambda: seuil.evaluate(y, s).distribution(0.2).frame().is_empty() * 1,
        {"NumPy's histograms": lambda: 0 * len([np.histogram(s[m], 40) for m in (flags, ~flags)])},
    )


def curves(y, s):
    def roc():
        return sk.roc_curve(y, s, drop_intermediate=False)

    def read_off():
        precision, recall, _ = sk.precision_recall_curve(y, s)
        return precision[recall >= 0.7].max()

    def youden():
        fpr, tpr, _ = sk.roc_curve(y, s)
        return (tpr - fpr).max()

    weights = np.random.default_rng(0).lognormal(size=len(y))
    rarer = np.where(y, 1, 99 * y.mean() / (1 - y.mean()))
    yield "ROC curve", lambda: seuil.evaluate(y, s).roc_curve().fpr, {SK: lambda: roc()[0][1:]}
    yield "gain curve", lambda: seuil.evaluate(y, s).gain_curve().recall, {SK: lambda: roc()[1][1:]}
    yield (
        "weighted PR curve",
        lambda: seuil.evaluate(y, s, sample_weight=weights).pr_curve().recall,
        {SK: lambda: sk.precision_recall_curve(y, s, sample_weight=weights)[1][-2::-1]},
    )
    flags = y.astype(bool)
    yield (
        "table of every metric at every threshold",
        lambda: seuil.evaluate(y, s).table().frame()["tp"].max(),
        {
            "rapidstats": lambda: (
                fast.confusion_matrix_at_thresholds(flags, s, metrics=TABLE_METRICS)
                .filter(metric="tp")["value"]
                .max()
            )
        },
    )
    yield (
        "precision at a recall",
        lambda: seuil.evaluate(y, s).precision_at_recall(0.7),
        {SK: read_off},
    )
    yield "Youden's threshold", lambda: seuil.evaluate(y, s).choose("youden").value, {SK: youden}
    yield (
        "average precision at another prevalence",
        lambda: seuil.evaluate(y, s).with_prevalence(0.01).average_precision,
        area_peers("average_precision", y, s, rarer),
    )


TABLE_METRICS = ["tp", "fp", "fn", "tn", "precision", "tpr", "fpr", "npv", "fbeta", "mcc", "acc"]


def delong_low(flags, s):
    """DeLong's interval from midranks (Sun and Xu, 2014), the usual way in Python."""
    ranks = stats.rankdata(s)
    shares = [(ranks[m] - stats.rankdata(s[m])) / (~m).sum() for m in (flags, ~flags)]
    variance = sum(share.var(ddof=1) / len(share) for share in shares)
    return shares[0].mean() - stats.norm.ppf(0.975) * variance**0.5


def structured(y, s):
    rng, rows = np.random.default_rng(0), len(y)
    counts, segments = rng.integers(1, 5, rows), rng.integers(0, min(1000, rows // 200), rows)
    frame = pd.DataFrame({"y": y, "s": s, "segment": segments})
    models = {f"m{i}": s + rng.normal(0, 0.02, rows) for i in range(20 if rows < MILLIONS else 2)}

    def by_segment(part):
        areas = sk.roc_auc_score(part.y, part.s), sk.average_precision_score(part.y, part.s)
        return *areas, sk.precision_recall_fscore_support(part.y, part.s >= 0.2, zero_division=0)

    plain = area_peers("roc_auc", y, s)
    yield (
        "ROC AUC with counts",
        lambda: seuil.evaluate(y, s, counts=counts).roc_auc,
        area_peers("roc_auc", y, s, counts.astype(float)),
    )
    yield "ROC AUC with groups", lambda: seuil.evaluate(y, s, groups=segments).roc_auc, plain
    columns = pl.DataFrame({"y": y, "s": s})
    yield "ROC AUC of a frame", lambda: seuil.evaluate_frame(columns, "y", "s").roc_auc, plain
    yield (
        "DeLong's interval",
        lambda: seuil.evaluate(y, s).interval("roc_auc", method="delong").low,
        {"SciPy's ranks": lambda: delong_low(y.astype(bool), s)},
    )
    yield (
        f"{segments.max() + 1:,} segments",
        lambda: len(seuil.evaluate(y, s).by(segments, 0.2).segments),
        {f"pandas and {SK}": lambda: len(frame.groupby("segment").apply(by_segment))},
    )
    yield (
        f"{len(models)} models, with every paired test",
        lambda: 0 * len(seuil.compare(y, models).differences("roc_auc")),
        {f"{SK}, no test": lambda: 0 * len([sk.roc_auc_score(y, m) for m in models.values()])},
    )


def scores(sizes):
    for rows in (1000, 100_000, MILLIONS)[sizes]:
        y, s = scored(rows, 0.05, seed=2)
        for family in (at_a_threshold, curves, structured):
            for name, ours, peers in family(y, s):
                race(f"{name}, {rows:,} rows", ours, peers, tolerance=1e-6, seconds=0.3)


def with_models(X, y):
    """The default model is timed by `training`, and balancing by `estimators`."""
    linear = LogisticRegression()
    yield (
        "fit around a logistic regression",
        lambda: seuil.ThresholdClassifier(linear).fit(X, y),
        {SK: lambda: TunedThresholdClassifierCV(linear, scoring="f1").fit(X, y)},
    )
    fitted = LogisticRegression().fit(X, y)
    mine = seuil.scorer("f1")
    curve = sk.make_scorer(best_f1, response_method="predict_proba")
    yield "scorer", lambda: mine(fitted, X, y), {SK: lambda: curve(fitted, X, y)}


def models(sizes):
    for rows in (1000, 100_000)[sizes]:
        X, y, _ = simulate(rows, np.random.default_rng(0), columns=20)
        for name, ours, peers in with_models(X, y):
            race(f"{name}, {rows:,} rows", ours, peers, tolerance=None, memory=False)


def main(words):
    parts = [part for part in (scores, models) if part.__name__ in words]
    for part in parts or (scores, models):
        part(slice(2 if "small" in words else None))
