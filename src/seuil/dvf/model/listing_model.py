"""The model that scores listings, which say far less of a home than a deed does."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result, record
from seuil.core.types import PathName
from seuil.decision.choice import Choice
from seuil.dvf.data.label import Label
from seuil.dvf.data.layouts import SALE
from seuil.dvf.data.sales import Sales
from seuil.dvf.model.features import features
from seuil.dvf.model.periods import newest
from seuil.dvf.model.training import Recipe, by_period, clustered
from seuil.evaluation.scores import Evaluation
from seuil.inference.resampling import generator
from seuil.learning.classifier import ThresholdClassifier, load

#: A saved model needs its features computed as they were: to change them, raise this and keep both.
_FEATURES_VERSION = 1
"""Stored in the file. A release that changes what a feature means must tell older models by it."""

DETAILS = ("bare", "described", "located", "full")
"""How much a listing tells: commune, kind and surface; rooms and land too; a position; or all."""

_LAND = pl.when(pl.col("kind") == "flat").then(0).otherwise("land")
_DESCRIBED = pl.col("rooms").is_not_null() & _LAND.is_not_null()
_LOCATED = pl.col("longitude").is_not_null() & pl.col("latitude").is_not_null()
DETAIL = (_DESCRIBED.cast(pl.Int8) + 2 * _LOCATED).replace_strict(dict(enumerate(DETAILS)))


def as_listings(
    homes: pl.DataFrame, rooms: Any = True, land: Any = True, position: Any = True
) -> pl.DataFrame:
    """Homes as listings describe them. The options say, for all or by row, what they give."""
    told = {"rooms": rooms, "land": land, "longitude": position, "latitude": position}
    known = {name: pl.col(name) for name in ("date", "department", "commune", "kind", "surface")}
    known |= {name: pl.when(pl.lit(given)).then(name) for name, given in told.items()}
    listings = homes.select(known.get(n, pl.lit(None)).cast(t).alias(n) for n, t in SALE.items())
    return listings.with_columns(land=_LAND)


@dataclass(frozen=True)
class Setting:
    """The threshold for listings of one level of detail, and what to expect of it."""

    average_precision: float
    #: These three are `None` where the goal cannot be met.
    threshold: float | None
    precision: float | None
    recall: float | None

    @classmethod
    def of(cls, evaluation: Evaluation, choice: Choice) -> Self:
        figures = (getattr(choice.expected, name, None) for name in ("precision", "recall"))
        return cls(evaluation.average_precision, choice.threshold, *figures)


@record
class ListingModel(Result):
    """A classifier, with the label and area that it was trained for. It holds no sale."""

    classifier: ThresholdClassifier
    label: Label
    lag: int
    #: The name of each commune that it knows, by code, and its sales in each département.
    communes: dict[str, str]
    sales: dict[str, int]
    #: The first and last months of its training, and of the choice of its threshold.
    periods: dict[str, tuple[str, str]]
    #: For each of `DETAILS`. One threshold would be too bold for bare listings or timid for full.
    settings: dict[str, Setting]

    @property
    def met(self) -> bool:
        """Whether it can flag listings of some level of detail."""
        return any(setting.threshold is not None for setting in self.settings.values())

    @classmethod
    def fit(cls, sales: Sales, recipe: Recipe) -> Self:
        """Train on sales with fields hidden at random, then choose each threshold on later ones."""
        periods = newest(sales.months, recipe.lag)
        training, threshold = by_period(sales.frame(), periods).values()
        random = generator(recipe.rng)
        told = random.random((3, len(training))) < random.choice([0.1, 0.5, 0.9], len(training))
        views = [as_listings(training, *told)] + [
            as_listings(threshold, described, described, located)
            for located in (False, True)
            for described in (False, True)
        ]
        X = features(pl.concat(views), sales.frame(), sales.label, recipe.lag)
        classifier = recipe.fit(X.head(len(training) + len(threshold)), training, threshold)
        scores = classifier.score_samples(X.slice(len(training))).reshape(len(DETAILS), -1)
        settings = {}
        for detail, its_scores in zip(DETAILS, scores, strict=True):
            evaluation = clustered(threshold, its_scores)
            settings[detail] = Setting.of(
                evaluation, evaluation.choose(recipe.goal, rng=recipe.rng)
            )
        counts = dict(sales.frame()["department"].value_counts().sort("department").iter_rows())
        return cls(
            classifier, sales.label, recipe.lag, sales.communes, counts, periods.names(), settings
        )

    def save(self, path: PathName) -> None:
        """Write the one file that `seuil.dvf.predict` and `seuil dvf predict` read."""
        about = {name: value for name, value in vars(self).items() if name != "classifier"}
        about |= {"label": asdict(self.label), "features": _FEATURES_VERSION}
        # As text, an infinite threshold or an undefined precision is plain JSON too.
        about["settings"] = {
            detail: {name: None if v is None else repr(float(v)) for name, v in vars(each).items()}
            for detail, each in self.settings.items()
        }
        self.classifier.save(path, notes={"predict_with": "seuil dvf predict", "dvf": about})

    @classmethod
    def load(cls, path: PathName) -> Self:
        """Open a model file. Opening it runs no code."""
        classifier = load(path)
        if (about := classifier.notes_.get("dvf")) is None:
            raise InputError(
                f"{path} is not a model of property sales. Use it with `seuil predict`, or make "
                "one with `seuil dvf study --model`."
            )
        try:
            if about["features"] > _FEATURES_VERSION:
                raise InputError(f"A newer seuil wrote {path}. Upgrade seuil.")
            return cls(
                classifier,
                Label(**about["label"]),
                int(about["lag"]),
                {code: str(name) for code, name in about["communes"].items()},
                {code: int(count) for code, count in about["sales"].items()},
                {name: (first, last) for name, (first, last) in about["periods"].items()},
                {detail: _setting(about["settings"][detail]) for detail in DETAILS},
            )
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The model {path} is damaged ({error}). Train it again.") from error

    def _fields(self) -> dict[str, Any]:
        thresholds = {detail: setting.threshold for detail, setting in self.settings.items()}
        return {"goal": str(self.classifier.choice_.goal), "lag": self.lag, **thresholds}

    def frame(self) -> pl.DataFrame:
        """A row for each level of detail."""
        return pl.DataFrame([{"detail": name} | vars(s) for name, s in self.settings.items()])


def _setting(stored: dict[str, str | None]) -> Setting:
    figures: dict[str, Any] = {name: text and float(text) for name, text in stored.items()}
    return Setting(**figures)
