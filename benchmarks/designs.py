"""Simulated ways of labelling and weighting a sample, and how seuil's guarantees hold on each.

`python -m benchmarks promises designs` prints the table, and `promises hidden` the same for real
scores whose labels are hidden.
"""

import os
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special

import seuil
from benchmarks.harness import table
from benchmarks.populations import Population, population

METRICS = ("precision", "recall", "fpr", "roc_auc", "average_precision")


def pool(world, rng, rows):
    """Labels and scores of rows drawn from the population, highest score first."""
    chances = np.column_stack([world.positives, world.negatives]).ravel()
    cells = np.repeat(np.arange(len(chances)), rng.multinomial(rows, chances / chances.sum()))
    return cells % 2 == 0, world.scores[cells // 2]


def stratified(rng, y, s, stratum, sizes, argument="sampling_rate"):
    """Label a fixed number of rows in each stratum, or all of them if there are fewer."""
    kept, rates = [], []
    for number, size in enumerate(sizes):
        members = np.flatnonzero(stratum == number)
        kept.append(rng.choice(members, min(size, len(members)), replace=False))
        rates.append(np.full(len(kept[-1]), len(kept[-1]) / max(len(members), 1)))
    kept, rates = np.concatenate(kept), np.concatenate(rates)
    return seuil.evaluate(
        y[kept], s[kept], **{argument: rates if "rate" in argument else 1 / rates}
    )


def audit(world, rng, audited=500, argument="sampling_rate"):
    """Every alert is labelled, and a fixed number of the other rows."""
    y, s = pool(world, rng, round(400 / world.positives.sum()))
    unflagged = s < world.threshold_at_recall(0.7)
    return stratified(rng, y, s, unflagged, (len(y), audited), argument)


def coin_flips(world, rng, rate=0.02):
    """Every alert is labelled, and each other row with the same small chance."""
    y, s = pool(world, rng, round(400 / world.positives.sum()))
    rates = np.where(s >= world.threshold_at_recall(0.7), 1, rate)
    kept = rng.random(len(y)) < rates
    return seuil.evaluate(y[kept], s[kept], sampling_rate=rates[kept])


def other_model(world, rng):
    """The same as `audit`, with the alerts of another model whose scores correlate with these."""
    y, s = pool(world, rng, round(400 / world.positives.sum()))
    other = special.logit(s.clip(1e-12, 1 - 1e-12)) + rng.normal(0, 1, len(s))
    return stratified(rng, y, s, other < np.sort(other)[-500], (len(y), 2000))


def strata(world, rng, count, labels):
    """Strata whose sizes grow geometrically down the ranking, with as many labels in each."""
    y, s = pool(world, rng, round(2000 / world.positives.sum()))
    flagged = np.cumsum(world.positives + world.negatives)
    shares = np.geomspace(world.positives.sum() / 2, 1, count)[:-1]
    cuts = world.scores[flagged.searchsorted(shares)]
    return stratified(rng, y, s, np.searchsorted(-cuts, -s), [labels // count] * count)


def by_class(world, rng, positives, negatives):
    y = np.arange(positives + negatives) < positives
    return y, world.scores_at(y, rng.random(len(y)))


def down_sampled(world, rng):
    """Every positive is kept, and one negative in 20."""
    y, s = pool(world, rng, round(400 / world.positives.sum()))
    kept = y | (rng.random(len(y)) < 0.05)
    return seuil.evaluate(y[kept], s[kept], sample_weight=np.where(y, 1, 20)[kept])


def case_control(world, rng):
    ev = seuil.evaluate(*by_class(world, rng, 400, 2000))
    return ev.with_prevalence(world.positives.sum())


def amounts(world, rng, law, link=0.0):
    """Each row has an amount. A lognormal one has a correlation of `link` with a high score."""
    y = rng.random(round(500 / world.positives.sum())) < world.positives.sum()
    place = rng.normal(size=len(y))
    if law == "pareto":
        weights = 1 + rng.pareto(2.0, len(y))
    else:
        weights = np.exp(1.5 * (-link * place + (1 - link**2) ** 0.5 * rng.normal(size=len(y))))
    # Weighting moves a normal law by that much, so the weighted ranks are uniform.
    s = world.scores_at(y, special.ndtr(place + 1.5 * link))
    return seuil.evaluate(y, s, sample_weight=weights)


def audit_with_amounts(world, rng, apart):
    """An audit of rows that have amounts, given apart or as their product."""
    y, s = pool(world, rng, round(1000 / world.positives.sum()))
    rates = np.where(s >= world.threshold_at_recall(0.7), 1, 0.02)
    kept = rng.random(len(y)) < rates
    y, s, rates, weights = y[kept], s[kept], rates[kept], rng.lognormal(0, 1, kept.sum())
    if apart:
        return seuil.evaluate(y, s, sample_weight=weights, sampling_rate=rates)
    return seuil.evaluate(y, s, sample_weight=weights / rates)


#: Each design, with the share of positives of its population.
DESIGNS = {
    "audit of 500 rows": (audit, 0.01),
    "the same, as weights": (partial(audit, argument="sample_weight"), 0.01),
    "audit of 20,000 rows": (partial(audit, audited=20_000), 0.01),
    "audit by coin flips": (coin_flips, 0.01),
    "audit by another model": (other_model, 0.02),
    "3 strata, 3,000 labels": (partial(strata, count=3, labels=3000), 0.1),
    "5 strata, 1,000 labels": (partial(strata, count=5, labels=1000), 0.02),
    "7 strata, 7,000 labels": (partial(strata, count=7, labels=7000), 0.05),
    "down-sampled negatives": (down_sampled, 0.01),
    "case-control": (case_control, 0.02),
    "lognormal amounts": (partial(amounts, law="lognormal"), 0.1),
    "amounts that rise with the score": (partial(amounts, law="lognormal", link=0.5), 0.1),
    "amounts that fall with the score": (partial(amounts, law="lognormal", link=-0.5), 0.1),
    "Pareto amounts": (partial(amounts, law="pareto"), 0.1),
    "audit and amounts": (partial(audit_with_amounts, apart=True), 0.02),
    "the same, as one weight": (partial(audit_with_amounts, apart=False), 0.02),
}


@dataclass
class Outcome:
    """By floor, the share of samples that prove it and that break it; by metric, the coverage of
    its 95% interval and its median width over the spread of 95% of the estimates."""

    proved: dict
    broken: dict
    coverage: dict
    width: dict


def measure(world, draw, count, seed=0):
    """The outcome of `count` samples that `draw(world, rng)` evaluates."""
    rng, threshold = np.random.default_rng(seed), world.threshold_at_recall(0.7)
    # A little above what a threshold gives, where a floor is most easily broken.
    precision = world.at("precision", world.threshold_at_recall(0.6)) + 0.002
    floors = seuil.MinPrecision(min(precision, 0.99)), seuil.MinRecall(0.75)
    truth = {m: world.figures[m] if m in world.figures else world.at(m, threshold) for m in METRICS}
    proved, broken, found = defaultdict(list), defaultdict(list), defaultdict(list)
    for _ in range(count):
        ev = draw(world, rng)
        for floor in floors:
            choice = ev.choose(floor)
            proved[floor.metric].append(choice.met)
            kept = not choice or floor.holds(world.at(floor.metric, choice.threshold))
            broken[floor.metric].append(not kept)
        for metric in METRICS:
            one = ev.interval(metric, threshold=None if metric in world.figures else threshold)
            found[metric].append((one.estimate, one.low, one.high))
    coverage, width = {}, {}
    for metric, intervals in found.items():
        estimate, low, high = np.transpose(intervals)
        coverage[metric] = float(np.mean((low <= truth[metric]) & (truth[metric] <= high)))
        width[metric] = float(np.median(high - low) / np.ptp(np.quantile(estimate, [0.025, 0.975])))
    rates = ({name: float(np.mean(v)) for name, v in one.items()} for one in (proved, broken))
    return Outcome(*rates, coverage, width)


def simulate(design, count, shape="bell"):
    draw, share = DESIGNS[design]
    return measure(population(shape, share), draw, count)


def cost_coverage(count, law="lognormal"):
    """How often the forecast's range holds the true mean cost, where a miss costs its amount."""
    rng, world, held = np.random.default_rng(0), population("bell", 0.05), []
    mean = np.exp(4 + 1.5**2 / 2) if law == "lognormal" else 100.0
    for _ in range(count):
        y, s = pool(world, rng, 2000)
        amount = (
            rng.lognormal(4, 1.5, 2000) if law == "lognormal" else 50 + 50 * rng.pareto(2, 2000)
        )
        choice = seuil.evaluate(y, s).choose(seuil.MinCost(fp=10, fn=amount))
        missed, false = 1 - world.at("recall", choice.threshold), world.at("fpr", choice.threshold)
        found = choice.interval("value")
        held.append(found.low <= 10 * 0.95 * false + mean * 0.05 * missed <= found.high)
    return float(np.mean(held))


def real_population(name):
    """The out-of-fold scores of a boosted model on a real table, taken as the population."""
    import polars as pl
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    rows = pl.read_csv(
        Path(os.environ["SEUIL_TEST_DATA"], "tabular", f"{name}.csv.gz"), infer_schema_length=None
    )
    y = (rows["target"] == 1).to_numpy()
    X = rows.drop("target").with_columns(pl.col(pl.String).rank("dense")).to_numpy().astype(float)
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    model = HistGradientBoostingClassifier(random_state=0)
    s = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    scores, place = np.unique(-s, return_inverse=True)
    return Population(-scores, *(np.bincount(place, class_) / len(y) for class_ in (y, ~y)))


def show(title, outcomes):
    print(f"\n{title}")
    floors = [
        f"{metric} {what}" for metric in ("precision", "recall") for what in ("proved", "broken")
    ]
    rows = [
        (
            name,
            *(side[metric] for metric in found.proved for side in (found.proved, found.broken)),
            *(f"{found.coverage[metric]:.1%} ({found.width[metric]:.2f})" for metric in METRICS),
        )
        for name, found in outcomes
    ]
    table(("design", *floors, *METRICS), rows)


def simulated(count):
    title = f"Floors, and coverage (width over the estimates' spread), {count} samples a design"
    show(title, ((design, simulate(design, count)) for design in DESIGNS))
    for law in ("lognormal", "pareto"):
        print(f"Coverage of a cost's forecast, {law} amounts: {cost_coverage(count, law):.1%}")


def hidden_labels(count):
    draws = {
        "audit": audit,
        "5 strata": partial(strata, count=5, labels=1000),
        "down-sampled": down_sampled,
    }
    worlds = {name: real_population(name) for name in ("bank_marketing", "mammography", "adult")}
    outcomes = (
        (f"{name}, {design}", measure(world, draw, count))
        for name, world in worlds.items()
        for design, draw in draws.items()
    )
    show(f"The same on real scores whose labels are hidden, {count} samples a design", outcomes)
