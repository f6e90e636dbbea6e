"""A summary against the same rows in memory."""

import pickle
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import seuil
from seuil.core.areas import AREAS

ROWS = 300_000


def simulated(prevalence=0.05, rows=ROWS):
    draws = np.random.default_rng(0)
    y = draws.random(rows) < prevalence
    return y, draws.normal(size=rows) + 2 * y, draws


SHAPES = {
    "logits": lambda z: 3 * z - 4,
    "near 0": lambda z: expit(20 * z - 300),
    "near 1": lambda z: expit(2 * z + 22),
    "near both": lambda z: expit(30 * z - 30),
    "float32": lambda z: expit(z).astype(np.float32),
    "a crowd beside outliers": lambda z: np.where(z > 5, 1.01e9, 1e9 + z / 100),
    "ties and infinities": lambda z: np.where(abs(z - 1) < 0.5, 1.01, np.where(z > 4, np.inf, z)),
    "large integers": lambda z: 2**60 + (z * 1e5).astype(np.int64),
}


def check_against_rows(ev, exact):
    assert not ev.source.in_memory
    for area in AREAS:
        low, high = ev.area_bounds(area)
        assert low - 1e-14 <= getattr(exact, area) <= high + 1e-14
        assert low <= getattr(ev, area) <= high <= low + 1e-4
    table = ev.table()
    assert np.allclose(table.cells, exact.at(table.threshold).cells, rtol=1e-9, atol=1e-6)
    losses = [(e.rows, e.positives, e.brier, e.log_loss) for e in (ev, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-10, nan_ok=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_counts_are_exact_and_areas_are_bounded(lazy, binned, shape):
    y, z, _ = simulated()
    scores = SHAPES[shape](z)
    ev = seuil.evaluate_frame(lazy({"y": y, "s": scores}), "y", "s")
    check_against_rows(ev, seuil.evaluate(y, scores))


@pytest.mark.parametrize("prevalence", [1e-4, 0.5, 0.9999])
def test_any_prevalence_with_the_default_limits(prevalence):
    y, z, _ = simulated(prevalence, 1_500_000)
    ev = seuil.evaluate_frame(pl.LazyFrame({"y": y, "s": z}), "y", "s")
    check_against_rows(ev, seuil.evaluate(y, z))
    assert len(ev.table().threshold) < 200_000


def test_each_row_finds_its_own_bin_again(binned):
    y, z, _ = simulated(0.001)
    ev = seuil.evaluate_frame(pl.LazyFrame({"y": y, "s": expit(z + 3 * y - 3)}), "y", "s")
    layout, scored = ev.source.summary.layout, ev.source.summary.scored
    ranges = {"low": layout.bins.low, "high": layout.bins.high}
    rows = scored.engine.collect(layout.look_up(scored.engine, scored.rows(), "score", ranges))
    assert rows["score"].is_between(rows["low"], rows["high"]).all()


def test_areas_are_exact_when_the_distinct_scores_fit(lazy):
    y, z, draws = simulated(rows=1_100_000)
    values = np.sort(draws.random(100_000))
    scores = values[(expit(z) * len(values)).astype(int)]
    ev, exact = (
        seuil.evaluate_frame(lazy({"y": y, "s": scores}), "y", "s"),
        seuil.evaluate(y, scores),
    )
    assert ev.table() == exact.table()
    assert ev.area_bounds("pr_auc") == pytest.approx((exact.pr_auc,) * 2, abs=1e-14)


@pytest.fixture(scope="module")
def models(lazy):
    """Two models on weighted and counted rows: summarised, and in memory."""
    y, z, draws = simulated(0.2)
    scores = {"old": expit(z - 2), "new": expit(z - 2 + draws.normal(size=ROWS) / 4)}
    w, n = draws.exponential(size=ROWS), draws.integers(0, 4, ROWS)
    region = pl.Series(["north", "south", None]).gather(draws.integers(0, 3, ROWS))
    frame = lazy({"y": y, **scores, "w": w, "n": n, "region": region})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seuil.tables.engines.summary.EXACT_ROWS", 0)
        both = seuil.evaluate_frame(frame, "y", [*scores], sample_weight="w", counts="n")
    rows = seuil.compare(y, scores, sample_weight=w, counts=n)
    return SimpleNamespace(both=both, rows=rows, ev=both["old"], exact=rows["old"], region=region)


def same(first, second):
    return np.allclose(first.cells, second.cells, rtol=1e-9, atol=1e-6)


def test_weights_and_counts(models):
    check_against_rows(models.ev, models.exact)
    check_against_rows(*(e.with_prevalence(0.01) for e in (models.ev, models.exact)))


def test_any_threshold_is_exact(models):
    inside = models.exact.table().threshold[[5, 100_000, 100_001, 100_002, 200_000]]
    assert not np.isin(inside, models.ev.table().threshold).all()
    thresholds = [*inside, 0.123, 2, -np.inf]
    assert same(models.ev.at(thresholds), models.exact.at(thresholds))
    found, exact = (e.interval("precision", threshold=0.1) for e in (models.ev, models.exact))
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), rel=1e-9)


@pytest.mark.parametrize("goal", ["f1", "precision=0.8", "recall=0.9", "cost=1:5", "top=300000"])
def test_goals_are_served_as_well_as_on_the_rows(models, goal):
    found, exact = models.ev.choose(goal), models.exact.choose(goal)
    assert same(found.point, models.exact.at(found.threshold))
    assert found.value == pytest.approx(exact.value, abs=1e-12 if "top" in goal else 1e-4)


def test_intervals_hold_those_of_the_rows(models):
    for metric in (*AREAS, "brier"):
        found, exact = models.ev.interval(metric), models.exact.interval(metric)
        assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=2e-5)
        assert found.low <= exact.low + 1e-7 < exact.high <= found.high + 1e-7


def test_calibration_and_distribution(models):
    found, exact = (e.calibration() for e in (models.ev, models.exact))
    assert found.main_fields() == pytest.approx(exact.main_fields(), abs=1e-6)
    found, exact = (e.distribution(0.3).frame().to_numpy() for e in (models.ev, models.exact))
    assert np.allclose(found, exact, rtol=1e-9, atol=1e-6)


def test_segments(models):
    found, exact = models.ev.by("region", 0.21), models.exact.by(models.region, 0.21)
    assert [(s.name, s.rows) for s in found.segments] == [(s.name, s.rows) for s in exact.segments]
    assert np.allclose(*(s.frame().drop("segment") for s in (found, exact)), rtol=1e-9, atol=1e-4)


def test_areas_are_compared_in_pairs(models):
    found, exact = (both.difference("new", "old") for both in (models.both, models.rows))
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high), abs=1e-5)
    assert found.better == exact.better == "old"


def test_what_needs_the_rows_says_so(models):
    ev = models.ev
    for ask in (
        lambda: models.both.difference("new", "old", "f1"),
        lambda: models.both.difference("new", "old", method="bootstrap"),
        lambda: ev.choose(seuil.MinCost(fn=[1, 2])),
    ):
        with pytest.raises(seuil.InputError, match="the rows themselves"):
            ask()
    with pytest.raises(seuil.InputError, match="Pass the name of one of its columns"):
        ev.by(models.region, 0.5)
    with pytest.raises(seuil.InputError, match="more than 2,000 segments"):
        ev.by("w", 0.5)


def test_a_pickle_keeps_the_summary_and_not_the_table(models):
    copy = pickle.loads(pickle.dumps(models.ev))
    assert (copy.roc_auc, copy.choose().point) == (models.ev.roc_auc, models.ev.choose().point)
    with pytest.raises(seuil.InputError, match="pickled evaluation holds only its summary"):
        copy.at(models.exact.table().threshold[150_000:150_100])


def test_the_bins_alone_never_part_two_equal_models(binned):
    y, z, _ = simulated(0.3)
    frame = pl.LazyFrame({"y": y, "logit": z, "probability": expit(z)})
    both = seuil.evaluate_frame(frame, "y", ["logit", "probability"])
    assert [both.differences(area)[0].better for area in AREAS] == [None] * 3


def test_exact_summaries_are_compared_and_split_as_their_rows_are(lazy, summarised):
    y, z, draws = simulated(0.3, 500)
    scores, part = {"a": z.round(), "b": (z + draws.normal(size=500)).round()}, z.round(1) % 1 > 0.5
    both = seuil.evaluate_frame(lazy({"y": y, "part": part, **scores}), "y", ["a", "b"])
    rows = seuil.compare(y, scores)
    found, exact = (c.difference("a", "b", "roc_auc", method="delong") for c in (both, rows))
    assert found.statistic == pytest.approx(exact.statistic, rel=1e-10)
    found, exact = both["a"].by("part", 0.5).frame(), rows["a"].by(part, 0.5).frame()
    assert np.allclose(found, exact, rtol=1e-12)
