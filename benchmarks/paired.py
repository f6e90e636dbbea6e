"""Coverage of the 95% intervals of the differences between two models, and of net benefit.

Samples are drawn from a large simulated population, whose own differences are counted by NumPy
and scikit-learn. Words: the names of designs; and `quick`, for fewer samples.
"""

import itertools
from collections import defaultdict
from functools import cache

import numpy as np
from scipy import special
from sklearn.metrics import brier_score_loss, roc_auc_score

import seuil
from benchmarks.harness import table

DESIGNS = ("plain", "negatives", "audit", "amounts", "groups")
GROUPS, GROUP_SIZE, SHARE = 8000, 50, 0.05
RISKS = np.array([0.02, 0.1, 0.3, 0.8])
THRESHOLDS = {"old": 0.3, "new": 0.25}
AT_THRESHOLDS, OF_SCORES = ("precision", "recall", "alerts"), ("brier", "gini", "partial_auc")


@cache
def population(correlation):
    """Customers' rows. A customer has a risk, and luck of their own with each model."""
    rng = np.random.default_rng(0)

    def noise():
        shared = np.repeat(rng.normal(size=GROUPS), GROUP_SIZE)
        return 0.25**0.5 * shared + 0.75**0.5 * rng.normal(size=len(shared))

    y, common = special.ndtr(noise()) < SHARE, noise()
    scores = {}
    for name, gap in (("old", 1.8), ("new", 2.0)):
        latent = correlation**0.5 * common + (1 - correlation) ** 0.5 * noise() + gap * y
        scores[name] = special.expit(special.logit(SHARE) + gap * (latent - gap / 2))
    return y, scores, np.exp(1.5 * (0.3 * common + 0.95 * rng.normal(size=len(y))) + y)


@cache
def true_differences(correlation, by_amount):
    """New minus old in the population. Alerts are a share of the rows."""
    y, scores, amount = population(correlation)
    weight = amount if by_amount else np.ones(len(y))

    def figures(name):
        score, flagged = scores[name], scores[name] >= THRESHOLDS[name]
        return np.array(
            [
                weight[flagged & y].sum() / weight[flagged].sum(),
                weight[flagged & y].sum() / weight[y].sum(),
                flagged.mean(),
                brier_score_loss(y, score, sample_weight=weight),
                2 * roc_auc_score(y, score, sample_weight=weight) - 1,
                roc_auc_score(y, score, sample_weight=weight, max_fpr=0.1),
            ]
        )

    return dict(zip(AT_THRESHOLDS + OF_SCORES, figures("new") - figures("old"), strict=True))


def draw(rng, correlation, size, design):
    """A comparison on `size` rows of the population, or on those of them that get a label.

    With "negatives", a tenth of the negatives are labelled. With "audit", the old model's alerts
    are labelled, and a tenth of the other rows.
    """
    y, scores, amount = population(correlation)
    rows, extra = rng.integers(len(y), size=size), {}
    if design == "groups":
        drawn = rng.integers(GROUPS, size=size // GROUP_SIZE)
        rows = (GROUP_SIZE * drawn[:, np.newaxis] + np.arange(GROUP_SIZE)).ravel()
        extra = {"groups": np.arange(size) // GROUP_SIZE}
    elif design == "amounts":
        extra = {"sample_weight": amount[rows]}
    elif design != "plain":
        certain = y[rows] if design == "negatives" else scores["old"][rows] >= THRESHOLDS["old"]
        rate = np.where(certain, 1, 0.1)
        labelled = rng.random(size) < rate
        rows, extra = rows[labelled], {"sampling_rate": rate[labelled]}
    return seuil.compare(y[rows], {name: own[rows] for name, own in scores.items()}, **extra)


def coverage(correlation, positives, design, count):
    """For each metric, the share of samples whose interval holds the true difference."""
    rng, size = np.random.default_rng(1), round(positives / SHARE)
    truth, covered = true_differences(correlation, design == "amounts"), defaultdict(list)
    for _ in range(count):
        both = draw(rng, correlation, size, design)
        found = [*both.at(THRESHOLDS).differences, *(both.differences(m)[0] for m in OF_SCORES)]
        for each in found:
            scale = both["old"].population_size if each.metric == "alerts" else 1
            true = truth[each.metric] * scale
            if not np.isnan(each.estimate):
                covered[each.metric].append(each.low <= true <= each.high)
    return {metric: float(np.mean(hits)) for metric, hits in covered.items()}


def net_benefit_coverage(positives, design, count):
    """The same for the new model's net benefit, at each of `RISKS`."""
    y, scores, amount = population(0.5)
    gains = (scores["new"] >= RISKS[:, None]) * np.where(y, 1, -(RISKS / (1 - RISKS))[:, None])
    truth = np.average(gains, axis=1, weights=amount if design == "amounts" else None)
    rng, size = np.random.default_rng(1), round(positives / SHARE)
    curves = [draw(rng, 0.5, size, design)["new"].decision_curve(RISKS) for _ in range(count)]
    return np.mean(
        [(c.net_benefit_low <= truth) & (truth <= c.net_benefit_high) for c in curves], 0
    )


def main(words):
    count, rows = 200 if "quick" in words else 1000, []
    designs = [design for design in DESIGNS if design in words] or DESIGNS
    for design, positives, correlation in itertools.product(designs, (30, 300), (0.5, 0.95)):
        found = coverage(correlation, positives, design, count)
        figures = (found.get(metric, np.nan) for metric in AT_THRESHOLDS + OF_SCORES)
        rows.append((design, positives, correlation, *figures))
    print(f"Coverage of 95% intervals ({count} samples a setting)")
    table(("design", "positives", "correlation", *AT_THRESHOLDS, *OF_SCORES), rows)
    print("\nNet benefit, by threshold")
    settings = itertools.product(designs, (30, 300))
    rows = [(design, n, *net_benefit_coverage(n, design, count)) for design, n in settings]
    table(("design", "positives", *map(str, RISKS)), rows)
