"""The figures that validators and referees ask for, beside the tools that give them today.

Words: `small`, for 10,000 rows in place of 1M.
"""

import numpy as np
import pandas as pd
from dcurves import dca
from fairlearn import metrics as fair
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

import seuil
from benchmarks.harness import race
from benchmarks.populations import scored

SK = "scikit-learn"


def paper_table(y, s):
    """The same figures by scikit-learn, with intervals for the proportions alone."""
    flags = s >= 0.2
    tn, fp, fn, tp = sk.confusion_matrix(y, flags).ravel()
    for area in sk.roc_auc_score, sk.average_precision_score, sk.brier_score_loss:
        area(y, s)
    pairs = (tp, fn), (tn, fp), (tp, fp), (tn, fn)
    return next(iter([proportion_confint(a, a + b, method="beta") for a, b in pairs]))[0]


def jobs(rows):
    y, s = scored(rows, 0.05, seed=2)
    flags, shop = y.astype(bool), np.random.default_rng(0).integers(5, size=rows)
    table, levels = pd.DataFrame({"y": y, "s": s}), np.arange(1, 100) / 100

    def ev():
        return seuil.evaluate(y, s)

    def net_benefit():
        found = dca(data=table, outcome="y", modelnames=["s"], thresholds=levels)
        return found[found["model"] == "s"]["net_benefit"].to_numpy()

    def gap():
        rates = {"flagged": fair.selection_rate, "recall": fair.true_positive_rate}
        frame = fair.MetricFrame(metrics=rates, y_true=y, y_pred=s >= 0.2, sensitive_features=shop)
        return frame.difference()["recall"]

    yield "Gini", lambda: ev().gini, {SK: lambda: 2 * sk.roc_auc_score(y, s) - 1}
    yield "KS", lambda: ev().ks, {"SciPy": lambda: stats.ks_2samp(s[flags], s[~flags]).statistic}
    yield (
        "partial AUC",
        lambda: ev().partial_auc(0.1),
        {SK: lambda: sk.roc_auc_score(y, s, max_fpr=0.1)},
    )
    yield (
        "likelihood ratios",
        lambda: ev().at(0.2).lr_positive,
        {SK: lambda: sk.class_likelihood_ratios(y, s >= 0.2)[0]},
    )
    yield (
        "summary",
        lambda: ev().summary(0.2)["recall"].low,
        {"scikit-learn and statsmodels": lambda: paper_table(y, s)},
    )
    yield (
        "deciles",
        lambda: ev().deciles().rate,
        {
            "pandas": lambda: (
                table["y"].groupby(pd.qcut(-s, 10)).agg(["size", "sum", "mean"])["mean"]
            )
        },
    )
    yield "decision curve", lambda: ev().decision_curve().net_benefit, {"dcurves": net_benefit}
    yield "gaps", lambda: ev().by(shop, 0.2).gaps()["recall"].difference, {"fairlearn": gap}


def main(words):
    rows = 10_000 if "small" in words else 1_000_000
    for title, ours, peers in jobs(rows):
        race(f"{title}, {rows:,} rows", ours, peers, memory=False, seconds=0.5)
