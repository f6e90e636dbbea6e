"""Slow and exact answers, in fractions, that share no code with seuil."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st


def confusion(y, s, threshold, w=None):
    cells = [Fraction(0)] * 4
    for label, score, weight in zip(y, s, w or [1] * len(y), strict=True):
        cells[(0 if score >= threshold else 2) + (0 if label else 1)] += Fraction(weight)
    return tuple(cells)  # tp, fp, fn, tn


def share(part, whole):
    return float(Fraction(part) / whole) if whole else math.nan


def roc_auc(y, s, w=None):
    rows = list(zip(y, s, map(Fraction, w or [1] * len(y)), strict=True))
    pairs = [(a, b, u * v) for p, a, u in rows if p for n, b, v in rows if not n]
    won = sum(weight * (1 if a > b else Fraction(1, 2) if a == b else 0) for a, b, weight in pairs)
    return share(won, sum(weight for _, _, weight in pairs))


def average_precision(y, s, w=None):
    positives = [
        (a, Fraction(u)) for p, a, u in zip(y, s, w or [1] * len(y), strict=True) if p and u
    ]
    total = 0
    for score, weight in positives:
        tp, fp, _, _ = confusion(y, s, score, w)
        total += weight * tp / (tp + fp)
    return share(total, sum(weight for _, weight in positives))


def best_threshold(y, s, w, merit):
    """The highest of the scores with the best merit; a merit of `None` rules a score out."""
    scores = {score for score, weight in zip(s, w or [1] * len(y), strict=True) if weight}
    found = [(merit(*confusion(y, s, t, w)), t) for t in scores]
    return max(((value, t) for value, t in found if value is not None), default=(None, None))[1]


SCORES = st.one_of(
    st.integers(-3, 3).map(float), st.floats(0, 1), st.floats(allow_nan=False, allow_infinity=True)
)


@st.composite
def samples(draw, scores=SCORES, most=25):
    """Labels, scores with many ties, and whole weights or `None`."""
    rows = draw(
        st.lists(st.tuples(st.booleans(), scores, st.integers(0, 4)), min_size=1, max_size=most)
    )
    y, s, w = map(list, zip(*rows, strict=True))
    return y, s, w if any(w) and draw(st.booleans()) else None


def simulated(rows, prevalence=0.1, seed=0, gap=2.0):
    """Labels and calibrated probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < prevalence
    logits = gap * (rng.normal(size=rows) + gap * y - gap / 2) + math.log(
        prevalence / (1 - prevalence)
    )
    return y, 1 / (1 + np.exp(-logits))


def lowest_flagged(scores, threshold):
    """The lowest score that a threshold flags: infinity if none, and `None` without a threshold."""
    if threshold is None:
        return None
    return min((score for score in scores if score >= threshold), default=float("inf"))
