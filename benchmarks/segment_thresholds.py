"""What a threshold for each segment costs, against one threshold for all rows, on real tables.

A LightGBM model gives out-of-fold scores. Thresholds are chosen on a random half of the rows and
measured on the other half. The tables are in the folder that SEUIL_TEST_DATA names.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import seuil
from benchmarks.harness import table

#: Each table, and the column whose quintiles make the five segments.
TABLES = {"credit_card_default": "LIMIT_BAL", "bank_marketing": "age"}
GOALS = ("precision=0.7", "recall=0.8")
SPLITS = 100


def scored(name):
    """The labels, the scores and the segments."""
    frame = pd.read_csv(Path(os.environ["SEUIL_TEST_DATA"]) / "tabular" / f"{name}.csv.gz")
    y, X = frame["target"].to_numpy() == 1, frame.drop(columns="target")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = LGBMClassifier(learning_rate=0.05, n_jobs=1, verbose=-1)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    score = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    column = frame[TABLES[name]].to_numpy()
    return y, score, np.digitize(column, np.quantile(column, [0.2, 0.4, 0.6, 0.8]), right=True)


def measure(y, score, segment, goal):
    """Test precision, test recall and the number of segments that miss the goal, on average."""
    rng, found = np.random.default_rng(0), []
    for _ in range(SPLITS):
        tuning, flagged, unmet = rng.random(len(y)) < 0.5, np.zeros(len(y), dtype=bool), 0
        for rows in (segment == each for each in np.unique(segment)):
            if choice := seuil.evaluate(y[rows & tuning], score[rows & tuning]).choose(goal):
                flagged[rows] = choice.flag(score[rows])
            unmet += not choice
        found.append([*((part & ~tuning).sum() for part in (flagged & y, flagged, y)), unmet])
    hits, alerts, positives, unmet = np.mean(found, axis=0)
    return hits / alerts, hits / positives, unmet


def main(words):
    rows = []
    for name in [name for name in TABLES if name in words] or TABLES:
        y, score, segment = scored(name)
        for goal in GOALS:
            rows.append((name, goal, 1, *measure(y, score, np.zeros(len(y)), goal)))
            rows.append((name, goal, 5, *measure(y, score, segment, goal)))
    table(("table", "goal", "thresholds", "precision", "recall", "unmet"), rows)
