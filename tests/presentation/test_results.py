"""What results say when they are printed or drawn in Python, with no page around them."""

import math
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from skops import io as skops

import seuil
from seuil.presentation.text.sentences import difference_in_words
from seuil.presentation.text.words import Words
from tests.phrases import says

RNG = np.random.default_rng(3)
Y = RNG.random(3000) < 0.1
SCORE = (1 / (1 + np.exp(3 - RNG.normal(size=3000) - 2 * Y))).astype(np.float32)
AMOUNT = pl.Series("amount", RNG.lognormal(4, 1, 3000) * (RNG.random(3000) < 0.8))
SHOP = RNG.choice(["a", "b", "c"], 3000)


def heading(chart):
    title = chart.to_dict()["title"]
    return " ".join([*title["text"], *title["subtitle"]])


@pytest.mark.parametrize("weights", [None, AMOUNT])
def test_printed_figures_name_their_weight(weights):
    ev = seuil.evaluate(Y, SCORE, sample_weight=weights)
    by, choice = ev.by(SHOP, 0.3), ev.choose()
    both = seuil.compare(Y, {"a": SCORE, "b": -SCORE}, sample_weight=weights)
    tables = [ev.table()[:3], ev.summary(0.3), ev.deciles(), by, by.gaps(), both]
    for result in (ev, ev.at(0.3), choice, choice.point, choice.expected, *tables):
        for text in (repr(result), result._repr_html_()):
            assert ("weighted by amount" in text) == (weights is not None), text


def test_a_comparison_prints_long_names_whole():
    names = [f"score_of_the_gradient_boosting_model_of_march_{end}" for end in ("tuned", "plain")]
    printed = repr(seuil.compare(Y, dict(zip(names, (SCORE, -SCORE), strict=True))))
    assert all(name in printed for name in names)


def test_the_table_quotes_the_threshold_that_is_chosen_and_given_ones_as_they_are():
    ev = seuil.evaluate(Y, SCORE, sample_weight=AMOUNT)
    assert f"threshold of {ev.choose().threshold} " in heading(ev.table().plot())
    assert heading(ev.table().plot()).startswith("Weighted by amount")
    assert "threshold of 0.234567 " in heading(ev.at([0.01, 0.234567, 0.9]).plot())


def test_a_forecast_comes_with_its_confidence_interval(tmp_path):
    choice = seuil.evaluate(Y, SCORE).choose()
    choice.save(tmp_path / "choice.json")
    found = choice.interval("precision")
    for each in (choice, seuil.Choice.load(tmp_path / "choice.json")):
        expected = pickle.loads(pickle.dumps(each.expected))
        assert f"precision_low={found.low:.4g}, precision_high={found.high:.4g}" in repr(expected)
        assert expected.to_dict()["recall_low"] == choice.interval("recall").low
        for chart in (each.plot(), expected.plot()):
            assert f"95% CI {found.low:.0%} to {found.high:.0%}" in heading(chart)


def test_a_better_threshold_is_the_chosen_one_and_has_its_forecast():
    ev = seuil.evaluate(Y, SCORE / 5)
    finding = next(f for f in ev.findings if f.code == "poor-default-threshold")
    choice = ev.choose("f1")
    f1 = choice.interval("f1")
    assert f"threshold of {choice.threshold} " in finding.message
    assert says(
        finding.message,
        "findings.better-threshold",
        best_f1=f1.estimate,
        best_f1_low=f1.low,
        best_f1_high=f1.high,
    )


def test_a_choice_keeps_its_classes_through_skops():
    choice = seuil.evaluate(Y, SCORE).choose()
    data = skops.dumps(choice)
    again = skops.loads(data, trusted=skops.get_untrusted_types(data=data))
    assert again == choice
    assert np.array_equal(again.flag(np.column_stack([1 - SCORE, SCORE])), choice.flag(SCORE))


def test_infinite_thresholds_are_put_in_words():
    ev = seuil.evaluate([1, 0, 1, 0, 1] * 9, [-math.inf, -math.inf, 1, 0, math.inf] * 9)
    assert says(ev.choose("recall=0.8").message, "decision.rule-everything")
    assert says(ev.choose("top=3").message, "decision.over-budget")


def test_a_range_that_leaves_out_zero_explains_why_it_settles_nothing():
    found = seuil.compare(Y, {"a": SCORE, "b": -SCORE}).differences()[0]
    unsure = replace(found, p_value=0.09, unadjusted_p_value=0.03, better=None)
    assert says(difference_in_words(unsure, seuil.FBeta(), Words()), "summary.adjusted")
    assert not says(difference_in_words(found, seuil.FBeta(), Words()), "summary.adjusted")


@pytest.mark.parametrize("weights", [None, AMOUNT])
@pytest.mark.parametrize("n", [2, 3, 10])
def test_a_large_tie_does_not_swallow_the_scores_above_it(n, weights):
    score = np.where(SCORE > 0.6, SCORE, 0)
    bands = seuil.evaluate(Y, score, sample_weight=weights).deciles(n)
    assert len(bands.rows) == 2
    assert bands.min_score[0] > 0 == bands.max_score[1]
    assert bands.rows[0] == (score >= bands.min_score[0]).sum()


@pytest.mark.parametrize("groups", [None, np.arange(3000) // 3])
def test_slices_count_rows_of_weight_zero_as_rows(groups):
    score = np.where(Y & (SHOP == "a"), SCORE / 10, SCORE)
    errors = seuil.explain_errors(
        Y, score, {"shop": SHOP}, 0.1, sample_weight=AMOUNT, groups=groups
    )
    weak, inside, missed = errors.findings[0], SHOP == "a", Y & (score < 0.1)
    assert (weak.rows, weak.rate.rows) == (inside.sum(), (inside & Y).sum())
    assert weak.rate.hits == (inside & missed).sum()
    amount = AMOUNT.to_numpy()
    assert weak.rate.estimate == pytest.approx(
        amount[inside & missed].sum() / amount[inside & Y].sum()
    )
    assert errors.frame()["rows"].sum() == 3000


def test_rows_of_weight_zero_make_no_rate_printable_and_no_fifth_group():
    shop = np.where(np.arange(3000) < 50, "rare", "usual")
    weights = np.where(np.arange(3000) < 10, 0, 1.0)
    groups = (np.arange(3000) // 10 - 5) % 300
    groups[:10] = groups[10]
    order = slice(None, None, -1)
    errors = seuil.explain_errors(
        Y[order], SCORE[order], {"shop": shop[order]}, 0.3,
        sample_weight=weights[order], groups=groups[order],
    )  # fmt: skip
    assert "rare" not in str(errors.to_dict())
    errors = seuil.explain_errors(Y, SCORE, {"shop": shop}, 0.3, sample_weight=shop == "usual")
    assert "nan" not in heading(errors.plot("shop")).lower()
    assert not errors.profiles[0].levels[1].false_alarm_rate.is_printable


def test_the_ring_of_a_reliability_curve_stands_at_the_threshold():
    from matplotlib.figure import Figure

    ev = seuil.evaluate([0, 1, 0, 1, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.9])
    ax = ev.plot("reliability", 0.45, ax=Figure().subplots())
    rings = [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "o"]
    rings += [dots.get_offsets().tolist() for dots in ax.collections]
    assert [[0.45, pytest.approx(2 / 3, abs=1e-3)]] in rings
