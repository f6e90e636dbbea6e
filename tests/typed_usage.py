"""A user's type-checked code. mypy checks this file, and nothing runs it."""

from typing import Any, assert_type

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

import seuil


def columns_of_every_library_are_accepted() -> None:
    seuil.evaluate([0, 1], (0.2, 0.9), sample_weight=range(1, 3), groups=None)
    seuil.evaluate(np.array([0, 1]), np.array([0.2, 0.9]))
    seuil.evaluate(pd.Series([0, 1]), pd.DataFrame({"score": [0.2, 0.9]}))
    seuil.evaluate(pl.Series([0, 1]), pl.DataFrame({"score": [0.2, 0.9]}))
    seuil.evaluate(pa.array([0, 1]), pa.chunked_array([[0.2, 0.9]]))
    seuil.compare([0, 1], {"old": pl.Series([1, 2]), "new": [2, 1]})
    seuil.compare([0, 1], pl.DataFrame({"old": [1, 2], "new": [2, 1]}))
    seuil.report([0, 1], pl.DataFrame({"old": [1, 2], "new": [2, 1]}))
    seuil.MinCost(fp=1, fn=pl.Series([10.0, 20.0]))


def a_number_is_not_a_column() -> None:
    seuil.evaluate([0, 1], 0.5)  # type: ignore[arg-type]


def a_number_is_accepted_where_it_is_documented(evaluation: seuil.Evaluation) -> None:
    evaluation.choose().flag(0.5)
    evaluation.decision_curve(0.1)


def metrics_have_the_shape_of_the_threshold(evaluation: seuil.Evaluation) -> None:
    assert_type(evaluation.at(0.5).recall, float)
    assert_type(evaluation.at([0.2, 0.5]).recall, NDArray[Any])
    assert_type(evaluation.at(np.linspace(0, 1)).recall, NDArray[Any])
    assert_type(evaluation.table().precision, NDArray[Any])
    assert_type(evaluation.table()[0].precision, float)


class GeometricMean(seuil.Goal):
    def value(self, point: seuil.OperatingPoint) -> Any:
        return np.sqrt(point.recall * point.specificity)
