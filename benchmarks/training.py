"""Training: the default model beside scikit-learn's, false stops, speed and memory.

python -m benchmarks training [PART...]

`main` lists the parts. `tables`, `stops` and `predict` read the folder `tabular` under
SEUIL_TEST_DATA. The others simulate their data.
"""

import os
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
from imblearn import over_sampling
from imblearn.pipeline import make_pipeline
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedShuffleSplit, TunedThresholdClassifierCV

import seuil
from benchmarks.harness import race, table
from seuil.learning.balancing.methods import Balancing
from seuil.learning.column_check import ColumnCheck
from seuil.learning.encoding import Encoding
from seuil.learning.ensemble.default import DefaultLearner
from seuil.learning.examples import check_examples
from seuil.learning.splits import folds
from seuil.tables.options import MAX_COLUMNS

FIGURES = ("F1", "Average precision", "Brier", "Fit, s")


def contenders():
    """Each model, and whether it needs its categories as 0/1 columns."""
    boosting = HistGradientBoostingClassifier(random_state=0)
    forest = RandomForestClassifier(random_state=0)
    smote = over_sampling.SMOTE(random_state=0)
    return {
        "seuil": (seuil.ThresholdClassifier(), False),
        "tuned boosting": (TunedThresholdClassifierCV(boosting, scoring="f1"), False),
        "forest": (forest, True),
        "SMOTE, forest": (make_pipeline(SimpleImputer(strategy="median"), smote, forest), True),
    }


def held_out_figures(model, X, y, repeats):
    """The means of `FIGURES` over stratified splits that hold a quarter out."""
    figures = []
    for train, test in StratifiedShuffleSplit(repeats, test_size=0.25, random_state=0).split(y, y):
        rows, start = X.iloc[train], time.perf_counter()
        model.fit(rows, y[train])
        spent = time.perf_counter() - start
        ev = seuil.evaluate(y[test], model.predict_proba(X.iloc[test]))
        f1 = f1_score(y[test], model.predict(X.iloc[test]))
        figures.append((f1, ev.average_precision, ev.brier, spent))
    return np.mean(figures, axis=0)


def read(path):
    """A real table, with its text as categories. The peers refuse an empty column."""
    X = pd.read_csv(path).dropna(axis=1, how="all")
    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    return X.drop(columns="target").astype(dict.fromkeys(text, "category")), X["target"].to_numpy()


def real_tables():
    if "SEUIL_TEST_DATA" not in os.environ:
        raise SystemExit("Set SEUIL_TEST_DATA to the folder that holds `tabular`.")
    return sorted(Path(os.environ["SEUIL_TEST_DATA"], "tabular").glob("*.csv.gz"))


def tables():
    """The defaults were settled on the first, third, fifth... table, in alphabetical order."""
    paths, found = real_tables(), []
    for path in paths:
        X, y = read(path)
        flat, repeats = pd.get_dummies(X, dtype=float), 2 if len(y) > 20_000 else 6
        models = contenders().values()
        found.append([held_out_figures(m, flat if wide else X, y, repeats) for m, wide in models])
    show_tables([path.name.split(".")[0] for path in paths], np.array(found))


def show_tables(names, found):
    """`found` has an axis of tables, one of contenders and one of figures."""
    header = ["Table", *(f"{f}, {who}" for f in ("F1", "AP", "s") for who in ("seuil", "boosting"))]
    pairs = found[:, :2, [0, 1, 3]].transpose(0, 2, 1).reshape(len(names), -1)
    table(header, [(name, *row) for name, row in zip(names, pairs.tolist(), strict=True)])
    for title, part in (("Tuned on", found[::2]), ("Unseen", found[1::2]), ("All", found)):
        ours, *peers = means = part.mean(axis=0)
        best = [*np.max(peers, axis=0)[:2], np.min(peers, axis=0)[2], peers[0][3]]
        rows = [(name, *row) for name, row in zip(contenders(), means.tolist(), strict=True)]
        print()
        table([title, *FIGURES], [*rows, ("Ratio to the best; time, to boosting", *ours / best)])


def held_out_parts(path):
    """For a random quarter of a table, then for its last: an encoding of the rest, and the rows."""
    X = pl.read_csv(path, infer_schema_length=None).drop("target")
    for order, rows in (("random", X.sample(fraction=1, shuffle=True, seed=0)), ("last", X)):
        cut = len(rows) * 3 // 4
        yield order, Encoding.learn(rows[:cut]), rows[cut:]


def stopped(encoding, X):
    check = ColumnCheck(encoding)
    check.add(encoding.encode(X), X)
    return check.mismatches()


def false_stops(path, files=25):
    """The share of files that are stopped, for each way to hold rows out and each size of file."""
    rng, shares = np.random.default_rng(0), {}
    for order, encoding, X in held_out_parts(path):
        for size in (5, 20, 100, 1000, "all"):
            rows = len(X) if size == "all" else min(size, len(X))
            starts = set(rng.integers(len(X) - rows + 1, size=files).tolist())
            shares[order, size] = np.mean(
                [bool(stopped(encoding, X.slice(s, rows))) for s in starts]
            )
    return shares


def stops():
    """How often `predict` stops on sound rows, and on 100 rows with one column times 100."""
    rows = []
    for path in real_tables():
        shares, (_, encoding, X) = false_stops(path), next(held_out_parts(path))
        names = [c.name for c in encoding.columns if c.kind == "number"]
        amounts = [name for name in names if X[name].n_unique() > 20]
        caught = [bool(stopped(encoding, X[:100].with_columns(pl.col(n) * 100))) for n in amounts]
        rows.append((path.name.split(".")[0], *shares.values(), f"{sum(caught)} of {len(caught)}"))
    rates = np.array([row[1:-1] for row in rows])
    header = ["Table", *(f"{order}, {size}" for order, size in shares), "Caught"]
    table(header, [*rows, ("Mean", *rates.mean(axis=0), "")])
    print(f"False stops: {rates.mean():.2%}")


def rules():
    """Classes that are exact rules over several categorical columns, beside idle ones."""
    rng = np.random.default_rng(0)
    lookup = rng.random((5, 5, 5)) < 0.1
    cases = {
        "a + b + c is a multiple of 6": (4000, 6, 6, lambda a: a[:, :3].sum(1) % 6 == 0),
        "the same, of 10": (20_000, 5, 10, lambda a: a[:, :3].sum(1) % 10 == 0),
        "a = b": (2000, 6, 8, lambda a: a[:, 0] == a[:, 1]),
        "parity of five": (3000, 8, 2, lambda a: a[:, :5].sum(1) % 2 == 0),
        "exactly two zeros": (1000, 6, 3, lambda a: (a == 0).sum(1) == 2),
        "a list of triples": (5000, 6, 5, lambda a: lookup[*a[:, :3].T]),
        "27 rows, repeated": (3000, 3, 3, lambda a: (a.sum(1) % 3 == 0) & (a[:, 0] > 0)),
    }
    rows = []
    for name, (count, width, levels, rule) in cases.items():
        codes = rng.integers(levels, size=(count, width))
        X, y = pd.DataFrame(codes).add_prefix("c").astype(str).astype("category"), rule(codes)
        models = list(contenders().values())[:2]
        rows.append((name, *(held_out_figures(model, X, y, 1)[1] for model, _ in models)))
    table(["Rule", "AP, seuil", "AP, tuned boosting"], rows)


def simulate(rows, rng, columns=6, strength=1.0, base=-4.0):
    """Features, labels, and each row's true probability."""
    X = rng.normal(size=(rows, columns))
    chance = expit(base + strength * (1.5 * X[:, 0] + X[:, 1] + X[:, 2] * X[:, 3]))
    return X, rng.random(rows) < chance, chance


def refit(runs=3):
    """At 250,000 rows: the kept model, trained on four folds of five, and a refit on all five."""
    rows = []
    for name, columns, base in (("2% of positives", 12, -5.7), ("12% of positives", 6, -3.0)):
        found = []
        for run in range(runs):
            rng = np.random.default_rng(run)
            (X, y, _), (new, truth, _) = (simulate(250_000, rng, columns, base=base) for _ in "ab")
            examples = check_examples(X, y)
            splits = folds(examples, 5, rng)
            for some in (splits, splits[-1:]):  # one split leaves rows unscored, and so refits
                start = time.process_time()
                model = DefaultLearner().cross_fit(examples, some, Balancing(), rng).model
                spent = time.process_time() - start
                found += [seuil.evaluate(truth, model.scores(new)).average_precision, spent]
        rows.append((name, *(f"{mean:.4f}" for mean in np.reshape(found, (runs, 4)).mean(axis=0))))
    table(["Simulated table", "AP, kept", "CPU s, kept", "AP, refit", "CPU s, refit"], rows)


def predict():
    """`predict` and `load` beside scikit-learn's tuned boosting."""
    rng = np.random.default_rng(0)
    cases = {f"{rows:,} simulated rows": simulate(rows, rng, 20)[:2] for rows in (1000, 100_000)}
    cases |= {p.name: read(p) for p in real_tables() if p.name.startswith(("adult", "satimage"))}
    with tempfile.TemporaryDirectory() as folder:
        for name, (X, y) in cases.items():
            for job, ours, theirs in _predictions(X, y, Path(folder)):
                race(f"{job}, {name}", ours, {"boosting": theirs}, tolerance=None, memory=False)


def _predictions(X, y, folder):
    ours, theirs = (model.fit(X, y) for model, _ in list(contenders().values())[:2])
    saved, pickled, one, many = folder / "a.seuil", folder / "a.pkl", X[:1], X[:1000]
    ours.save(saved)
    joblib.dump(theirs, pickled)
    yield "predict 1 row", lambda: ours.predict(one), lambda: theirs.predict(one)
    yield "predict 1,000 rows", lambda: ours.predict(many), lambda: theirs.predict(many)
    yield "load", lambda: seuil.load(saved), lambda: joblib.load(pickled)
    yield (
        "load, then 1 row",
        lambda: seuil.load(saved).predict(one),
        lambda: joblib.load(pickled).predict(one),
    )


def _train_large(rows, columns, balance):
    X, y, _ = simulate(rows, np.random.default_rng(0), columns, base=-5.7 if rows > 500 else -2)
    start = time.perf_counter()
    seuil.ThresholdClassifier(balance=balance).fit(X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{rows:,}", f"{columns:,}", balance, time.perf_counter() - start, peak


def memory():
    """Long and wide tables. The peak is that of a whole process, the float64 input included."""
    cases = [
        (10**6, 30, "none"),
        (10**6, 30, "smote"),
        (500, 5000, "none"),
        (500, MAX_COLUMNS, "none"),
    ]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [pool.submit(_train_large, *case).result() for case in cases]
    table(["Rows", "Columns", "Balance", "Fit, s", "Peak, GB"], rows)


def main(words):
    warnings.simplefilter("ignore")
    for part in (tables, stops, rules, refit, predict, memory):
        if not words or part.__name__ in words:
            print(f"\n{part.__name__}: {part.__doc__}", flush=True)
            part()
