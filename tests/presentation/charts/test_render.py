"""Charts on matplotlib axes, in a notebook, and laid over one another."""

import base64

import altair as alt
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

import seuil


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def folds(simulated):
    rows = [(simulated.y[i:900:3], simulated.score[i:900:3]) for i in range(3)]
    return rows, [seuil.evaluate(*fold) for fold in rows]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_roc_curve_on_axes_is_scikit_learns_with_its_area_in_the_legend(ax, folds):
    (y, score), ev = folds[0][0], folds[1][0]
    assert ev.plot("roc", 0.4, ax=ax) is ax
    curve, ring = ax.lines[:2]
    fpr, tpr, _ = metrics.roc_curve(y, score, drop_intermediate=False)
    assert curve.get_xydata() == pytest.approx(np.column_stack([fpr, tpr]))
    assert ring.get_xydata()[0] == pytest.approx([(score[c] >= 0.4).mean() for c in (~y, y)])
    area, found = metrics.roc_auc_score(y, score), ev.interval("roc_auc")
    assert legend(ax) == [f"AUC = {area:.3f} [{found.low:.3f}, {found.high:.3f}]", "Random model"]
    assert "false-positive rate" in ax.get_xlabel().lower()


def test_each_model_and_each_choice_has_the_interval_of_its_area_in_the_legend(ax, folds):
    first, second, _ = folds[1]
    seuil.plot({"a": first, "b": second}, ax=ax)
    first.choose().plot(ax=ax)
    a, b = (
        f"AP = {found.estimate:.3f} [{found.low:.3f}, {found.high:.3f}]"
        for found in (ev.interval("average_precision") for ev in (first, second))
    )
    assert {f"a ({a})", f"b ({b})", a} <= set(legend(ax))


def test_the_pr_curve_on_axes_is_in_steps_and_a_second_one_has_its_own_colour(ax, folds):
    for ev in folds[1][:2]:
        ev.pr_curve().plot(ax=ax)
    first, second = (line for line in ax.lines if line.get_label().startswith("AP"))
    assert (first.get_drawstyle(), first.get_color() != second.get_color()) == ("steps-pre", True)
    assert first.get_label() == f"AP = {metrics.average_precision_score(*folds[0][0]):.3f}"
    assert legend(ax).count("Random model") == 1


@pytest.mark.parametrize("kind", ["gain", "thresholds", "reliability", "decision"])
def test_axes_get_the_points_of_the_altair_chart(ax, folds, kind):
    ev = folds[1][0]
    ev.plot(kind, 0.4, ax=ax, lang="fr")
    layers = ev.plot(kind, 0.4).layer
    rows = next(layer.data["values"] for layer in layers if "series" in layer.data["values"][0])
    expected = [[row["x"], row["y"]] for row in rows if row["series"] == rows[0]["series"]]
    assert ax.lines[0].get_xydata().tolist() == expected
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel()
    assert "0,2" in [label.get_text() for label in ax.get_xticklabels()]


def test_what_cannot_go_on_axes_says_why(ax, folds):
    seuil.evaluate([1, 1], [1, 2]).plot("roc", ax=ax)
    assert "no negatives" in ax.texts[0].get_text().replace("\n", " ")
    with pytest.raises(seuil.InputError, match="one matplotlib Axes"):
        folds[1][0].plot(ax=Figure().subplots(2))
    with pytest.raises(seuil.InputError, match="Only curves"):
        folds[1][0].at(0.4).plot(ax=ax)


@pytest.mark.parametrize(
    ("kind", "area"), [("roc", metrics.roc_auc_score), ("pr", metrics.average_precision_score)]
)
def test_the_mean_of_folds_has_the_mean_of_their_areas(ax, folds, kind, area):
    seuil.plot(folds[1], kind, ax)
    expected = np.mean([area(*fold) for fold in folds[0]])
    (mean,) = (line for line in ax.lines if line.get_label().startswith("Mean"))
    assert mean.get_label().endswith(f" = {expected:.3f})")
    assert np.trapezoid(mean.get_ydata(), mean.get_xdata()) == pytest.approx(expected, abs=3e-3)


def test_named_evaluations_keep_their_names_as_text(ax, folds):
    seuil.plot({"_train": folds[1][0], r"$\nope$": folds[1][1]}, "decision", ax)
    ax.figure.draw_without_rendering()
    assert legend(ax)[:2] == [" _train", r"\$\nope\$"]


@pytest.mark.parametrize("given", [{}, {"a": [0.1, 0.2]}, "pr", 3])
def test_plot_takes_only_evaluations(given):
    with pytest.raises(seuil.InputError, match="evaluations"):
        seuil.plot(given)


def test_a_notebook_gets_a_picture_that_needs_no_network(folds):
    a, b = (ev.plot() for ev in folds[1][:2])
    for chart in (a.properties(width=300), (a + b) | b):
        bundle, _ = chart._repr_mimebundle_()
        assert "text/html" not in bundle
        assert base64.b64decode(bundle["image/png"]).startswith(b"\x89PNG")
    with alt.renderers.enable("html"):
        assert "text/html" in a._repr_mimebundle_()


def test_added_charts_get_a_colour_each_and_lose_the_title_of_the_first(folds, tmp_path):
    a, b, c = (ev.plot("roc") for ev in folds[1])
    before = a.to_dict(validate=False)
    rule = alt.Chart(alt.Data(values=[{"at": 0.5}])).mark_rule(color="red").encode(x="at:Q")
    (a + b + c + rule).save(tmp_path / "sum.svg")
    picture = (tmp_path / "sum.svg").read_text("utf-8")
    assert all(picture.count(f">AUC = {ev.roc_auc:.3f} [") == 1 for ev in folds[1])
    assert all(f'stroke="{colour}"' in picture for colour in ("#009e73", "#b8569b", "red"))
    assert "Finding" not in picture
    assert a.to_dict(validate=False) == before
