from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seuil import dvf
from seuil.dvf.model.features import features
from seuil.dvf.model.homes import Homes
from seuil.dvf.model.market import SHRINKAGE, Market

JUNE = pl.col("date").is_between(date(2023, 6, 1), date(2023, 6, 30))


def repriced(frame, since):
    factor = pl.Series(np.random.default_rng(0).uniform(0.5, 2, len(frame)))
    return frame.with_columns(
        pl.col("price") * pl.when(pl.col("date") >= since).then(factor).otherwise(1)
    )


@pytest.mark.parametrize(
    ("lag", "hidden", "seen"), [(None, 1, (2022, 12)), (3, 4, (2023, 3)), (1, 6, (2023, 5))]
)
def test_a_home_sees_what_was_published_and_nothing_later(sales, label, lag, hidden, seen):
    frame = sales.frame()
    homes = frame.filter(JUNE)
    before = features(homes, frame, label, lag)
    after = features(homes, repriced(frame, date(2023, hidden, 1)), label, lag)
    assert_frame_equal(before, after, check_exact=True)
    assert not before.equals(features(homes, repriced(frame, date(*seen, 1)), label, lag))


def test_no_feature_holds_a_rounding_residue(sales):
    frame = sales.frame()
    new, old = (features(frame, frame, dvf.Label(), 6, version).to_numpy() for version in (2, 1))
    assert not ((new != 0) & (np.abs(new) < 1e-9)).any()
    # The models of version 1 were trained on them.
    assert ((old != 0) & (np.abs(old) < 1e-12)).any()
    np.testing.assert_allclose(new, old, atol=1e-9)


def test_one_huge_deed_does_not_lift_the_expected_reference(sales, label):
    frame = sales.frame()
    price = pl.col("price") * pl.when(pl.int_range(pl.len()) == 500).then(100).otherwise(1)
    usual, lifted = (
        features(frame.filter(JUNE), sold, label)["town_estimate"]
        for sold in (frame, frame.with_columns(price))
    )
    assert (usual - lifted).abs().max() < 0.02


@pytest.mark.parametrize("lag", [None, 6])
def test_features_do_not_depend_on_later_sales_or_on_the_other_homes_asked(sales, label, lag):
    frame = sales.frame()
    together = features(frame, frame, label, lag).filter(frame.select(JUNE).to_series())
    alone = features(frame.filter(JUNE), frame.filter(pl.col("date").dt.year() < 2023), label, lag)
    assert_frame_equal(together, alone)


def test_another_department_changes_nothing(sales, label):
    frame = sales.frame()
    elsewhere = frame.with_columns(department=pl.lit("01"), price=pl.col("price").reverse())
    homes = frame.filter(JUNE)
    both = features(homes, pl.concat([elsewhere, frame]), label, 6)
    assert_frame_equal(both, features(homes, frame, label, 6))


@pytest.mark.parametrize(
    "rule",
    [
        dvf.Label(),
        dvf.Label(0.1, "commune", "per-m2"),
        dvf.Label(0.1, "commune", reference="median"),
    ],
)
def test_the_estimate_tracks_the_gap_to_the_reference_without_coordinates(sales, rule):
    unplaced = pl.col("longitude", "latitude") * None
    frame = rule.apply(sales.frame()).with_columns(unplaced)
    homes = frame.filter(pl.col("date").dt.year() == 2024).drop_nulls("reference")
    gap = homes.select((pl.col("price") / rule.unit / pl.col("reference")).log()).to_series()
    estimate = features(homes, frame, rule, 6)["dwelling_estimate"]
    assert np.corrcoef(gap, estimate)[0, 1] > 0.7
    assert abs((gap - estimate).mean()) < 0.05


def test_backfitting_reaches_the_penalised_least_squares_solution(sales):
    frame = sales.frame().head(300)
    homes, log_price = Homes.of(frame), (frame["price"] / frame["surface"]).log().to_numpy()
    market = Market(homes)
    for _ in range(300):
        market.learn(homes, log_price)

    def indicators(ids):
        return ids[:, None] == np.unique(ids)

    blocks = [(indicators(homes.month), 1e-9), (homes.traits, 1)]
    blocks += [(indicators(homes.places[place]), k) for place, k in SHRINKAGE.items()]
    design = np.hstack([block for block, _ in blocks])
    penalty = np.diag(np.concatenate([np.full(block.shape[1], k) for block, k in blocks]))
    weighted = design.T * market.weight
    fitted = design @ np.linalg.solve(weighted @ design + penalty, weighted @ log_price)
    np.testing.assert_allclose(market.residual, log_price - fitted, atol=0.01)
