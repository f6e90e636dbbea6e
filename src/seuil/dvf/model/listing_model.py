"""The model that scores listings, which say far less of a home than a deed does."""

from dataclasses import asdict
from typing import Any, Self, cast

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result, record
from seuil.core.types import PathName
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.choice_json import MALFORMED, decode
from seuil.decision.goals import FBeta
from seuil.dvf.data.label import Label
from seuil.dvf.data.locations import PRECISION, as_listings, as_random_listings, locate
from seuil.dvf.data.months import MONTH, first_knowing, newest_published
from seuil.dvf.data.sales import Sales
from seuil.dvf.model.features import FEATURES_VERSION, features
from seuil.dvf.model.training import Periods, Recipe, by_period, clustered
from seuil.inference.resampling import generator
from seuil.learning.classifier import ThresholdClassifier, load
from seuil.learning.expected_fbeta import expected_fbeta_choice

_FEWEST_OF_A_CLASS = 5
_THRESHOLD_MONTHS = 12
_METRICS = ("average_precision", "precision", "recall")

Metrics = dict[str, float | None]

DETAILS = {
    "commune": ("bare", "described"),
    "given": ("located", "full"),
    "street": ("street", "street-full"),
    "number": ("number", "number-full"),
}
"""The levels of detail of a listing, by location: without its rooms and land, then with."""

_DESCRIBED = pl.col("rooms").is_not_null() & pl.col("land").is_not_null()
DETAIL = pl.coalesce(
    pl.when((pl.col("located_by") == way) & (described == _DESCRIBED)).then(pl.lit(detail))
    for way, details in DETAILS.items()
    for described, detail in zip((False, True), details, strict=True)
)


def _details(version: int) -> list[str]:
    """A model of version 1 knows no address."""
    return [detail for details in DETAILS.values() for detail in details][: 8 if version > 1 else 4]


def _choose(sales: pl.DataFrame, goal: Goal, seed: int) -> tuple[Choice | None, Metrics]:
    """The threshold for one level of detail, unless too few sales have it, and its metrics."""
    below = int(sales["below_market"].sum())
    if min(below, len(sales) - below) < _FEWEST_OF_A_CLASS:
        return None, dict.fromkeys(_METRICS)
    evaluation = clustered(sales, sales["score"].to_numpy())
    # The observed F-beta is flat near its peak, so its best threshold is mostly noise.
    if hasattr(goal, "beta"):
        choice = expected_fbeta_choice(evaluation, cast(FBeta, goal), seed)
    else:
        choice = evaluation.choose(goal, rng=seed)
    expected = {name: getattr(choice.expected, name, None) for name in ("precision", "recall")}
    return choice, {"average_precision": evaluation.average_precision} | expected


def _periods(history: range, lag: int | None) -> Periods:
    """Each level of detail proves its own floor, so up to a year is held out for that."""
    usable = range(first_knowing(history.start, lag), history.stop)
    held = min(_THRESHOLD_MONTHS, len(usable) // 2)
    return Periods(usable[:-held], usable[-held:], range(0))


def as_published(listings: pl.DataFrame, sales: pl.DataFrame, lag: int | None) -> pl.DataFrame:
    """Listings, each located by the `sales` that were published at its date."""
    months = listings.select(MONTH).to_series()
    last = months.replace_strict({month: newest_published(month, lag) for month in months.unique()})
    return locate(listings, sales, np.searchsorted(sales.select(MONTH).to_series(), last, "right"))


def _inputs(
    homes: pl.DataFrame, sales: pl.DataFrame, label: Label, lag: int | None, version: int
) -> pl.DataFrame:
    X = features(homes, sales, label, lag, version)
    return X.hstack(homes.select(PRECISION)) if version > 1 else X


@record
class ListingModel(Result):
    """A classifier of listings, with the label and area that it was trained for.

    `Study.model` makes one, and `predict` uses it. It holds no sale and no address.

    Attributes
    ----------
    classifier : ThresholdClassifier
        The model of the features that earlier sales give.
    label : Label
        What "below the market" means.
    lag : int or None
        The age in months of the newest sales that it expects, or None for the release calendar.
    communes, sales : dict
        The name of each commune that it knows, by code, and its sales in each département.
    periods : dict
        The first and last months of its training, and of the choice of its thresholds.
    choices : dict of str to Choice
        The decision threshold of each level of detail that has one. A single threshold would be
        too low for listings with few details, or too high for the others.
    metrics : dict
        For each level of detail, the average precision, and the expected precision and recall at
        its threshold. `frame` gives them as a table.
    version : int
        That of its features. Version 1 was trained without addresses.

    See Also
    --------
    study : Train and test a model of the sales below the market.
    predict : Rank listings by their probability of selling below the market.

    Examples
    --------
    >>> from seuil import dvf
    >>> files = dvf.simulate("market", sales=1500, years=range(2022, 2025))
    >>> dvf.study(files).model.frame()["detail"].head(3).to_list()
    ['bare', 'described', 'located']
    """

    classifier: ThresholdClassifier
    label: Label
    lag: int | None
    communes: dict[str, str]
    sales: dict[str, int]
    periods: dict[str, tuple[str, str]]
    choices: dict[str, Choice]
    metrics: dict[str, Metrics]
    version: int = FEATURES_VERSION

    @property
    def met(self) -> bool:
        """Whether it can flag listings of some level of detail."""
        return bool(self.choices)

    @classmethod
    def from_recipe(cls, sales: Sales, recipe: Recipe) -> Self:
        """Train on sales with fields hidden at random, then choose each threshold on later ones.

        :meta private:
        """
        periods, sold = _periods(sales.months, recipe.lag), sales.frame()
        training, threshold = by_period(sold, periods).values()
        random = generator(recipe.rng)
        mixed = as_random_listings(pl.concat([training, threshold]), random)
        views = [
            as_listings(threshold, described, described, position, address, address)
            for position, address in ((False, False), (True, False), (False, True))
            for described in (False, True)
        ]
        homes = as_published(pl.concat([mixed, *views]), sold, recipe.lag)
        X = _inputs(homes, sold, sales.label, recipe.lag, FEATURES_VERSION)
        classifier = recipe.fit(X.head(len(mixed)), training, threshold)
        # Each sale counts once at a level: an address that is not found leaves it as it was.
        scored = (
            pl.concat([threshold.select("commune", "date", "below_market").with_row_index()] * 6)
            .hstack(homes.slice(len(mixed)).select(detail=DETAIL))
            .with_columns(score=classifier.estimator_.scores(X.slice(len(mixed))))
            .unique(["index", "detail"], keep="first", maintain_order=True)
        )
        seed = int(random.integers(2**31))
        choices, metrics = {}, {}
        for detail in _details(FEATURES_VERSION):
            choice, metrics[detail] = _choose(scored.filter(detail=detail), recipe.goal, seed)
            if choice is not None and choice.met:
                choices[detail] = choice
        counts = dict(sold["department"].value_counts().sort("department").iter_rows())
        known = sales.communes, counts, periods.names()
        return cls(classifier, sales.label, recipe.lag, *known, choices, metrics)

    def _thresholds(self) -> dict[str, float | None]:
        chosen = {detail: choice.threshold for detail, choice in self.choices.items()}
        return dict.fromkeys(self.metrics) | chosen

    def score_listings(self, homes: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
        """The score, flag and threshold of `homes`, which are dated and located.

        :meta private:
        """
        if self.version == 1:
            # It takes a number's position for a given one. A street's would break its floor.
            exact = pl.col("located_by").is_in(["number", "given"])
            way = pl.when(exact & pl.col("longitude").is_not_null()).then(pl.lit("given"))
            homes = as_listings(homes, position=homes.select(exact).to_series()).hstack(
                homes.select(located_by=way.otherwise(pl.lit("commune")))
            )
        X = _inputs(homes, sales, self.label, self.lag, self.version)
        scores = self.classifier.estimator_.scores(X)
        threshold = DETAIL.replace_strict(self._thresholds(), return_dtype=pl.Float64)
        flags = (
            pl.when(DETAIL.eq(detail)).then(pl.Series(choice.flag(scores)))
            for detail, choice in self.choices.items()
        )
        flagged = pl.coalesce(*flags, pl.lit(None, pl.Boolean))
        return homes.select(score=scores, flagged=flagged, threshold=threshold)

    def save(self, path: PathName) -> None:
        """Write the one file that `seuil.dvf.predict` and `seuil dvf predict` read.

        Parameters
        ----------
        path : str or path
            The file, usually named `.seuil`. It is written whole or not at all.

        Examples
        --------
        >>> from seuil import dvf
        >>> files = dvf.simulate("market", sales=1500, years=range(2022, 2025))
        >>> dvf.study(files).model.save("homes.seuil")
        """
        about = {name: getattr(self, name) for name in ("lag", "communes", "sales", "periods")}
        about |= {"label": asdict(self.label), "features": self.version}
        about["choices"] = {detail: choice.to_dict() for detail, choice in self.choices.items()}
        # As text, an infinite threshold or an undefined precision is plain JSON too.
        about["settings"] = {
            detail: {name: None if v is None else repr(float(v)) for name, v in row.items()}
            for detail, row in self.frame().rows_by_key("detail", named=True, unique=True).items()
        }
        self.classifier.save(path, notes={"predict_with": "seuil dvf predict", "dvf": about})

    @classmethod
    def load(cls, path: PathName) -> Self:
        """Open a model file. Opening it runs no code.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote, with this or an earlier seuil.

        Returns
        -------
        ListingModel
            The model as it was saved.

        Examples
        --------
        >>> from seuil import dvf
        >>> files = dvf.simulate("market", sales=1500, years=range(2022, 2025))
        >>> dvf.study(files).model.save("homes.seuil")
        >>> dvf.ListingModel.load("homes.seuil").label.area
        'department'
        """
        classifier = load(path)
        if (about := classifier.notes_.get("dvf")) is None:
            raise InputError(
                f"{path} is not a model of property sales. Use it with `seuil predict`, or make "
                "one with `seuil dvf study --model`."
            )
        try:
            if (version := int(about["features"])) > FEATURES_VERSION:
                raise InputError(f"A newer seuil wrote {path}. Upgrade seuil.")
            return cls(
                classifier,
                Label(**about["label"]),
                None if about["lag"] is None else int(about["lag"]),
                {code: str(name) for code, name in about["communes"].items()},
                {code: int(count) for code, count in about["sales"].items()},
                {name: (first, last) for name, (first, last) in about["periods"].items()},
                *_read_levels(about, _details(version), classifier.choice_.goal),
                version,
            )
        except InputError:
            raise
        except MALFORMED as error:
            raise InputError(f"The model {path} is damaged ({error}). Train it again.") from error

    def main_fields(self) -> dict[str, Any]:
        return {"goal": str(self.classifier.choice_.goal), "lag": self.lag, **self._thresholds()}

    def frame(self) -> pl.DataFrame:
        rows = [
            {"detail": detail, "threshold": threshold} | self.metrics[detail]
            for detail, threshold in self._thresholds().items()
        ]
        return pl.DataFrame(rows).select("detail", _METRICS[0], "threshold", *_METRICS[1:])


def _read_levels(
    about: dict[str, Any], details: list[str], goal: Goal
) -> tuple[dict[str, Choice], dict[str, Metrics]]:
    """The stored choices and metrics. Files of seuil 0.2 hold only the threshold of each choice."""
    choices, metrics = {}, {}
    for detail in details:
        stored = about["settings"][detail]
        metrics[detail] = {name: stored[name] and float(stored[name]) for name in _METRICS}
        if document := about.get("choices", {}).get(detail):
            choices[detail] = Choice(**decode(document))
        elif stored["threshold"] is not None:
            choices[detail] = Choice.given(float(stored["threshold"]), goal)
    return choices, metrics
