"""Simulated days whose rows are alike, and the slice search on samples that were drawn by score.

`python -m benchmarks promises days` and `promises slices` print the tables.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from scipy import special

import seuil
from benchmarks.designs import METRICS, pool
from benchmarks.harness import table
from benchmarks.populations import population

THRESHOLD_RECALL = 0.7


def draw_days(world, rng, days, correlation, positives=500):
    """Labels, the scores of two equally good models, and days.

    The rows of a day share part of their risk, and part of their rank under each model.
    """
    share = world.positives.sum()
    rows, sizes = round(positives / share), rng.lognormal(0, 0.3, days)
    day = rng.choice(days, rows, p=sizes / sizes.sum())
    risk, *ranks = (
        special.ndtr(
            link**0.5 * rng.normal(size=days)[day] + (1 - link) ** 0.5 * rng.normal(size=rows)
        )
        for link in (correlation / 3, correlation, correlation)
    )
    return risk < share, *(world.scores_at(risk < share, rank) for rank in ranks), day


def on_days(days, correlation, count, grouped=True, seed=0):
    """Coverage, floors, slices and paired tests. `grouped` is what a time column turns on."""
    rng, world = np.random.default_rng(seed), population("bell", 0.1)
    threshold = world.threshold_at_recall(THRESHOLD_RECALL)
    truth = {m: world.figures[m] if m in world.figures else world.at(m, threshold) for m in METRICS}
    floor = seuil.MinPrecision(world.at("precision", world.threshold_at_recall(0.6)) + 0.002)
    found = defaultdict(list)
    for _ in range(count):
        y, s, other, day = draw_days(world, rng, days, correlation)
        groups = day if grouped else None
        both = seuil.compare(y, {"one": s, "other": other}, groups=groups)
        ev = both.models["one"]
        for metric in METRICS:
            one = ev.interval(metric, threshold=None if metric in world.figures else threshold)
            found[metric].append(one.low <= truth[metric] <= one.high)
        choice = ev.choose(floor)
        at = partial(world.at, threshold=choice.threshold)
        found["floor broken"].append(bool(choice) and not floor.holds(at("precision")))
        found["recall kept"].append(at("recall") / world.best_recall(floor.bound) if choice else 0)
        found["false difference"].append(both.differences()[0].better is not None)
        # None of these features tells anything about the errors of a new day.
        features = {
            "weather": rng.normal(size=days)[day],
            "promotion": rng.integers(2, size=days)[day] == 1,
            "amount": rng.normal(size=len(y)),
        }
        explain = partial(seuil.explain_errors, y, s, threshold=threshold, groups=groups)
        found["false slice"].append(bool(explain(features=features).findings))
        # This one marks positives that are missed twice as often as the others.
        features["new"] = rng.random(len(y)) < np.where(y & (s < threshold), 0.35, 0.135)
        found["planted slice"].append(
            any("new" in weak.features for weak in explain(features=features).findings)
        )
    return {name: float(np.mean(values)) for name, values in found.items()}


def _audit(world, rng, s, rate):
    return np.where(s >= world.threshold_at_recall(THRESHOLD_RECALL), 1, rate)


def _audit_above(world, rng, s):
    return np.where(s >= world.threshold_at_recall(0.4), 1, 0.03)


def _strata(world, rng, s):
    flagged = np.cumsum(world.positives + world.negatives)
    cuts = world.scores[flagged.searchsorted([0.01, 0.03, 0.1, 0.3])]
    return np.array([1, 0.5, 0.15, 0.05, 0.015])[np.searchsorted(-cuts, -s)]


def _other_model(world, rng, s):
    other = special.logit(s.clip(1e-12, 1 - 1e-12)) + rng.normal(0, 1, len(s))
    return np.where(other >= np.quantile(other, 0.98), 1, 0.04)


#: For each way of sampling, the chance that each row is labelled.
SAMPLES = {
    "audit of 1%": partial(_audit, rate=0.01),
    "audit of 10%": partial(_audit, rate=0.1),
    "audit under a higher threshold": _audit_above,
    "5 strata": _strata,
    "audit by another model": _other_model,
}


def on_sample(design, count, argument="sampling_rate", planted=False, seed=0):
    """How often a slice is reported, and how often the rates' intervals hold the truth.

    If `planted`, a fifth of the rows have three times the others' false-positive rate.
    """
    rng, world = np.random.default_rng(seed), population("bell", 0.02)
    threshold = world.threshold_at_recall(THRESHOLD_RECALL)
    truth = {
        "miss_rate": 1 - world.at("recall", threshold),
        "false_alarm_rate": world.at("fpr", threshold),
    }
    found = defaultdict(list)
    for _ in range(count):
        y, s = pool(world, rng, 30_000)
        rates = SAMPLES[design](world, rng, s)
        kept = rng.random(len(y)) < rates
        y, s, rates = y[kept], s[kept], rates[kept]
        chance = np.where(planted & ~y & (s >= threshold), 3 / 7, 0.2)
        features = {
            "new": rng.random(len(y)) < chance,
            "channel": rng.choice(["web", "shop", "phone", "app"], len(y)),
            "amount": rng.normal(size=len(y)),
        }
        weights = {argument: rates if argument == "sampling_rate" else 1 / rates}
        errors = seuil.explain_errors(y, s, features, threshold, **weights)
        found["slice"].append(any(not planted or "new" in f.features for f in errors.findings))
        levels = [level for profile in errors.profiles for level in profile.levels]
        for name, value in truth.items():
            rates = [rate for level in levels if (rate := getattr(level, name)).rows]
            found[name] += [rate.low <= value <= rate.high for rate in rates]
    return {name: float(np.mean(values)) for name, values in found.items()}


def days_table(count):
    print(f"\nCoverage of 95% intervals, floors and slices on days, {count} samples a setting")
    rows = []
    for correlation in (0.25, 0):
        for days, grouped in ((30, False), (10, True), (30, True), (180, True)):
            found = on_days(days, correlation, count, grouped)
            rows.append((str(correlation), str(days), "yes" if grouped else "no", *found.values()))
    table(("correlation", "days", "days as groups", *found), rows)


def slices_table(count):
    print(f"\nSlices, and coverage of their rates, on {count} samples a design")
    rows = [
        (
            f"{design}, {argument}",
            *on_sample(design, count, argument).values(),
            on_sample(design, count // 4, argument, planted=True)["slice"],
        )
        for design in SAMPLES
        for argument in ("sampling_rate", "sample_weight")
    ]
    table(("design", "false slice", "miss rate", "false-positive rate", "planted slice"), rows)
