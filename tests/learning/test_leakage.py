import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import average_precision_score

from seuil.learning.leakage import row_order, target_leaks
from seuil.tables.kinds import infer

ROWS = 3000
RNG = np.random.default_rng(0)
X, LUCK = RNG.normal(size=(2, ROWS))[0], RNG.random(ROWS)
Y = RNG.random(ROWS) < expit(2 * X - 3)
DAY = np.datetime64("2024-01-01") + (np.arange(ROWS) // 10).astype("m8[D]")


def order_of(table):
    found = row_order([infer(c) for c in table.drop("y")], table["y"].to_numpy())
    return found and (found.evidence, found.column)


@pytest.mark.parametrize(
    "leak",
    [
        np.where(Y, "closed", "open"),
        Y * np.exp(X),
        np.where(Y ^ (LUCK < 0.003), np.exp(X), 0),
        X + 20 * Y,
        np.where(Y, LUCK / 10, np.sign(X) * (1 + LUCK)),
        np.where(Y & (LUCK < 0.5), X, np.nan),
        np.where(Y & (LUCK < 0.5), np.exp(X), 0),
        np.where(Y & (LUCK < 0.5), "refunded", np.where(X > 0, "web", "shop")),
    ],
    ids=[
        "the label",
        "an amount",
        "with slips",
        "a measure",
        "a band",
        "gaps",
        "zeros",
        "a category",
    ],
)
def test_a_leak_is_found_beside_a_strong_honest_column(leak):
    assert [found.column for found in target_leaks(pd.DataFrame({"x": X, "c": leak}), Y)] == ["c"]


def test_a_very_strong_measure_is_no_leak():
    tumours, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    assert average_precision_score(benign == 0, tumours["worst perimeter"]) > 0.96
    assert target_leaks(tumours, benign.to_numpy() == 0) == []


def test_noise_leaks_nothing_however_wide():
    assert target_leaks(RNG.normal(size=(120, 1500)), np.arange(120) < 12) == []


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"day": DAY}, ("orders", "day")),
        ({"day": DAY[::-1] + RNG.integers(0, 9, ROWS).astype("m8[D]")}, ("orders", "day")),
        ({"Time": np.arange(ROWS) * 1.5}, ("orders", "Time")),
        ({"price": LUCK + np.arange(ROWS) / ROWS}, ("varies", "price")),
        ({"y": np.linspace(0.01, 0.2, ROWS) > LUCK}, ("varies", None)),
        ({"day": RNG.permutation(DAY)}, None),
        ({"age": RNG.normal(size=100).repeat(30), "y": (LUCK[:100] < 0.2).repeat(30)}, None),
        ({"age": RNG.normal(size=100).repeat(30)}, None),
    ],
)
def test_an_order_of_time_is_told_from_none(columns, expected):
    assert order_of(pl.DataFrame({"x": X, "y": Y} | columns)) == expected


@pytest.mark.parametrize("keys", [["y"], ["x"], ["region"], ["region", "x"], ["y", "x"]])
def test_a_sort_by_label_or_by_feature_is_no_order_of_time(keys):
    region = np.array(["north", "east", "south"])[np.digitize(X + LUCK, [0, 1])]
    table = pl.DataFrame({"x": X, "near x": X + LUCK, "region": region, "y": Y})
    assert order_of(table.sort(keys, maintain_order=True)) is None


@pytest.mark.parametrize(
    ("name", "ordered"),
    [
        ("bank_marketing", True),
        ("ozone", True),
        ("lending_club", False),
        ("mammography", False),
        ("hypothyroid", False),
    ],
)
def test_real_tables_leak_nothing_and_their_order_is_known(data, name, ordered):
    table = pl.read_csv(data / "tabular" / f"{name}.csv.gz", infer_schema_length=None)
    table = table.rename({"target": "y"}).cast({"y": bool})
    assert bool(order_of(table)) == ordered
    assert target_leaks(table.drop("y"), table["y"].to_numpy()) == []
