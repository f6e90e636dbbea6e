"""What homes are worth, from the sales of their département.

The mixed model of `market` gives a first estimate. Boosted trees correct it, having learnt from
sales that were each described as a listing and valued from earlier sales alone. The range is that
of normalised conformal prediction (Lei et al., 2018, "Distribution-free predictive inference for
regression"), on out-of-fold errors, with its quantiles taken by kind and by what locates the home.
"""

import numpy as np
import polars as pl

from seuil.core.threads import thread_map
from seuil.core.types import Floats
from seuil.dvf.data.label import Label
from seuil.dvf.data.locations import POSITION, PRECISION, as_random_listings, locate
from seuil.dvf.model.comparables import compare
from seuil.dvf.model.homes import COLUMNS, Homes
from seuil.dvf.model.market import SHRINKAGE, Market
from seuil.learning.ensemble.boosting import lightgbm  # type: ignore[attr-defined]

FEWEST_SALES = 100
COVERAGE = 0.8

# The newest sales are the examples. They come in blocks, each valued from the sales before it.
_SHARE_OF_EXAMPLES, _MOST_EXAMPLES, _BLOCKS = 0.8, 70_000, 6
_MOST_ERRORS = 30_000
_FEWEST_IN_A_GROUP = 400
_REFITS = 3
_PERIOD_SALES = 1000
# Today's level of prices is that of the last three months, or of as many as it takes to be steady.
_LEVEL_MONTHS, _LEVEL_SALES = 3, 300

_PER_M2 = Label(area="commune", price="per-m2", reference="median")
_DESCRIPTION = (
    pl.col("surface", "rooms", "land", *POSITION),
    pl.col("kind") == "flat",
    (pl.col("surface") / pl.col("rooms").clip(1)).alias("room_size"),
    *PRECISION,
)
_TREES = {
    "objective": "huber",
    "extra_trees": True,
    "min_data_in_leaf": 40,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_CORRECTION = _TREES | {"alpha": 0.1, "learning_rate": 0.25, "feature_fraction": 0.6}
_ERROR_SIZE = _TREES | {"alpha": 0.3, "num_leaves": 12, "feature_fraction": 0.3}


def estimate(listings: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """The value and range in euros of `listings`, from `as_listings`, and how each was located.

    The `sales` are one département's, in order of date. Prices are those of its last months.
    """
    count = min(int(_SHARE_OF_EXAMPLES * len(sales)), _MOST_EXAMPLES)
    starts = np.linspace(len(sales) - count, len(sales), _BLOCKS + 1).astype(int)
    known = np.repeat(starts, [*np.diff(starts), len(listings)])
    examples = as_random_listings(sales.tail(count), np.random.default_rng(0))
    # As old as a listing is, on average, when it meets the newest published sales.
    dated = listings.with_columns(date=pl.lit(sales["date"][-1]).dt.offset_by("6mo"))
    homes = locate(pl.concat([examples, dated]), sales, known)
    X, first = _first_estimates(homes, sales, known)

    # The market's moves since each block began are no fault of a home's features.
    excess = (sales["price"] / sales["surface"]).tail(count).log().to_numpy() - first[:count]
    periods = np.array_split(excess, max(count // _PERIOD_SALES, 1))
    y = np.concatenate([period - np.median(period) for period in periods])
    correction, errors = _cross_fit(X[:count], y, X[count:])

    # Yet it will move again, as far as it did and either way, before a listing sells.
    recent = slice(count - len(errors), count)
    errors += (excess - y)[recent] * np.resize([1, 1, -1, -1], len(errors))
    size = _boost(_ERROR_SIZE, X[recent], np.abs(errors), 80, X[recent.start :]).clip(0.02)
    groups = homes.slice(recent.start).select("located_by", "kind")
    low, high = _quantiles(errors / size[: len(errors)], groups) * size[len(errors) :]
    value = np.exp(first[count:] + correction) * listings["surface"].to_numpy()
    bounds = {"value": value, "value_low": value * np.exp(low), "value_high": value * np.exp(high)}
    euros = pl.DataFrame(bounds).select(pl.all().round_sig_figs(3).round().cast(pl.Int64))
    return euros.hstack(homes.slice(count).select("located_by", *POSITION))


def _first_estimates(
    homes: pl.DataFrame, sales: pl.DataFrame, known: np.ndarray
) -> tuple[np.ndarray, Floats]:
    """The features and the log price per m² of each home, from the first `known` sales."""
    everything = Homes.of(pl.concat(part.select(COLUMNS) for part in (sales, homes)))
    sold, asked = everything[: len(sales)], everything[len(sales) :]
    log_price = (sales["price"] / sales["surface"]).log().to_numpy()
    market, blocks, estimates = Market(everything), [], []
    for count in np.unique(known):
        for _ in range(_REFITS):
            market.learn(sold[:count], log_price[:count])
        block = asked[slice(*np.searchsorted(known, [count, count + 1]))]
        latest = max(int((market.age < _LEVEL_MONTHS).sum()), _LEVEL_SALES)
        level = (log_price[:count] - market.deflated)[-latest:].mean()
        estimates.append(
            level + market.worth(block) + sum(market.effect(p, block) for p in SHRINKAGE)
        )
        # Other estimates and prices are counted from the one that is to be corrected.
        found = dict(compare(block, market, _PER_M2))
        own = found["dwelling_estimate"]
        columns = [v - own if n.endswith(("_estimate", "_price")) else v for n, v in found.items()]
        blocks.append(np.array([*columns, own], np.float32).T)
    described = homes.select(_DESCRIPTION).cast(pl.Float32).to_numpy()
    X = np.hstack([described, np.concatenate(blocks)])
    return np.where(np.abs(X) < 1e-9, 0, X), np.concatenate(estimates)


def _cross_fit(X: np.ndarray, y: Floats, asked: np.ndarray) -> tuple[Floats, Floats]:
    """The mean answer of two models, each of every other example, and their errors on the rest."""
    recent = np.arange(len(y))[-_MOST_ERRORS:]
    rounds = int(np.clip(1.5 * np.sqrt(len(y)), 10, 350))
    errors = y[recent]

    def fit(half: int) -> Floats:
        unseen = recent % 2 != half
        rows = np.concatenate([asked, X[recent[unseen]]])
        answers = _boost(_CORRECTION | {"seed": half}, X[half::2], y[half::2], rounds, rows)
        errors[unseen] -= answers[len(asked) :]
        return answers[: len(asked)]

    return np.mean(thread_map(fit, [0, 1]), axis=0), errors


def _boost(
    settings: dict[str, object], X: np.ndarray, y: Floats, rounds: int, asked: np.ndarray
) -> Floats:
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y, params=settings), rounds)
    return np.asarray(booster.predict(asked, num_threads=1))


def _quantiles(errors: Floats, groups: pl.DataFrame) -> Floats:
    """The two ends of the errors that each listing may expect. `groups` lists examples first."""
    padded = pl.Series("error", errors).extend_constant(None, len(groups) - len(errors))
    error, keys, tail = pl.col("error"), groups.columns, (1 - COVERAGE) / 2
    enough = error.count().over(keys) >= _FEWEST_IN_A_GROUP
    quantiles = {"low": error.quantile(tail, "lower"), "high": error.quantile(1 - tail, "higher")}
    ends = groups.with_columns(padded).select(
        **{name: pl.when(enough).then(q.over(keys)).otherwise(q) for name, q in quantiles.items()}
    )
    low, high = ends.slice(len(errors)).to_numpy().T
    return np.array([np.minimum(low, 0), np.maximum(high, 0)])
