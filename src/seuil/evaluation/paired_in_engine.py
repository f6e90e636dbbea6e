"""The paired test of two areas, with each row's influence looked up by the engine."""

from collections.abc import Sequence
from itertools import combinations

import narwhals as nw
import numpy as np

from seuil.core.ranking.lookup import locate
from seuil.inference.paired import area_influence
from seuil.inference.variance import Variance, pooled
from seuil.tables.engines.bounds import area_bounds
from seuil.tables.engines.scored import POSITIVE
from seuil.tables.engines.summary import Summary, check_same_rows


class EngineVariances:
    """The spread of the difference in an area between any two models of one table, in one pass."""

    def __init__(self, models: Sequence[Summary], area: str) -> None:
        scored, bins = models[0].scored, models[0].layout.bins
        names = [f"model{number}" for number in range(len(models))]
        columns = {n: model.scored.names["score"] for n, model in zip(names, models, strict=True)}
        rows = scored.rows(**columns)
        for name, model in zip(names, models, strict=True):
            ranking = model.layout.bins.ranking()
            influence = area_influence(ranking, area)
            cells = locate(ranking.thresholds, model.layout.bins.low)
            tables = {"hit": influence.positives[cells], "alarm": influence.negatives[cells]}
            rows = model.scored.typed_score(rows, name)
            rows = model.layout.look_up(scored.engine, rows, name, tables)
            own = nw.when(POSITIVE).then("hit").otherwise("alarm")
            rows = rows.with_columns(own.alias(name)).drop(*tables)
        squared_weights = scored.measures()["squared_weights"]
        terms = {
            first + second: squared_weights * (nw.col(first) - nw.col(second)) ** 2
            for first, second in combinations(names, 2)
        }
        groups = scored.gather(rows, ["positive"], **terms).sort("positive", descending=True)
        check_same_rows(groups, bins.amounts)
        self._variances = groups
        self._sizes = bins.ranking().effective_sizes[: len(groups)]
        self._gaps = [np.ptp(area_bounds(model.layout.bins, area)) for model in models]

    def of(self, first: int, second: int) -> Variance:
        """The spread of one model's area minus another's."""
        pair = "model{}model{}".format(*sorted((first, second)))
        variance, df, _ = pooled(self._variances[pair].to_numpy(), self._sizes)
        # The bins alone can part two equal areas by this much, which must not pass for a finding.
        unknown = self._gaps[first] + self._gaps[second]
        return Variance(variance + float(unknown / 1.96) ** 2, df)
