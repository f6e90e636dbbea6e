"""The model that scores listings, which say far less of a home than a deed does."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result
from seuil.dvf.features import features
from seuil.dvf.label import Label
from seuil.dvf.layouts import SALE
from seuil.dvf.periods import newest
from seuil.dvf.sales import Sales
from seuil.dvf.training import Recipe, by_period
from seuil.evaluation.scores import evaluate
from seuil.inference.resampling import generator
from seuil.learning.classifier import ThresholdClassifier, load
from seuil.tables.paths import PathName

REQUIRED = ("date", "department", "commune", "kind", "surface")
OPTIONAL = (("rooms",), ("land",), ("longitude", "latitude"))

_FEATURES_VERSION = 1
"""Stored in the file. A release that changes what a feature means must tell older models by it."""


def as_listings(homes: pl.DataFrame, told: Any = True) -> pl.DataFrame:
    """Homes as listings describe them. `told` says, by row and `OPTIONAL` field, what they give."""
    given = np.broadcast_to(told, (len(homes), len(OPTIONAL)))
    known = {name: pl.col(name) for name in REQUIRED} | {
        name: pl.when(pl.Series(given[:, i].copy())).then(name)
        for i, names in enumerate(OPTIONAL)
        for name in names
    }
    return homes.select(known.get(n, pl.lit(None)).cast(t).alias(n) for n, t in SALE.items())


@dataclass(frozen=True, repr=False, eq=False)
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
    #: What the threshold months give for "bare" listings and for "full" ones.
    measured: dict[str, dict[str, float | None]]

    @property
    def threshold(self) -> float | None:
        return self.classifier.threshold_

    @classmethod
    def fit(cls, sales: Sales, recipe: Recipe) -> Self:
        """Train on sales with fields hidden at random. Choose the threshold on the barest listings.

        Those are the hardest, so a floor of precision that holds for them is safe for the others.
        """
        periods = newest(sales.months, recipe.lag)
        training, threshold = by_period(sales.frame(), periods).values()
        random = generator(recipe.rng)
        detail = random.choice([0, 0.5, 1], (len(training), 1))
        told = random.random((len(training), len(OPTIONAL))) < detail
        views = [as_listings(training, told), as_listings(threshold, False), as_listings(threshold)]
        X = features(pl.concat(views), sales.frame(), sales.label, recipe.lag)
        classifier = recipe.fit(X.head(-len(threshold)), training, threshold)

        measured = {}
        both = classifier.score_samples(X.slice(len(training))).reshape(2, -1)
        for name, scores in zip(("bare", "full"), both, strict=True):
            evaluation = evaluate(threshold["below_market"], scores)
            point = None if classifier.threshold_ is None else evaluation.at(classifier.threshold_)
            if name == "bare" and classifier.choice_.expected is not None:
                point = classifier.choice_.expected.point  # these very scores chose the threshold
            flags = point is not None and point.flagged > 0
            measured[name] = {
                "average_precision": evaluation.average_precision,
                **{m: float(getattr(point, m)) if flags else None for m in ("precision", "recall")},
            }
        counts = dict(sales.frame()["department"].value_counts().sort("department").iter_rows())
        return cls(
            classifier, sales.label, recipe.lag, sales.communes, counts, periods.names(), measured
        )

    def save(self, path: PathName) -> None:
        """Write the one file that `seuil.dvf.predict` and `seuil dvf predict` read."""
        about = {name: value for name, value in vars(self).items() if name != "classifier"}
        about |= {"label": asdict(self.label), "features": _FEATURES_VERSION}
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
                dict(about["measured"]),
            )
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The model {path} is damaged ({error}). Train it again.") from error

    def _fields(self) -> dict[str, Any]:
        goal = str(self.classifier.choice_.goal)
        return {"goal": goal, "threshold": self.threshold, "communes": len(self.communes)}
