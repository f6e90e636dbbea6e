"""The install for a service: `save` runs in a full install, and `apply` beside NumPy alone."""

import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

import seuil

STORED_CHOICES = sorted((Path(__file__).parent.parent / "tests/decision/fixtures").glob("*.json"))


def save():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.05
    scores = rng.normal(2.5 * y)
    choice = seuil.evaluate(y, scores).choose("precision=0.7")
    choice.save("choice.json")
    np.savez("expected.npz", scores=scores, flags=choice.flag(scores), sql=choice.sql("score"))


def apply():
    assert {package.name for package in distributions()} == {"numpy", "seuil"}
    choice = seuil.Choice.load("choice.json")
    with np.load("expected.npz") as expected:
        scores, flags, sql = expected["scores"], expected["flags"], expected["sql"]
    assert 0 < flags.sum() < len(flags)
    assert np.array_equal(choice.flag(scores), flags)
    assert np.array_equal(choice.flag(scores.tolist()), flags)
    assert choice.flag([float(scores.max())]).all()
    assert choice.sql("score") == sql
    assert choice.expected.precision >= 0.7

    assert STORED_CHOICES
    for path in STORED_CHOICES:
        seuil.Choice.load(path)
    print("A saved choice flags the same rows.")


if __name__ == "__main__":
    {"save": save, "apply": apply}[sys.argv[1]]()
