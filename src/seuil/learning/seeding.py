"""Copies of users' estimators and samplers that give the same output for the same input."""

from typing import Any

import numpy as np
from sklearn.base import clone


def seeded_clone(original: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy, with a seed wherever `random_state` is unset, in its parts too."""
    copy, seed = clone(original, safe=False), int(rng.integers(2**31))
    settings = copy.get_params() if hasattr(copy, "get_params") else {}
    unset = [name for name in settings if name.endswith("random_state") and settings[name] is None]
    return copy.set_params(**dict.fromkeys(unset, seed)) if unset else copy
