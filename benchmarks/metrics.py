"""Areas, curves, choices and intervals, from raw arrays to the number, beside the peers.

Words pick the jobs: `areas`, `losses`, `first`, `curves`, `bootstrap`, `intervals`, `shapes`.
Others narrow them: `float64`, `float32`; `small` (no 10M rows), `large` (10M rows only); and, for
`areas`, `rare`, `common`, `tied`, `weighted`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import rapidstats
import scors
from sklearn import metrics as sk

import seuil
from benchmarks.harness import duration, race, table
from benchmarks.populations import scored

MILLIONS = 10_000_000
# With the usual stack, 1,000 Poisson resamples crash rapidstats.
os.environ.setdefault("RUST_MIN_STACK", str(256 << 20))


def area_peers(area, y, s, w=None):
    """Each peer gets the inputs in the types that suit it best, converted beforehand."""
    flags, floats = np.asarray(y, dtype=bool), np.asarray(s)
    floats = floats if floats.dtype.kind == "f" else floats.astype(np.float64)
    same_type = None if w is None else w.astype(floats.dtype)
    scikit = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}[area]
    peers = {
        "scors": lambda: getattr(scors, area)(flags, floats, weights=same_type),
        "rapidstats": lambda: getattr(rapidstats.metrics, area)(flags, floats, w),
        "scikit-learn": lambda: scikit(y, s, sample_weight=w),
    }
    if w is None:
        frame = pl.DataFrame({"y": flags.astype(np.uint32), "s": floats})
        query = polars_ds.query_roc_auc("y", "s")
        if area != "roc_auc":
            frame = frame.cast({"s": pl.Float64})  # this query refuses float32
            query = polars_ds.query_binary_metrics("y", "s").struct.field("avg_precision")
        peers["polars-ds"] = lambda: frame.select(query).item()
    return peers


def race_areas(title, y, s, w=None):
    for area in ("roc_auc", "average_precision"):
        race(
            f"{area}, {title}",
            lambda area=area: getattr(seuil.evaluate(y, s, sample_weight=w), area),
            area_peers(area, y, s, w),
            tolerance=1e-6,
            seconds=2 if len(y) == MILLIONS else 0.5,
            one_thread=True,
        )


def tied(rows, dtype):
    y, s = scored(rows, 0.02, dtype)
    return y, np.floor(s.argsort().argsort() * (100 / rows)).astype(dtype) / 100


def weighted(rows, dtype):
    return *scored(rows, 0.02, dtype), np.random.default_rng(1).lognormal(size=rows)


INPUTS = {
    "rare": ("2%", lambda rows, dtype: scored(rows, 0.02, dtype)),
    "common": ("40%", lambda rows, dtype: scored(rows, 0.4, dtype)),
    "tied": ("100 distinct", tied),
    "weighted": ("weighted", weighted),
}


def areas(sizes, dtype, inputs):
    for rows in sizes:
        for word in inputs:
            if word == "rare" or rows == MILLIONS:
                title, make = INPUTS[word]
                race_areas(f"{rows:,} rows, {dtype.__name__}, {title}", *make(rows, dtype))


def race_losses(y, s):
    flags = y.astype(bool)
    brier = {
        "rapidstats": lambda: rapidstats.metrics.brier_loss(flags, s),
        "scikit-learn": lambda: sk.brier_score_loss(y, s),
    }
    log_loss = {"scikit-learn": lambda: sk.log_loss(y, s)}
    for loss, peers in {"brier": brier, "log_loss": log_loss}.items():
        race(
            f"{loss}, {len(y):,} rows",
            lambda loss=loss: getattr(seuil.evaluate(y, s), loss),
            peers,
            tolerance=1e-6,
            one_thread=True,
        )


def losses(sizes):
    for rows in sizes:
        race_losses(*scored(rows, 0.05, seed=2))


FIRST_CALL = """
import sys, time, numpy as np
y, s = np.load(sys.argv[1]), np.load(sys.argv[2])
flags = y.astype(bool)
start = time.perf_counter()
{}
imported = time.perf_counter()
{}
print(imported - start, time.perf_counter() - imported)
"""


def first(sizes):
    """The first ROC AUC of a new process, which finds no memory to reuse."""
    programs = {
        "seuil": ("from seuil import evaluate", "evaluate(y, s).roc_auc"),
        "scors": ("import scors", "scors.roc_auc(flags, s)"),
        "rapidstats": ("import rapidstats", "rapidstats.metrics.roc_auc(flags, s)"),
    }
    runs = {name: [] for name in programs}
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "y.npy"), Path(folder, "s.npy")
        for path, column in zip(paths, scored(max(sizes), 0.02), strict=True):
            np.save(path, column)
        for name in [*programs] * 5:
            command = sys.executable, "-c", FIRST_CALL.format(*programs[name]), *paths
            runs[name].append([*map(float, subprocess.check_output(command).split())])
    medians = {name: [*map(median, zip(*own, strict=True))] for name, own in runs.items()}
    lines = [
        (name, duration(imports), duration(call), f"{call / medians['seuil'][1]:.1f}x")
        for name, (imports, call) in medians.items()
    ]
    table((f"New process, {max(sizes):,} rows", "Import", "First call", "Ratio"), lines)


def best_f1(y, s):
    precision, recall, _ = sk.precision_recall_curve(y, s)
    return np.max(2 * precision * recall / (precision + recall + 1e-300))


def curves(sizes, dtype):
    for rows in sizes:
        y, s = scored(rows, 0.02, dtype)
        title = f"{rows:,} rows, {dtype.__name__}"
        race(
            f"PR curve, {title}",
            lambda y=y, s=s: seuil.evaluate(y, s).pr_curve().precision,
            {"scikit-learn": lambda y=y, s=s: sk.precision_recall_curve(y, s)[0][-2::-1]},
        )
        race(
            f"best F1, {title}",
            lambda y=y, s=s: seuil.evaluate(y, s).choose().value,
            {"scikit-learn": lambda y=y, s=s: best_f1(y, s)},
        )


def bootstrap(_):
    for share in (0.02, 0.3):
        y, s = scored(100_000, share)
        flags = y.astype(bool)
        race(
            f"1,000 resamples of ROC AUC, 100,000 rows, {share:.0%}",
            lambda y=y, s=s: seuil.evaluate(y, s).interval("roc_auc", method="bootstrap").low,
            {
                f"rapidstats {way}": lambda way=way, flags=flags, s=s: rapidstats.Bootstrap(
                    1000, sampling_method=way, seed=0
                ).roc_auc(flags, s)[0]
                for way in ("poisson", "multinomial")
            },
            tolerance=2e-3,
        )


def intervals(sizes):
    y, s = scored(max(sizes), 0.02)

    def everything(goal):
        ev = seuil.evaluate(y, s)
        return ev.interval("roc_auc"), ev.interval("average_precision"), ev.choose(goal).expected

    for goal in ("f1", "precision=0.5", "recall=0.9", "fpr=0.01", "cost=1:5", "top=5%", "youden"):
        race(
            f"two intervals and {goal}, {len(y):,} rows",
            lambda goal=goal: everything(goal),
            {"scikit-learn's ROC AUC": lambda: sk.roc_auc_score(y, s)},
            tolerance=None,
        )


def shapes(sizes):
    """Inputs that nothing was tuned to."""
    for rows in sizes:
        y, s = scored(rows, 0.05, seed=1)
        order, words = s.argsort(), np.array(["no", "yes"])[y]
        cases = {
            "sorted": (y[order], s[order]),
            "reversed": (y[order[::-1]], s[order[::-1]]),
            "5 distinct": (y, np.floor(5 * s)),
            "integers": (y, (1000 * s).astype(np.int64)),
            "logits": (y, np.log(s / (1 - s))),
            "crowded near 1": (y, 1 - s**-0.1 * 1e-9),
            "0.01%": scored(rows, max(1e-4, 5 / rows), seed=1),
            "90%": scored(rows, 0.9, seed=1),
            "pandas": (pd.Series(y), pd.Series(s)),
            "Polars": (pl.Series(y), pl.Series(s)),
        }
        for name, (labels, scores) in cases.items():
            peers = area_peers("roc_auc", labels, scores)
            race(
                f"roc_auc, {rows:,} rows, {name}",
                lambda labels=labels, scores=scores: seuil.evaluate(labels, scores).roc_auc,
                {peer: peers[peer] for peer in ("scors", "rapidstats", "polars-ds")},
                tolerance=1e-6,
                seconds=0.3,
            )
        for name, text in {
            "NumPy": words,
            "pandas": pd.Series(words),
            "Polars": pl.Series(words),
        }.items():
            race(
                f"roc_auc, {rows:,} rows, {name} text labels",
                lambda text=text, s=s: seuil.evaluate(text, s).roc_auc,
                {"scors": lambda text=text, s=s: scors.roc_auc(np.asarray(text == "yes"), s)},
                seconds=0.3,
            )


def main(words):
    def picked(choices, name=lambda choice: choice.__name__):
        return [choice for choice in choices if name(choice) in words] or list(choices)

    sizes = (1000, 100_000, MILLIONS)[2 * ("large" in words) : 3 - ("small" in words)]
    for job in picked((areas, losses, first, curves, bootstrap, intervals, shapes)):
        if job not in (areas, curves):
            job(sizes)
            continue
        for dtype in picked((np.float64, np.float32)):
            areas(sizes, dtype, picked(INPUTS, str)) if job is areas else curves(sizes, dtype)
