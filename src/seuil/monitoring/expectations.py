"""What a monitor knows before it sees new rows: the rule in service, and what to expect of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seuil.core.thresholds import check_thresholds
from seuil.core.types import Array
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.inference.proportions import Cells, WeightedCount
from seuil.monitoring.score_shift import Reference, score_edges


@dataclass(frozen=True, eq=False)
class Expectations:
    """The defaults are those of a threshold that comes without a choice."""

    threshold: float
    goal: Goal
    #: Each label value, and whether it is the positive class's.
    classes: tuple[tuple[Any, bool], ...] = ((False, False), (True, True))
    pos_label: Any = None
    #: The amounts that the goal is about; empty if it is about rows.
    weight_name: str = ""
    #: The confusion matrix that was forecast, and the distribution of the scores at that time.
    forecast: Cells | None = None
    reference: Reference | None = None
    reference_edges: Array | None = None
    #: By metric, where rows come in groups.
    design_effects: Mapping[str, float] = field(default_factory=dict)
    #: Whether the threshold was chosen on a column with its sign changed; `None` if unknown.
    score_negated: bool | None = None

    @classmethod
    def of(cls, choice: Choice, threshold: float) -> Expectations:
        """From a choice, and the threshold in service, which a classifier's user may have set."""
        details, forecast = choice._details, None
        uncertainty, summary = details.uncertainty, details.scores
        if uncertainty and details.expected and threshold == choice.threshold:
            sums = details.expected.point.cells, uncertainty.squared_weights
            forecast = Cells(*map(WeightedCount, *sums, uncertainty.unseen_weights))
        from_sample = summary is not None and summary.shares is not None
        return cls(
            threshold=threshold,
            goal=choice.goal,
            classes=choice._classes,
            pos_label=choice.pos_label,
            weight_name="" if from_sample else choice.weight_name,
            forecast=forecast,
            reference=Reference.of(choice, threshold),
            reference_edges=score_edges(choice, threshold),
            design_effects={} if uncertainty is None else uncertainty.design_effects,
            score_negated=choice.score_negated,
        )

    @property
    def edges(self) -> Array:
        """Where new scores are cut, so as to compare them. The threshold is one of these."""
        if self.reference_edges is None:
            return check_thresholds([self.threshold])
        return self.reference_edges

    @property
    def precision(self) -> float:
        """The highest precision that was forecast or promised; NaN if none was."""
        known = [floor.bound for floor in self.goal.floors if floor.metric == "precision"]
        if self.forecast is not None and self.forecast.tp.weights > 0:
            tp, fp, *_ = (cell.weights for cell in self.forecast)
            known.append(tp / (tp + fp))
        return float(np.max(known)) if known else math.nan
