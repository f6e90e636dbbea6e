"""Simulated populations whose every metric is known, and samples drawn from them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

#: A population lives on these latent values, highest first.
GRID = np.linspace(12, -8, 20_001)


def bell(centre, width=1.0):
    density = np.exp(-0.5 * ((GRID - centre) / width) ** 2)
    return density / density.sum()


def heavy(centre):
    density = (1 + (GRID - centre) ** 2 / 4) ** -2.5
    return density / density.sum()


#: The positives' and the negatives' laws, given how far apart they are and the positives' odds.
SHAPES = {
    "bell": lambda gap, odds: (bell(gap), bell(0)),
    "wide positives": lambda gap, odds: (bell(gap, 1.8), bell(0)),
    "hidden positives": lambda gap, odds: (0.8 * bell(gap + 0.5) + 0.2 * bell(0), bell(0)),
    "heavy tails": lambda gap, odds: (heavy(1.6 * gap), heavy(0)),
    "heavy ties": lambda gap, odds: (bell(gap), bell(0)),
    "wrong top": lambda gap, odds: (
        bell(gap),
        (1 - odds / 20) * bell(0) + odds / 20 * bell(gap + 4, 0.3),
    ),
}


@dataclass(frozen=True)
class Population:
    """Distinct scores, highest first, and the share of all rows that each class has at each."""

    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @cached_property
    def curves(self):
        """Each metric at each score. Written out here, so that the truth owes seuil nothing."""
        tp, fp = self.positives.cumsum(), self.negatives.cumsum()
        fn, tn = tp[-1] - tp, fp[-1] - fp
        with np.errstate(invalid="ignore", divide="ignore"):
            return {
                "precision": tp / (tp + fp),
                "recall": tp / tp[-1],
                "fpr": fp / fp[-1],
                "npv": tn / (tn + fn),
                "f1": 2 * tp / (2 * tp + fp + fn),
                "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * tp[-1] * fp[-1] * (tn + fn)),
                "accuracy": tp + tn,
                "youden": tp / tp[-1] - fp / fp[-1],
                "lr_positive": tp / tp[-1] / (fp / fp[-1]),
                "lr_negative": fn / tp[-1] / (tn / fp[-1]),
            }

    def at(self, metric, threshold):
        return self.curves[metric][np.searchsorted(-self.scores, -threshold, side="right") - 1]

    @cached_property
    def figures(self):
        share, curves = self.positives / self.positives.sum(), self.curves
        beaten = 1 - curves["fpr"] + self.negatives / self.negatives.sum() / 2
        rates = np.linspace(0, 0.1, 20_001)
        start = np.interp(rates, np.append(0, curves["fpr"]), np.append(0, curves["recall"]))
        return {
            "ks": np.abs(curves["youden"]).max(),
            "partial_auc": 0.5 + (np.trapezoid(start, rates) / 0.1 - 0.05) / 1.9,
            "roc_auc": share @ beaten,
            "average_precision": share @ np.nan_to_num(curves["precision"]),
            "brier": self.positives @ (1 - self.scores) ** 2 + self.negatives @ self.scores**2,
        }

    def threshold_at_recall(self, recall):
        return self.scores[np.searchsorted(self.curves["recall"], recall)]

    def best_recall(self, precision):
        return self.curves["recall"][self.curves["precision"] >= precision].max(initial=0)

    def draw(self, rng, positives, design="plain"):
        """A sample with about this many positives, as the arguments of `seuil.evaluate`."""
        share = self.positives.sum()
        rows = round(positives / share)
        if design == "plain" and rows > 50_000:
            counts = rng.multinomial(rows, np.concatenate([self.positives, self.negatives]))
            labels = np.repeat([True, False], len(self.scores))
            return {"y_true": labels, "y_score": np.tile(self.scores, 2), "counts": counts}
        labels, ranks, extra = draw_ranks(rng, rows, share, design)
        return {"y_true": labels, "y_score": self.scores_at(labels, ranks), **extra}

    def scores_at(self, labels, ranks):
        """The scores that stand at these ranks, from 0 to 1, of each row's class."""
        index = np.empty(len(labels), dtype=np.intp)
        index[labels] = np.searchsorted(self.curves["recall"], ranks[labels])
        index[~labels] = np.searchsorted(self.curves["fpr"], ranks[~labels])
        return self.scores[index]


def draw_ranks(rng, rows, share, design):
    """Labels, each row's uniform rank within its class, and the weights or groups.

    With "weights", a third of the negatives are kept and weigh three times more, and every weight
    has a lognormal factor. With "groups", 60 groups of unequal sizes share part of their rows'
    risk and part of their scores. With "heavy low" or "heavy high", the weights are lognormal
    with a log-sd of 1.5, and their logarithm has a correlation of 0.5 with a low or a high score.
    """
    if design == "groups":
        sizes = rng.lognormal(0, 0.6, 60)
        groups = rng.choice(60, rows, p=sizes / sizes.sum())
        risk, rank = (
            special.ndtr(
                link**0.5 * rng.normal(size=60)[groups] + (1 - link) ** 0.5 * rng.normal(size=rows)
            )
            for link in (0.1, 0.25)
        )
        return risk < share, rank, {"groups": groups}
    labels = rng.random(rows) < share
    if design == "plain":
        return labels, rng.random(rows), {}
    if design.startswith("heavy"):
        link = 0.5 if design == "heavy low" else -0.5
        place = rng.normal(size=rows)
        weights = np.exp(1.5 * (link * place + (1 - link**2) ** 0.5 * rng.normal(size=rows)))
        # Weighting moves a normal law by that much, so the weighted ranks are uniform.
        return labels, special.ndtr(place - 1.5 * link), {"sample_weight": weights}
    labels = labels[labels | (rng.random(rows) < 1 / 3)]
    weights = np.where(labels, 1, 3) * rng.lognormal(0, 0.7, len(labels))
    return labels, rng.random(len(labels)), {"sample_weight": weights}


@cache
def population(shape, share, strength=0.0):
    """Rarer positives stand further from the negatives, so that useful precisions exist."""
    gap = 1.3 - 0.8 * special.ndtri(share) + strength
    positives, negatives = SHAPES[shape](gap, share / (1 - share))
    latent = np.round(GRID * 1.5) / 1.5 if shape == "heavy ties" else GRID
    starts = np.flatnonzero(np.diff(latent, prepend=np.inf))
    scores = special.expit(1.5 * (latent[starts] - gap / 2) + special.logit(share))
    positives, negatives = (np.add.reduceat(law, starts) for law in (positives, negatives))
    return Population(scores, share * positives, (1 - share) * negatives)


def flat(share):
    """Scores that say nothing, so that precision is `share` at every threshold."""
    return Population(special.expit(GRID), share * bell(0), (1 - share) * bell(0))


def scored(rows, share, dtype=np.float64, seed=0):
    """Simulated labels, and probabilities of ROC AUC 0.86."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(np.int64)
    logits = 1.5 * (rng.normal(size=rows) + 1.5 * y - 0.75) + np.log(share / (1 - share))
    return y, (1 / (1 + np.exp(-logits))).astype(dtype)
