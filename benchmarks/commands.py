"""Whole commands, start to end, beside the pandas and scikit-learn script that they replace.

Words: `start`, `evaluate`, `learn`; and `small`, to leave out the large files.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import SEUIL, race
from benchmarks.populations import scored
from benchmarks.training import simulate

SCRIPT = """
import json, sys
import pandas as pd
from sklearn import metrics

table = pd.read_csv(sys.argv[1], usecols=["y", "s"])
precision, recall, thresholds = metrics.precision_recall_curve(table.y, table.s)
best = thresholds[(2 * precision * recall / (precision + recall + 1e-300))[:-1].argmax()]
print(json.dumps({
    "roc_auc": metrics.roc_auc_score(table.y, table.s),
    "average_precision": metrics.average_precision_score(table.y, table.s),
    "confusion": metrics.confusion_matrix(table.y, table.s >= best).tolist(),
}))
"""
TRAINING_SCRIPT = """
import sys, joblib, pandas as pd
from sklearn import ensemble, metrics, model_selection

X = pd.read_csv(sys.argv[1])
X, y = X.drop(columns="y"), X["y"]
X, X_test, y, y_test = model_selection.train_test_split(X, y, test_size=0.2, stratify=y)
boosting = ensemble.HistGradientBoostingClassifier()
model = model_selection.TunedThresholdClassifierCV(boosting, scoring="f1").fit(X, y)
print(metrics.classification_report(y_test, model.predict(X_test)))
joblib.dump(model, sys.argv[2])
"""
PREDICTION_SCRIPT = """
import sys, joblib, pandas as pd

model, table = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2])
table["score"] = model.predict_proba(table[model.feature_names_in_])[:, 1]
table["flagged"] = table["score"] >= model.best_threshold_
table.to_csv(sys.argv[3], index=False)
"""


def run(*command):
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def write_scores(path, rows):
    y, s = scored(rows, 0.05)
    pl.DataFrame({"y": y, "s": s}).write_csv(path)


def race_evaluate(path, rows):
    write_scores(path, rows)
    command = (SEUIL, "evaluate", path, "--label", "y", "--score", "s")
    peers = {"script": lambda: json.loads(run(sys.executable, "-c", SCRIPT, path))["roc_auc"]}
    race(
        f"seuil evaluate --json, {rows:,} rows",
        lambda: json.loads(run(*command, "--json"))["models"]["s"]["roc_auc"]["estimate"],
        peers,
        seconds=3,
        memory=False,
        one_thread=True,
    )
    title, summary = f"seuil evaluate, {rows:,} rows", partial(run, *command)
    race(title, summary, peers, tolerance=None, memory=False, one_thread=True)


def race_learning(folder, rows):
    X, y, _ = simulate(rows, np.random.default_rng(0), columns=20)
    path, ours, theirs, out = (
        f"{folder}/{name}" for name in ("a.csv", "a.seuil", "a.pkl", "b.csv")
    )
    pl.DataFrame(X.round(4)).with_columns(y=y).write_csv(path)
    jobs = {
        "train": ((path, "--label", "y", "--model", ours), (TRAINING_SCRIPT, path, theirs)),
        "predict": ((ours, path, "--output", out), (PREDICTION_SCRIPT, theirs, path, out)),
    }
    for name, (arguments, script) in jobs.items():
        peers = {"script": partial(run, sys.executable, "-c", *script)}
        command = partial(run, SEUIL, name, *arguments)
        race(f"seuil {name}, {rows:,} rows", command, peers, tolerance=None, memory=False)


def race_starts():
    starts = {
        "import seuil": (sys.executable, "-c", "import seuil"),
        "from seuil import evaluate": (sys.executable, "-c", "from seuil import evaluate"),
        "seuil --help": (SEUIL, "--help"),
    }
    numpy = {"import numpy": partial(run, sys.executable, "-c", "import numpy")}
    for title, command in starts.items():
        race(title, partial(run, *command), numpy, tolerance=None, memory=False)


def main(words):
    wanted = set(words) - {"small"} or {"start", "evaluate", "learn"}
    sizes = slice(1 if "small" in words else None)
    if "start" in wanted:
        race_starts()
    with tempfile.TemporaryDirectory() as folder:
        for rows in (3000, 6_000_000)[sizes] if "evaluate" in wanted else ():
            race_evaluate(f"{folder}/scores.csv", rows)
        for rows in (1000, 100_000, 1_000_000)[sizes] if "learn" in wanted else ():
            race_learning(folder, rows)
