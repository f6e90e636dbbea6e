"""A model of one département's prices, brought up to date as sales are published.

    log price per m² = month + traits + commune + section + street + building + dwelling + noise

Each place's effect is shrunk towards zero, so a street with two sales says little and one with
fifty says much. It is a mixed model, fitted by backfitting from the previous solution.

Nothing here calls BLAS or LAPACK, whose rounding depends on the processor: see `features`.
"""

import numpy as np

from seuil.core.types import Array, Ints
from seuil.dvf.model.homes import UNKNOWN, FloatArray, Homes

SHRINKAGE = {
    "commune": 3.0,
    "town": 10.0,
    "section": 8.0,
    "block": 12.0,
    "street": 4.0,
    "building": 2.0,
    "dwelling": 1.5,
}
"""The number of sales at which a place's effect is shrunk by half."""

STATE = (*SHRINKAGE, "weight", "residual", "prices", "levels")

_HALF_LIFE = 60  # months
_OUTLIER = 0.5  # a sale this far from its estimate, in log price, weighs half
_SWEEPS = 3


class Market:
    """What the sales published so far say of prices. It never sees a later one."""

    def __init__(self, homes: Homes) -> None:
        """`homes` are all those that it will meet, and only size its tables."""
        self._sizes = {place: int(ids.max()) + 1 for place, ids in homes.places.items()}
        self.effects = {place: np.zeros(self._sizes[place]) for place in SHRINKAGE}
        self._prices = np.zeros(homes.traits.shape[1])
        self._levels: FloatArray = np.zeros(0)
        self._robustness: FloatArray = np.zeros(0)

    def learn(self, sales: Homes, log_price: FloatArray) -> None:
        """Refit on `sales`, which extend those of the last call, and their log prices per m²."""
        month = sales.month - sales.month[0]
        levels = np.pad(self._levels, (0, month[-1] + 1 - len(self._levels)))
        robustness = np.pad(
            self._robustness, (0, len(sales) - len(self._robustness)), constant_values=1
        )
        self._set_sales(sales)

        residual = log_price - levels[month] - sum(self.effect(p, sales) for p in SHRINKAGE)
        # A new month first takes its own level, which must not be mistaken for a trait's price.
        residual -= np.einsum("ij,j", sales.traits, self._prices)
        _backfit(levels, month, residual, self.recency * robustness, 1e-9)
        step = self._price_step(residual, self.recency * robustness)
        self._prices += step
        residual -= np.einsum("ij,j", sales.traits, step)
        for _ in range(_SWEEPS):
            self.weight = self.recency * robustness
            _backfit(levels, month, residual, self.weight, 1e-9)
            for place, shrinkage in SHRINKAGE.items():
                ids = sales.places[place]
                weight = np.where(ids == UNKNOWN, 0, self.weight)
                _backfit(self.effects[place], ids, residual, weight, shrinkage)
            robustness = 1 / (1 + (residual / _OUTLIER) ** 2)

        self._levels, self._robustness = levels, robustness
        self._set_fit(log_price, residual)

    def state(self) -> dict[str, Array]:
        """The fit, under the names of `STATE`.

        Each sale has its places' effects, since the places' numbers depend on the homes to value.
        """
        effects = {place: self.effect(place, self.sales) for place in SHRINKAGE}
        by_sale = {"weight": self.weight, "residual": self.residual}
        return effects | by_sale | {"prices": self._prices, "levels": self._levels}

    def restore(self, sales: Homes, log_price: FloatArray, state: dict[str, Array]) -> None:
        """Take the `state` of a market that learnt from the same `sales`."""
        for place in SHRINKAGE:
            self.effects[place][sales.places[place]] = state[place]
        self.weight, self._prices, self._levels = state["weight"], state["prices"], state["levels"]
        self._set_sales(sales)
        self._set_fit(log_price, state["residual"])

    def _set_sales(self, sales: Homes) -> None:
        self.sales = sales
        self.age = sales.month[-1] - sales.month
        self.recency = decay(self.age[0] + 1, _HALF_LIFE)[self.age]

    def _set_fit(self, log_price: FloatArray, residual: FloatArray) -> None:
        self.residual = residual
        self.monthly_level = self._levels[self.sales.month - self.sales.month[0]]
        """The effect of each sale's month."""
        self.deflated = log_price - self.monthly_level
        """Each sale's log price per m², had all been sold in the same month."""
        self.premium = self.deflated - self.town_estimate(self.sales)
        """What each sale fetched beyond a home of its traits in its commune."""

    def _price_step(self, residual: FloatArray, weight: FloatArray) -> FloatArray:
        """How ridge regression moves the traits' prices: those of flats, then those of houses."""
        steps, kinds = [], (self.sales.flat, ~self.sales.flat)
        halves = np.hsplit(self.sales.traits, 2), np.split(self._prices, 2)
        for rows, columns, prices in zip(kinds, *halves, strict=True):
            traits = columns[rows]
            weighted = traits.T * weight[rows]
            gram = np.einsum("ji,ik", weighted, traits) + np.eye(len(prices))
            steps.append(_solve(gram, np.einsum("ji,i", weighted, residual[rows]) - prices))
        return np.concatenate(steps)

    def effect(self, place: str, homes: Homes) -> FloatArray:
        return self.effects[place][homes.places[place]]

    def town_estimate(self, homes: Homes) -> FloatArray:
        """The deflated price of each home, from its traits and commune alone."""
        return self.worth(homes) + self.effect("commune", homes) + self.effect("town", homes)

    def worth(self, homes: Homes) -> FloatArray:
        """What the traits add. One that is not known is taken to be usual for the town."""
        traits = homes.traits
        unknown = np.isnan(traits)
        if unknown.any():
            traits = traits.copy()
            for column in np.flatnonzero(unknown.any(axis=0)):
                usual = self.mean("town", homes, self.sales.traits[:, column])
                np.copyto(traits[:, column], np.nan_to_num(usual), where=unknown[:, column])
        worth: FloatArray = np.einsum("ij,j", traits, self._prices)
        return worth

    def total(self, place: str, homes: Homes, values: FloatArray) -> FloatArray:
        """For each home, the sum of `values` over the sales that share its `place`."""
        totals = np.bincount(self.sales.places[place], values, self._sizes[place]).view(float)
        totals[UNKNOWN] = 0
        return totals[homes.places[place]]

    def mean(
        self, place: str, homes: Homes, values: FloatArray, weight: FloatArray | None = None
    ) -> FloatArray:
        """The weighted mean of the same, or NaN where there is no such sale."""
        weight = self.recency if weight is None else weight
        with np.errstate(invalid="ignore"):
            return self.total(place, homes, weight * values) / self.total(place, homes, weight)

    def latest(self, place: str, homes: Homes) -> Ints:
        """For each home, the index of the last sale at its `place`, or -1."""
        latest = np.full(self._sizes[place], -1)
        np.maximum.at(latest, self.sales.places[place], np.arange(len(self.sales)))
        latest[UNKNOWN] = -1
        return latest[homes.places[place]]


def decay(months: int, half_life: float) -> FloatArray:
    """The weight of a sale at each age, by a power that rounds alike on every processor."""
    return np.array([0.5 ** (age / half_life) for age in range(months)])


def _solve(gram: FloatArray, target: FloatArray) -> FloatArray:
    """Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    system = np.column_stack([gram, target])
    for i in range(len(system)):
        row = system[i] / system[i, i]
        system -= np.outer(system[:, i], row)
        system[i] = row
    return system[:, -1]


def _backfit(
    effects: FloatArray, ids: Ints, residual: FloatArray, weight: FloatArray, shrinkage: float
) -> None:
    """Move `effects` to their best values given all the others, and `residual` with them."""
    sum_weights = np.bincount(ids, weight, len(effects))
    sum_residuals = np.bincount(ids, weight * residual, len(effects))
    step = (sum_residuals - shrinkage * effects) / (sum_weights + shrinkage)
    effects += step
    residual -= step[ids]
