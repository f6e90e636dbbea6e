"""Users' own estimators and balancing: speed, true probabilities and floors, on simulated rows.

python -m benchmarks estimators [comparison] [neighbours] [balancing] [floors]
"""

import warnings
from functools import partial

import numpy as np
from imblearn import combine, over_sampling, under_sampling
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import seuil
from benchmarks.harness import race, table
from benchmarks.metrics import best_f1
from benchmarks.training import simulate
from seuil.learning.balancing.methods import METHODS, Balancing
from seuil.learning.balancing.space import Space

TIME_ONLY = {"tolerance": None, "memory": False, "seconds": 0.5}


def comparison():
    """`compare_balancing` with its paired tests, against pipelines that test nothing."""
    samplers = {
        "none": None,
        "under": under_sampling.RandomUnderSampler(),
        "smote": over_sampling.SMOTE(),
        "tomek": under_sampling.TomekLinks(),
        "enn": under_sampling.EditedNearestNeighbours(),
    }

    def ours(X, y, estimator, methods):
        return seuil.compare_balancing(X, y, estimator, methods=methods).verdict

    def by_hand(X, y, estimator, methods):
        pipelines = (make_pipeline(samplers[name], estimator) for name in ("none", *methods))
        held = (cross_val_predict(p, X, y, method="predict_proba")[:, 1] for p in pipelines)
        return [(best_f1(y, scores), average_precision_score(y, scores)) for scores in held]

    linear, trees = LogisticRegression(), LGBMClassifier(verbose=-1)
    for rows, estimator, methods in (
        (1000, linear, ["under", "smote"]),
        (1000, trees, ["under", "smote"]),
        (20_000, linear, ["under", "smote"]),
        (20_000, linear, ["under", "smote", "tomek", "enn"]),
        (100_000, linear, ["under", "smote"]),
        (100_000, trees, ["under", "smote"]),
    ):
        job = (*simulate(rows, np.random.default_rng(0), columns=20)[:2], estimator, methods)
        title = f"{rows:,} rows, {type(estimator).__name__}, {'/'.join(methods)}"
        race(title, partial(ours, *job), {"imbalanced-learn": partial(by_hand, *job)}, **TIME_ONLY)


def balancing():
    """No method finds a signal in noise, or leaves the probabilities inflated."""
    rng = np.random.default_rng(0)
    noise, signal = simulate(4000, rng, strength=0, base=-3), simulate(4000, rng)
    new = simulate(10_000, rng)
    rows = []
    for name in METHODS:
        row = [name]
        for estimator in (None, RandomForestClassifier(20, min_samples_leaf=2)):
            model = seuil.ThresholdClassifier(estimator, balance=name)
            row.append(model.fit(*noise[:2]).held_out_.roc_auc)
            mean = model.fit(*signal[:2]).score_samples(new[0]).mean()
            row.append(mean / signal[1].mean())
        rows.append(row)
    titles = ("ROC AUC on noise", "mean probability / prevalence")
    table(
        ["Method", *(f"{who}: {title}" for who in ("Default", "Forest") for title in titles)], rows
    )


def floors(runs=100):
    """How often the kept model breaks its floor, against the true probabilities of new rows."""
    forest = RandomForestClassifier(20, min_samples_leaf=3)
    goals = (seuil.MinPrecision(0.5), seuil.MinRecall(0.8))
    new, _, chance = simulate(20_000, np.random.default_rng(0), base=-3)
    rows = []
    for name, estimator in (("default", None), ("forest", forest)):
        outcomes = {goal: [] for goal in goals}
        for run in range(1, runs + 1):
            X, y, _ = simulate(2000, np.random.default_rng(run), base=-3)
            # Every promised floor gets the same split and model, so one fit serves both.
            model = seuil.ThresholdClassifier(estimator, goals[0]).fit(X, y)
            scores = model.score_samples(new)
            for goal in goals:
                if (choice := model.held_out_.choose(goal)).met:
                    found = chance[scores >= choice.threshold]
                    truth = {"precision": found.mean(), "recall": found.sum() / chance.sum()}
                    outcomes[goal].append((truth[goal.metric] < goal.bound, *truth.values()))
        for goal, met in outcomes.items():
            broken, *means = np.mean(met, axis=0)
            rows.append((name, goal, len(met) / runs, broken * len(met) / runs, *means))
    table(["Model", "Floor", "Met", "Broken", "Precision", "Recall"], rows)


def neighbours():
    """One balancing of 100,000 rows, 2% of them positive."""
    peers = {
        "tomek": under_sampling.TomekLinks(),
        "enn": under_sampling.EditedNearestNeighbours(),
        "nearmiss": under_sampling.NearMiss(),
        "smote": over_sampling.SMOTE(),
        "borderline": over_sampling.BorderlineSMOTE(),
        "adasyn": over_sampling.ADASYN(),
        "smote-enn": combine.SMOTEENN(),
        "smote-tomek": combine.SMOTETomek(),
    }

    def ours(name, X, y):
        return Balancing.of(name).draw(y, lambda: Space.of(X), np.random.default_rng(0)).matrix()

    for columns in (4, 30):
        X, y, _ = simulate(100_000, np.random.default_rng(0), columns=columns, base=-5.7)
        for name, peer in peers.items():
            theirs = {"imbalanced-learn": partial(peer.fit_resample, X, y)}
            race(f"{name}, {columns} columns", partial(ours, name, X, y), theirs, **TIME_ONLY)


def main(words):
    warnings.simplefilter("ignore")
    for part in (comparison, neighbours, balancing, floors):
        if not words or part.__name__ in words:
            print(f"\n{part.__name__}: {part.__doc__}", flush=True)
            part()
