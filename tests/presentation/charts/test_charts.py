"""What each chart draws, read from its data."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import seuil
from seuil.presentation.charts import draw, theme
from seuil.presentation.charts.theme import MOST_POINTS, thin
from seuil.presentation.text.words import Words


def rows_of(spec, mark, having="x"):
    """The data of the last layer of that mark."""
    layers = [
        layer["data"]["values"]
        for layer in spec["layer"]
        if (layer["mark"] if isinstance(layer["mark"], str) else layer["mark"]["type"]) == mark
    ]
    return [rows for rows in layers if rows and having in rows[0]][-1]


def curve_of(spec):
    return np.array([(row["x"], row["y"]) for row in rows_of(spec, "line", "series")]).T


@pytest.fixture(scope="module")
def results(simulated):
    y, score = simulated.y, simulated.score
    ev = seuil.evaluate(y, score)
    both = seuil.compare(y, {"new": score, "old": simulated.worse})
    errors = seuil.explain_errors(y, score, {"age": simulated.age}, threshold=0.4)
    segments = ev.by(simulated.shop, 0.4)
    return {
        "evaluation": ev,
        "roc": ev.roc_curve(),
        "gain": ev.gain_curve(),
        "table": ev.table(),
        "point": ev.at(0.4),
        "choice": ev.choose(),
        "stored choice": pickle.loads(pickle.dumps(ev.choose())),
        "stored unmet choice": pickle.loads(pickle.dumps(ev.choose("precision=0.999"))),
        "interval": ev.interval("roc_auc"),
        "comparison": both,
        "difference": both.difference("new", "old"),
        "segments": segments,
        "segment": segments.segments[0],
        "gaps": segments.gaps(),
        "summary": ev.summary(0.4),
        "deciles": ev.deciles(),
        "decision": ev.decision_curve(),
        "distribution": ev.distribution(0.4),
        "calibration": ev.calibration(),
        "errors": errors,
        "slice": errors.findings[0],
        "profile": errors.profiles[0],
        "backtest": seuil.backtest(y, score, simulated.date, goal="precision=0.7"),
        "undefined": seuil.evaluate([0, 0], [1, 2]),
    }


def test_every_result_saves_as_a_valid_chart(results, tmp_path):
    for number, (name, result) in enumerate(results.items()):
        path = tmp_path / f"{name}.svg"
        result.plot(lang=("en", "fr")[number % 2]).save(path)
        texts = "".join(ElementTree.parse(path).getroot().itertext())
        assert len(texts) > 30, name
        assert "NaN" not in texts, name


def test_charts_save_as_png_and_stand_side_by_side(results, tmp_path):
    ev = results["evaluation"]
    (ev.plot("pr", threshold=0.4) | ev.plot("thresholds")).save(tmp_path / "both.png")
    assert (tmp_path / "both.png").read_bytes().startswith(b"\x89PNG")


def test_the_pr_curve_is_drawn_in_steps_whose_area_is_the_average_precision(simulated):
    # Thinning moves no point further than one of the 200 columns.
    for rows, tolerance in ((300, 1e-12), (None, 1 / 200)):
        y, score = simulated.y[:rows], simulated.score[:rows]
        spec = draw(seuil.evaluate(y, score), Words())
        recall, precision = curve_of(spec)
        assert spec["layer"][-2]["mark"]["interpolate"] == "step-before"
        area = np.diff(recall) @ precision[1:]
        assert area == pytest.approx(metrics.average_precision_score(y, score), abs=tolerance)


def test_a_thinned_roc_curve_keeps_its_area(simulated):
    fpr, tpr = curve_of(draw(seuil.evaluate(simulated.y, simulated.score), Words(), "roc"))
    assert len(fpr) <= MOST_POINTS + 1
    expected = metrics.roc_auc_score(simulated.y, simulated.score)
    assert np.trapezoid(tpr, fpr) == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 2**32), st.integers(1, 20_000))
def test_thinning_keeps_the_ends_and_every_lone_peak_and_dip(seed, length):
    draws = np.random.default_rng(seed)
    x, y = np.cumsum(draws.random(length) < 0.5) / 7, draws.random(length)
    peak, dip = draws.integers(length, size=2)
    y[peak], y[dip] = 2, -1
    kept = thin(x, y)
    assert len(kept) <= MOST_POINTS
    assert {0, length - 1, peak, dip} <= set(kept)
    assert (np.diff(kept) > 0).all()


def test_a_choice_rings_its_own_point(results):
    choice = results["choice"]
    (ring,) = rows_of(draw(choice, Words()), "point")
    assert (ring["x"], ring["y"]) == pytest.approx((choice.point.recall, choice.point.precision))


@pytest.mark.parametrize("scores", ["continuous", "hard", "grades"])
def test_each_colour_of_the_distribution_covers_its_share_of_the_class(simulated, scores):
    y, score = simulated.y, simulated.score
    score, threshold = {
        "continuous": (score, 0.3333),
        "hard": (1.0 * (score > 0.5), 1),
        "grades": (np.rint(5 * score), 3),
    }[scores]
    spec = draw(seuil.evaluate(y, score).distribution(threshold), Words())
    areas = dict.fromkeys(spec["layer"][0]["encoding"]["color"]["scale"]["domain"], 0)
    for bar in rows_of(spec, "rect"):
        areas[bar["series"]] += (bar["x2"] - bar["x"]) * bar["y"]
    found, missed, alarms, quiet = areas.values()
    assert found / (found + missed) == pytest.approx((score[y] >= threshold).mean(), abs=2e-3)
    assert alarms / (alarms + quiet) == pytest.approx((score[~y] >= threshold).mean(), abs=2e-3)


def test_the_matrix_puts_each_count_in_its_own_colour():
    spec = draw(seuil.OperatingPoint(0.5, tp=1, fp=20, fn=300, tn=4000), Words())
    boxes, counts = spec["layer"][0:12:3], spec["layer"][1:12:3]
    seen = {
        b["mark"]["color"]: c["data"]["values"][0]["text"]
        for b, c in zip(boxes, counts, strict=True)
    }
    assert seen[theme.OUTCOMES["fp"]] == "20 false positives"
    assert seen[theme.OUTCOMES["fn"]] == "300 false negatives"


def test_a_backtest_marks_the_periods_that_broke_the_floor(simulated):
    late = simulated.date >= np.datetime64("2024-06-01")
    score = np.where(late, simulated.score**0.2, simulated.score)
    backtest = seuil.backtest(simulated.y, score, simulated.date, goal="precision=0.7")
    marked = rows_of(draw(backtest, Words(), "precision"), "point")
    assert [backtest.periods[int(row["x"])].label for row in marked] == ["2024-06"]


def test_an_undefined_chart_says_why_and_an_unknown_one_is_refused(results):
    title = " ".join(draw(seuil.evaluate([1, 1], [1, 2]), Words(), "roc")["title"]["text"])
    assert title == "The ROC curve is undefined: there are no negatives."
    with pytest.raises(seuil.InputError, match='Did you mean "roc"'):
        results["evaluation"].plot("rocc")
    with pytest.raises(seuil.InputError, match='Did you mean "age"'):
        results["errors"].plot("Age")


def test_a_choice_is_titled_with_what_to_expect_of_it(results):
    title = " ".join(results["choice"].plot().to_dict()["title"]["text"])
    assert title.startswith(
        f"Expected precision: {100 * results['choice'].expected.precision:.0f}%"
    )
    assert title in " ".join(results["choice"].message.splitlines())


def test_categories_that_share_a_row_are_not_named_after_the_first(simulated):
    shop = np.char.add("shop ", (simulated.age % 30).astype(str))
    errors = seuil.explain_errors(simulated.y, simulated.score, {"shop": shop}, 0.4)
    assert rows_of(draw(errors, Words(), "shop")["hconcat"][0], "text")[-1]["text"] == "(others)"


def test_charts_keep_their_own_colours_side_by_side(results, tmp_path):
    charts = [results[name].plot() for name in ("choice", "comparison", "distribution")]
    (charts[0] | charts[1] | charts[2]).save(tmp_path / "all.svg")
    picture = (tmp_path / "all.svg").read_text("utf-8")
    assert all(colour in picture for colour in [*theme.OUTCOMES.values(), theme.SERIES[1]])
    assert picture.count(">new (AP = 0.") == 1


def test_a_notebook_shows_the_main_figures_above_the_table(results):
    for name in ("calibration", "distribution", "errors", "slice", "backtest"):
        words, table = results[name]._repr_html_().split("<table", 1)
        assert results[name].message.splitlines()[0] in words
        assert results[name].frame().columns[0] in table
    assert f"{results['calibration'].discrimination:.3g}" in results["calibration"].message


def test_extreme_scores_do_not_squeeze_the_threshold_axis(simulated):
    def scale(scores):
        spec = draw(seuil.evaluate(simulated.y, scores), Words(), "thresholds")
        return spec["encoding"]["x"]["scale"]

    assert scale(simulated.score / (1 - simulated.score))["type"] == "log"
    with_sentinels = np.concatenate([[-9999, 9999], simulated.score[2:]])
    assert scale(with_sentinels)["domain"] == pytest.approx([0, 1], abs=0.01)


def test_results_of_weighted_rows_name_their_weight(simulated):
    ev = seuil.evaluate(simulated.y, simulated.score, sample_weight=pl.Series("sum", simulated.age))
    segments, choice = ev.by(simulated.shop, 0.4), ev.choose()
    curves = ev.pr_curve(), ev.roc_curve(), ev.gain_curve(), ev.decision_curve(), ev.deciles()
    for result in (*curves, segments, segments.gaps(), ev.summary(0.4), choice, choice.expected):
        chart = str(result.plot().to_dict(validate=False))
        assert re.search(r"\bsum\b", chart), type(result)
        assert not re.search("of rows|flagged rows", chart), type(result)


def test_the_chart_of_gaps_claims_only_a_gap_that_the_rows_show(simulated):
    ev = seuil.evaluate(simulated.y, simulated.score)
    young, found = simulated.age < 30, simulated.score >= 0.4
    gap = found[simulated.y & ~young].mean() - found[simulated.y & young].mean()
    real, none = (
        " ".join(draw(ev.by(s, 0.4).gaps(), Words())["title"]["text"])
        for s in (young, simulated.shop)
    )
    assert real == f"Recall differs between segments, by {gap:.3f}"
    assert none.startswith(Words()("charts.gaps-unsure"))
