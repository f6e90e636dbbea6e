"""What a monitor knows before it sees new rows: the rule in service, and what to expect of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.core.types import Array
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.inference.proportions import Cells, WeightedCount
from seuil.monitoring.score_shift import SHARE_FACTOR, Reference, score_edges

#: In an audit, the mean weight of the negatives, itself weighted, is this share of the largest.
_NEAR_LARGEST = 0.8


@dataclass(frozen=True, eq=False)
class Expectations:
    """A choice as the monitor reads it."""

    choice: Choice
    threshold: float
    #: Each label value, and whether it is the positive class's.
    classes: tuple[tuple[Any, bool], ...]
    #: The amounts that the goal is about; empty if it is about rows.
    weight_name: str
    #: The confusion matrix that was forecast, and the distribution of the scores at that time.
    forecast: Cells | None
    reference: Reference | None
    #: Where new scores are cut, so as to compare them. The threshold is one of these.
    edges: Array
    #: By metric, where rows come in groups.
    design_effects: Mapping[str, float]

    @classmethod
    def of(cls, choice: Choice) -> Expectations:
        """Refuses a choice that has no threshold."""
        threshold, details, forecast = choice.require_threshold(), choice.details, None
        uncertainty, summary = details.uncertainty, details.scores
        if uncertainty and details.expected:
            sums = details.expected.point.cells, uncertainty.squared_weights
            forecast = Cells(*map(WeightedCount, *sums, uncertainty.unseen_weights))
        from_sample = summary is not None and summary.shares is not None
        if forecast is not None and not from_sample and _looks_like_audit(choice, forecast):
            # A positive that the audit missed stands for as many rows as an audited negative.
            forecast = forecast._replace(fn=forecast.fn._replace(unit=forecast.tn.unit))
            from_sample = True
        # With a known population, the weights were amounts. Otherwise they may be an audit's.
        from_audit = from_sample and details.population is None
        return cls(
            choice=choice,
            threshold=threshold,
            classes=choice.classes,
            weight_name="" if from_audit else choice.weight_name,
            forecast=forecast,
            reference=Reference.of(choice, threshold),
            edges=score_edges(choice, threshold),
            design_effects={} if uncertainty is None else uncertainty.design_effects,
        )

    @property
    def goal(self) -> Goal:
        """What the threshold is for."""
        return self.choice.goal

    @property
    def precision(self) -> float:
        """The highest precision that was forecast or guaranteed; NaN if none was."""
        known = [floor.bound for floor in self.goal.floors if floor.metric == "precision"]
        if self.forecast is not None and self.forecast.tp.weights > 0:
            tp, fp, *_ = (cell.weights for cell in self.forecast)
            known.append(float(tp / (tp + fp)))
        return float(np.max(known)) if known else math.nan


def _looks_like_audit(choice: Choice, forecast: Cells) -> bool:
    """Version 1 files do not say whether their weights were amounts or those of an audit.

    An audit's weights lower the prevalence and, unlike amounts, they put most of the weight of the
    negatives on rows that have the largest one.
    """
    counted, negatives = choice.details.rows, forecast.tn.plus(forecast.fp)
    if counted is None or choice.point is None:
        return False
    return bool(
        choice.point.prevalence * SHARE_FACTOR < counted.prevalence
        and negatives.squared_weights >= _NEAR_LARGEST * negatives.weights * forecast.tn.unit
    )
