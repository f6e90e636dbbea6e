"""Whole commands, start to end, beside the pandas and scikit-learn script that they replace.

Words: `small`, to leave out the 6M-row file.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import race
from benchmarks.populations import scored

SEUIL = str(Path(sys.executable).with_name("seuil"))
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


def run(*command):
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def race_evaluate(path, rows):
    y, s = scored(rows, 0.05)
    pl.DataFrame({"y": y, "s": s}).write_csv(path)
    command = (SEUIL, "evaluate", path, "--label", "y", "--score", "s")
    peers = {"script": lambda: json.loads(run(sys.executable, "-c", SCRIPT, path))["roc_auc"]}
    race(
        f"seuil evaluate --json, {rows:,} rows",
        lambda: json.loads(run(*command, "--json"))["models"]["s"]["roc_auc"]["estimate"],
        peers,
        seconds=3,
        memory=False,
    )
    race(
        f"seuil evaluate, {rows:,} rows", lambda: run(*command), peers, tolerance=None, memory=False
    )


def main(words):
    starts = {
        "import seuil": (sys.executable, "-c", "import seuil"),
        "from seuil import evaluate": (sys.executable, "-c", "from seuil import evaluate"),
        "seuil --help": (SEUIL, "--help"),
    }
    numpy = {"import numpy": lambda: run(sys.executable, "-c", "import numpy")}
    for title, command in starts.items():
        race(title, lambda command=command: run(*command), numpy, tolerance=None, memory=False)
    with tempfile.TemporaryDirectory() as folder:
        for rows in (3000,) if "small" in words else (3000, 6_000_000):
            race_evaluate(f"{folder}/scores.csv", rows)
