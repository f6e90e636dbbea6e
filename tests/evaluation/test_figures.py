import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from scipy import stats
from sklearn import metrics

import seuil
from benchmarks import promises
from seuil.core import areas
from seuil.core.ranking.lookup import locate
from seuil.inference import influence
from tests import oracle

Y, S = oracle.simulated(3000, 0.1)
EV = seuil.evaluate(Y, S)
SHOP = np.random.default_rng(0).integers(1, 12, len(Y))


@given(oracle.samples(oracle.st.integers(0, 6)), oracle.st.sampled_from([0.05, 0.3, 0.5, 1]))
def test_gini_ks_and_partial_auc_agree_with_scikit_learn_and_scipy(sample, max_fpr):
    y, s, counts = sample
    ev = seuil.evaluate(y, s, counts=counts)
    assume(0 < ev.positives < ev.rows)
    y, s = (np.repeat(column, counts or 1) for column in (np.array(y, bool), s))
    assert ev.gini == pytest.approx(2 * metrics.roc_auc_score(y, s) - 1, abs=1e-12)
    with np.errstate(all="ignore"):
        widest = max(abs((s[y] >= t).mean() - (s[~y] >= t).mean()) for t in s)
    assert ev.ks == pytest.approx(widest, abs=1e-12)
    assert ev.partial_auc(max_fpr) == pytest.approx(metrics.roc_auc_score(y, s, max_fpr=max_fpr))
    for name in "gini", "ks", "partial_auc":
        found = ev.interval(name)
        assert found.low <= found.estimate <= found.high <= 1


def test_ks_is_scipys_whichever_class_scores_higher():
    assert EV.ks == pytest.approx(stats.ks_2samp(S[Y], S[~Y]).statistic)
    turned = seuil.evaluate(Y, -S).interval("ks")
    assert turned.to_dict() == pytest.approx(EV.interval("ks").to_dict())


def test_the_influence_on_a_partial_area_is_its_slope():
    y, s = Y[:200], S[:200].round(2)
    ranking, area = seuil.evaluate(y, s).ranking, areas.partial_roc_auc(0.213)
    estimate = areas.measure_area(area, ranking)
    found = influence.partial_roc_auc(ranking.cumulative_counts(), estimate, max_fpr=0.213)
    for row, cell in enumerate(locate(ranking.thresholds, s)):
        nudged = seuil.evaluate(y, s, sample_weight=1 + 1e-6 * (np.arange(200) == row))
        slope = (areas.measure_area(area, nudged.ranking) - estimate) / 1e-6
        assert found[not y[row]][cell] == pytest.approx(slope, abs=2e-3)


def test_likelihood_ratios_are_scikit_learns():
    point = EV.at(0.3)
    expected = metrics.class_likelihood_ratios(Y, S >= 0.3)
    assert (point.lr_positive, point.lr_negative) == pytest.approx(expected)
    assert (point.sensitivity, point.ppv) == (point.recall, point.precision)
    perfect = seuil.evaluate([0, 1] * 20, [0, 1] * 20).interval("lr_positive", threshold=1)
    assert 3 < perfect.low < perfect.estimate == perfect.high == math.inf


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("sensitivity=0.9", seuil.MinRecall(0.9)),
        ("PPV=70%", seuil.MinPrecision(0.7)),
        ("specificity=0.9", seuil.MaxFPR(0.1)),
        ("f1,specificity=0.99", seuil.FBeta(floor=seuil.MaxFPR(0.01))),
    ],
)
def test_goals_take_the_clinical_names(text, goal):
    assert EV.choose(text).goal == goal


def test_a_suggestion_never_leads_to_another_metric():
    assert EV.interval("ppv", threshold=0.3).low == EV.interval("precision", threshold=0.3).low
    with pytest.raises(seuil.InputError, match='Did you mean "sensitivity"'):
        EV.interval("sensitivty", threshold=0.3)
    with pytest.raises(seuil.InputError, match="Did you mean recall"):
        EV.choose("sensitivty=0.9")
    with pytest.raises(seuil.InputError, match=r"not a goal\. Write"):
        EV.choose("fnr=0.1")


def test_the_summary_holds_the_interval_of_each_metric():
    summary = EV.summary(0.3, confidence_level=0.9)
    assert summary["sensitivity"] == EV.interval("recall", threshold=0.3, confidence_level=0.9)
    table = summary.frame()
    assert (table["low"] < table["estimate"]).all()
    assert (table["estimate"] < table["high"]).all()
    assert table.filter(metric="mcc")["estimate"][0] == pytest.approx(
        metrics.matthews_corrcoef(Y, S >= 0.3)
    )


def test_deciles_are_pandas_quantile_bands():
    bands = pd.Series(Y).groupby(pd.qcut(-S, 10, labels=False))
    found = EV.deciles()
    assert found.rows.tolist() == bands.size().tolist()
    assert found.positives.tolist() == bands.sum().tolist()
    assert found.lift == pytest.approx(bands.mean() / Y.mean())
    exact = stats.binomtest(found.positives[1], 300).proportion_ci()
    assert (found.rate_low[1], found.rate_high[1]) == pytest.approx(tuple(exact))


@given(oracle.samples(oracle.st.integers(0, 6)), oracle.st.integers(1, 12))
def test_deciles_keep_ties_whole_and_count_every_row(sample, n):
    y, s, w = sample
    found = seuil.evaluate(y, s, sample_weight=w).deciles(n)
    y, s, w = np.array(y, bool), np.array(s), np.array(w or [1] * len(y))
    band = (s[:, np.newaxis] < found.min_score[:-1]).sum(axis=1)
    assert found.rows.tolist() == np.bincount(band).tolist()
    assert found.rate == pytest.approx(np.bincount(band, w * y) / np.bincount(band, w))
    assert found.max_score.tolist() == [s[(band == b) & (w > 0)].max() for b in found.band - 1]
    assert len(found.band) <= n


def test_net_benefit_follows_its_formula():
    weights = np.random.default_rng(0).random(len(Y))
    curve = seuil.evaluate(Y, S, sample_weight=weights).decision_curve([0.05, 0.3])
    for t, benefit, everyone, *_ in zip(*curve.frame().iter_columns(), strict=True):
        worth = np.where(Y, 1, -t / (1 - t))
        assert benefit == pytest.approx(np.average(worth * (t <= S), weights=weights))
        assert everyone == pytest.approx(np.average(worth, weights=weights))
    with pytest.raises(seuil.InputError, match="calibration"):
        seuil.evaluate(Y, S * 100).decision_curve()


def test_an_engine_gives_the_same_figures(in_engine):
    ev = in_engine(Y, S)
    assert (ev.ks, ev.partial_auc()) == pytest.approx((EV.ks, EV.partial_auc()))
    assert ev.deciles() == EV.deciles()
    assert ev.decision_curve() == EV.decision_curve()
    assert ev.summary(0.3).frame()["low"].to_list() == pytest.approx(EV.summary(0.3).frame()["low"])
    assert ev.choose("precision=0.6") == EV.choose("precision=0.6")


def test_gaps_are_the_range_of_each_metric():
    gaps = EV.by(SHOP, 0.3).gaps()
    shares = pd.Series(S >= 0.3).groupby(SHOP).mean()
    recalls = pd.Series(S[Y] >= 0.3).groupby(SHOP[Y]).mean()
    for gap, values in (gaps["flagged_share"], shares), (gaps["sensitivity"], recalls):
        assert (gap.highest, gap.lowest) == (values.idxmax(), values.idxmin())
        assert gap.difference == pytest.approx(values.max() - values.min())
        assert gap.ratio == pytest.approx(values.min() / values.max())
        assert (gap.difference_low, gap.ratio_high) == (0, 1)
    unfair = seuil.evaluate(Y, S - 0.3 * (SHOP < 5)).by(SHOP < 5, 0.3).gaps()["recall"]
    assert 0 < unfair.difference_low < unfair.difference < unfair.difference_high
    assert unfair.ratio_low < unfair.ratio < unfair.ratio_high < 1


def test_the_intervals_of_a_gap_cover():
    assert min(promises.gap_coverage((0.9, 0.6, 0.7), 40, 100).values()) >= 0.93


def test_several_columns_are_crossed(in_engine):
    table = pl.DataFrame({"y": Y, "s": S, "shop": SHOP % 2, "web": np.arange(len(Y)) % 3 > 0})
    expected = table.group_by("shop", "web").len().sort("shop", "web").rows()
    for by in (
        EV.by(table.select("shop", "web"), 0.3),
        EV.by(table.select("shop", "web").to_pandas(), 0.3),
        EV.by([table["shop"], table["web"]], 0.3),
        seuil.evaluate_frame(table, "y", "s").by(["shop", "web"], 0.3),
    ):
        assert by.frame().select("shop", "web", "rows").rows() == expected


def test_segments_keep_their_natural_order_and_write_to_csv():
    assert EV.by(SHOP.astype(str), 0.3).frame()["segment"].to_list() == list(map(str, range(1, 12)))
    bands = EV.by(pd.cut(SHOP, [0, 2, 10, 20]), 0.3)
    assert bands.frame().sort("segment").write_csv().count("\n") == 4
    assert bands.frame()["segment"].to_list() == ["(0, 2]", "(2, 10]", "(10, 20]"]
    named = pd.cut(pd.Series(SHOP), [0, 2, 10, 20], labels=["low", "mid", "high"])
    assert [segment.name for segment in EV.by(named, 0.3).segments] == ["low", "mid", "high"]
    assert "precision" in repr(bands)


def test_results_give_plain_json_and_compare_by_value():
    def results(scores):
        ev, both = seuil.evaluate(Y, scores), seuil.compare(Y, {"a": scores, "b": S.round(1)})
        by = ev.by(SHOP, 0.3)
        figures = ev.at(0.3), ev.table(), ev.pr_curve(), ev.decision_curve(), ev.interval("ks")
        tables = by, by.gaps(), ev.summary(0.3), ev.deciles(), both, both.differences()
        return ev, *figures, *tables, ev.choose(), ev.choose("precision=0.999")

    for one, same, other in zip(results(S), results(S.copy()), results(S[::-1]), strict=True):
        assert one == same
        assert one != other
        assert json.loads(json.dumps(one.to_dict(), allow_nan=False)) == one.to_dict()
        assert len(one.frame())


@pytest.mark.parametrize("changed", ["scores", "weights"])
def test_a_reused_buffer_is_refused_or_changes_nothing(changed):
    buffers = {"scores": S.copy(), "weights": 1.0 + SHOP}
    ev = seuil.evaluate(Y, buffers["scores"], sample_weight=buffers["weights"])
    both = seuil.compare(
        Y, {"a": buffers["scores"], "b": S**2 + SHOP / 99}, None, buffers["weights"]
    )
    spread, rare = ev.distribution(0.3), ev.with_prevalence(0.01)
    gap = both.differences("roc_auc", method="bootstrap", n_resamples=20)
    area = metrics.roc_auc_score(Y, S, sample_weight=1.0 + SHOP)
    buffers[changed][:] = buffers[changed][::-1].copy()
    assert ev.roc_auc == pytest.approx(area)
    assert both.differences("roc_auc", method="bootstrap", n_resamples=20) == gap
    for use in lambda: ev.by(SHOP, 0.3), lambda: rare.by(SHOP, 0.3), spread.mistakes:
        with pytest.raises(seuil.InputError, match="have changed"):
            use()


def test_an_infinite_likelihood_ratio_has_bounds_with_groups():
    found = seuil.evaluate([0, 1] * 6, [0, 1] * 6, groups=range(12)).summary(1)["lr_positive"]
    assert 0 < found.low < found.high == math.inf
