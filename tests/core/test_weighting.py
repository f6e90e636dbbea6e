"""How weights of unknown origin are read. The rows are simulated."""

import numpy as np
import pytest

from seuil.core.rows import check_rows


@pytest.mark.parametrize("rows", [20, 50, 5000])
@pytest.mark.parametrize(
    ("weights", "has_amounts", "n_ranges", "corrects_sampling"),
    [
        (lambda y, s, rng: rng.lognormal(0, 0.3, len(y)), True, 1, False),
        (lambda y, s, rng: np.where(s > 1, 1, 50), False, 2, True),
        (lambda y, s, rng: np.where(y, 1, 50), False, 1, True),
        (lambda y, s, rng: np.where(y, 9, 1), False, 1, False),
        (lambda y, s, rng: np.where(y, rng.choice([2, 5], len(y)), 1), False, 1, False),
    ],
    ids=["amounts", "audit", "down-sampled", "balanced", "severity"],
)
def test_each_design_is_recognised(rows, weights, has_amounts, n_ranges, corrects_sampling):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 2 == 0
    s = rng.normal(1.5 * y)
    found = check_rows(y, s, sample_weight=weights(y, s, rng)).weighting
    assert (found.has_amounts, len(found.scales)) == (has_amounts, n_ranges)
    assert found.corrects_sampling == corrects_sampling
