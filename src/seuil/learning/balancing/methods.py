"""What `balance` asks for, applied to one training fold at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from seuil.core.errors import InputError, check_name
from seuil.core.types import ArrayLike, Bools, Floats
from seuil.learning.balancing import samplers
from seuil.learning.balancing.samplers import Draw
from seuil.learning.balancing.space import Space

Step = Callable[[Draw, float, np.random.Generator], Draw]

METHODS: dict[str, tuple[Step, ...]] = {
    "none": (),
    "weights": (samplers.weights,),
    "under": (samplers.under,),
    "tomek": (samplers.tomek,),
    "enn": (samplers.enn,),
    "nearmiss": (samplers.nearmiss,),
    "over": (samplers.over,),
    "smote": (samplers.smote,),
    "borderline": (samplers.borderline,),
    "adasyn": (samplers.adasyn,),
    "smote-enn": (samplers.smote, samplers.enn),
    "smote-tomek": (samplers.smote, samplers.tomek),
}
AUTO = "auto"
#: The steps that clean the border between the classes, and aim at no ratio.
_CLEANERS = (samplers.tomek, samplers.enn)
_OVER_SAMPLERS = (samplers.over, samplers.smote, samplers.borderline, samplers.adasyn)


@dataclass(frozen=True)
class Balancing:
    """Steps that end with `ratio` rare rows for each common one."""

    name: str = "none"
    #: Functions of `samplers`, or sampler objects.
    steps: tuple[Any, ...] = ()
    ratio: float = 1.0
    #: The negative and the positive label, by which a sampler's settings may name the classes.
    classes: Any = (0, 1)

    @classmethod
    def of(cls, balance: Any, ratio: float = 1.0, classes: Any = (0, 1)) -> Balancing:
        """From a name, names joined by "+", a sampler, or a list of these."""
        if not (hasattr(ratio, "__float__") and 0 < ratio <= 1):
            raise InputError(
                "The ratio is the number of rare rows for each common one after balancing: above "
                f"0 and at most 1, such as 0.5, not {ratio!r}."
            )
        names, steps = [], []
        for part in balance if isinstance(balance, list | tuple) else [balance or "none"]:
            if hasattr(part, "fit_resample"):
                if isinstance(part, type):
                    raise InputError(f"Pass a sampler, {part.__name__}(), and not its class.")
                names.append(type(part).__name__)
                steps.append(part)
                continue
            for name in str(part).strip().lower().replace("_", "-").split("+"):
                names.append(name.strip())
                steps.extend(_steps(name.strip()))
        # Class weights come last, so as to close the gap that resampling leaves.
        steps.sort(key=lambda step: step is samplers.weights)
        return cls("+".join(names), tuple(steps), float(ratio), classes)

    @property
    def adds_rows(self) -> bool:
        """Whether a step may add copies of rows, or synthetic rows made from them."""
        return any(
            "under_sampling" not in type(step).__module__
            if hasattr(step, "fit_resample")
            else step in _OVER_SAMPLERS
            for step in self.steps
        )

    def draw(
        self,
        positive: Bools,
        load_space: Callable[[], Space],
        rng: np.random.Generator,
        X: Any = None,
    ) -> Draw:
        """Balance one training fold. Steps that aim at the ratio share the way to it equally.

        `X` is for rows that form no dense table, and so have no `Space`.
        """
        draw = Draw(cache(load_space), np.arange(len(positive)), positive, X=X)
        aiming = [
            step not in _CLEANERS and not hasattr(step, "fit_resample") for step in self.steps
        ]
        for number, step in enumerate(self.steps):
            if hasattr(step, "fit_resample"):
                draw = samplers.with_sampler(step, draw, np.asarray(self.classes), rng)
                continue
            now = len(draw.sides[0]) / len(draw.sides[1])
            draw = step(draw, now * (self.ratio / now) ** (1 / max(sum(aiming[number:]), 1)), rng)
        return draw


def _steps(name: str) -> tuple[Any, ...]:
    """A method's steps, or the imbalanced-learn sampler of that name, with its defaults."""
    if name == AUTO:
        raise InputError(f'"{AUTO}" chooses among the balancing methods, so it joins no other.')
    if name not in METHODS:
        from imblearn import over_sampling, under_sampling

        for family in (over_sampling, under_sampling):
            for sampler in family.__all__:
                if sampler.lower() == name and sampler != "SMOTENC":  # "smote" does its job
                    return (getattr(family, sampler)(),)
        check_name(name, [*METHODS, AUTO], "balancing method")
    return METHODS[name]


def check_balance(balance: Any, ratio: float, classes: Any = (0, 1)) -> Balancing | None:
    """What `balance` asks for; `None` for "auto"."""
    auto = isinstance(balance, str) and balance.strip().lower() == AUTO
    balancing = Balancing.of("none" if auto else balance, ratio, classes)
    return None if auto else balancing


def drawn_weights(draw: Draw, weights: Floats | None) -> Floats | None:
    """The user's weights on the drawn rows, times the class weights."""
    kept = None if weights is None else weights[draw.rows]
    return kept if draw.positive_weight == 1 else with_class_weights(draw, kept)


def with_class_weights(draw: Draw, weights: ArrayLike | None) -> Floats:
    """The drawn rows' own weights, if any, times the class weights, which keep their sum."""
    own = np.ones(len(draw.rows)) if weights is None else np.asarray(weights, dtype=np.float64)
    weighted = np.where(draw.positive, draw.positive_weight, 1) * own
    return weighted * (own.sum() / weighted.sum())  # type: ignore[no-any-return]
