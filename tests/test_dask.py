"""Dask frames and columns give the same results as the pandas ones that they stand for."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import seuil

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"p": RNG.random(400), "shop": RNG.choice(["a", "b"], 400)})
TABLE["y"] = RNG.random(400) < TABLE["p"]
TABLE["day"] = pd.date_range("2024-01-01", periods=400)


def fitted_scores(t):
    model = seuil.ThresholdClassifier(LogisticRegression())
    return model.fit(t[["p"]], t["y"]).predict_proba(t[["p"]]).tolist()


USES = {
    "columns": lambda t: seuil.evaluate(t["y"], t["p"], groups=t["shop"]).roc_auc,
    "arrays": lambda t: seuil.evaluate(t["y"].values, t["p"].values).roc_auc,
    "frame": lambda t: seuil.evaluate_frame(t, "y", "p", sample_weight="p").roc_auc,
    "segments": lambda t: seuil.evaluate(t["y"], t["p"]).by(t["shop"], 0.5).to_dict(),
    "errors": lambda t: seuil.explain_errors(t["y"], t["p"], t[["shop"]], 0.5).message,
    "backtest": lambda t: seuil.backtest(t["y"], t["p"], t["day"]).message,
    "fit": fitted_scores,
}


@pytest.mark.parametrize("use", USES)
def test_dask_gives_the_result_of_pandas(use):
    assert USES[use](dd.from_pandas(TABLE, npartitions=3)) == USES[use](TABLE)
