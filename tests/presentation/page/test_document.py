"""The page's text and file, and `seuil.report`."""

import html
import re

import altair as alt
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seuil
from seuil.presentation.page import Bullets, Page, Report, Section, Table
from seuil.presentation.page.explorer import stops
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, AssessmentOptions
from tests.phrases import says


def text_of(page):
    """What a reader sees."""
    body = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


def test_the_page_opens_with_what_to_expect_of_new_rows():
    draws = np.random.default_rng(3)
    y = draws.random(150) < 0.2
    score = (y + draws.normal(size=150)).round(2)
    choice = seuil.evaluate(y, score).choose()
    right, missed = (
        round(100 * v) for v in (choice.expected.precision, 1 - choice.expected.recall)
    )
    assert right != round(100 * choice.point.precision)
    opening = text_of(seuil.report(y, score).html)[:900]
    assert says(opening, "page.rule", threshold=choice.threshold)
    assert f"{right} {Words()('page.right')}" in opening
    assert f"{missed} {Words()('page.missed')}" in opening
    assert f"{(score >= choice.threshold).sum()} alerts in these 150 rows" in opening
    found = choice.interval("precision")
    assert f"95% CI {100 * found.low:.0f} to {100 * found.high:.0f}." in opening


def test_no_row_and_no_tiny_slice_is_on_the_page_unless_mistakes_are_asked_for(simulated):
    shop = simulated.shop.astype(object)
    worst = np.flatnonzero(~simulated.y)[simulated.score[~simulated.y].argsort()[-4:]]
    shop[worst] = "tiny-shop"
    features = {"shop": shop, "customer": [f"person-{n}" for n in range(len(shop))]}
    arguments = (simulated.y, simulated.score, features)
    page = seuil.report(*arguments, by=shop).html
    assert "north" in page
    assert "tiny-shop" not in page
    assert "person-" not in page
    assert sum(repr(score) in page for score in simulated.score.tolist()) <= 2  # thresholds
    listed = re.findall(r"person-(\d+)", seuil.report(*arguments, mistakes=2, show="customer").html)
    assert listed[:2] == [str(row) for row in worst[:-3:-1]]
    assert len(listed) == 4


@pytest.mark.slow
def test_a_page_details_fewer_models_rather_than_outgrow_its_limit(simulated, monkeypatch):
    scores = {"worse": simulated.worse, "better": simulated.score}
    page = seuil.report(simulated.y, scores).html
    assert len(page.encode()) < 2_000_000 / 2
    assert not re.search(r"https?:|//[a-z]|\bsrc=|@import", page)
    monkeypatch.setattr("seuil.presentation.page.document.MOST_BYTES", len(page) - 1)
    smaller = seuil.report(simulated.y, scores).html
    assert len(smaller.encode()) < len(page)
    assert "The decision better Flag" in text_of(smaller)
    assert "The decision worse" not in text_of(smaller)


def test_the_page_does_not_grow_with_the_rows():
    draws, rows = np.random.default_rng(0), 300_000
    y = draws.random(rows) < 0.3
    page = seuil.report(y, 1 / (1 + np.exp(1 - 2 * y - draws.normal(size=rows)))).html
    assert len(page.encode()) < 400_000


def test_a_summary_of_weighted_rows_gives_a_page_with_sections_of_ones_own(simulated, in_engine):
    weights = np.where(simulated.y, 0.5, 2)
    summary = in_engine(simulated.y, simulated.score, weights)
    chart = alt.Chart(pl.DataFrame({"x": [1, 2]}), title="My chart").mark_tick().encode(x="x")
    blocks = ["<i>Text</i>", Bullets(["An item"]), Table(["Name"], [["A cell"]]), chart]
    page = Report(
        Assessment({"summary": summary}, AssessmentOptions(given=[seuil.Choice.given(0.4)])),
        title="My title",
        opening=["My opening.", "My method."],
        headlines=("alerts in 100 are frauds", "frauds in 100 slip by"),
        sections=[Section("Mine", blocks)],
        noindex=True,
    ).html
    text = text_of(page)
    assert "Mine <i>Text</i> An item Name A cell My chart" in text
    assert text.index("My opening.") < text.index(Words()("page.rule", threshold=0.4))
    assert text.index("frauds in 100 slip by") < text.index("My method.")
    assert f" {(~simulated.y & (simulated.score >= 0.4)).sum()} false positives" in text
    assert '<meta name="robots" content="noindex">' in page


def test_the_same_rows_give_the_same_page_from_columns_or_from_their_evaluation():
    y, score = [0, 1, 0, 1, 1], [0.1, 0.9, 0.6, 0.4, 0.7]
    report = seuil.report(y, score)
    assert seuil.report(seuil.evaluate(y, score)).html == report.html
    assert html.escape(report.html) in report._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"drop": "x"}, "Pass features="),
        ({"features": {"email": ["a", "b"]}, "drop": "emial"}, 'Did you mean "email"'),
        ({"features": {"x": [1, 2]}, "drop": "x", "show": ["x"]}, "both drop and show"),
        ({"threshold": [0.1, 0.2]}, "one threshold"),
        ({"lang": "de"}, "Unknown language"),
        ({"mistakes": 51}, "from 0 to 50"),
        ({"y_score": None}, "Pass the scores too"),
        ({"y_true": seuil.evaluate([0, 1], [1, 2])}, "already holds its rows"),
        ({"features": {"x": [1, 2, 3]}}, "features has 3"),
        ({"by": [1, 2, 3]}, "3"),
    ],
)
def test_bad_arguments_are_refused_and_leave_the_old_file(tmp_path, arguments, message):
    path = tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(seuil.InputError, match=message):
        seuil.report(**{"y_true": [0, 1], "y_score": [0.2, 0.8]} | arguments).save(path)
    assert path.read_text() == "old"


def test_a_page_is_not_saved_under_the_name_of_another_kind_of_file(tmp_path):
    with pytest.raises(seuil.InputError, match=r"End its name with \.html"):
        seuil.report([0, 1], [0.2, 0.8]).save(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())


def test_scores_in_doubt_are_said_once_and_before_the_decision(simulated):
    text = text_of(seuil.report(simulated.y, 1 - simulated.score).html)
    assert text.count("look inverted") == 1
    assert text.index("look inverted") < text.index("Flag scores of")


def test_a_threshold_that_flags_every_row_gets_no_errors_by_column():
    text = text_of(seuil.report([0, 1] * 20, [0.3] * 40, {"shop": ["a"] * 25 + ["b"] * 15}).html)
    assert says(text, "page.no-choice")
    assert "By shop" not in text


def test_the_command_writes_the_page_even_when_the_goal_is_unmet(run_cli, tmp_path, simulated):
    table, page = tmp_path / "scores.csv", tmp_path / "page.html"
    pl.DataFrame({"y": simulated.y, "s": simulated.score, "age": simulated.age}).write_csv(table)
    command = ("evaluate", table, "--label", "y", "--score", "s", "--report", page, "--json")
    done = run_cli(*command, "--lang", "fr")
    assert (done.status, str(page) in done.err) == (0, True)
    assert "Selon age" in page.read_text("utf-8")
    assert run_cli(*command, "--goal", "precision=0.999").status == 3
    unmet = text_of(page.read_text("utf-8"))
    assert says(unmet, "page.unmet")
    assert "Where age is under 30" in unmet
    run_cli(*command, "--positive", "false")
    assert "the rows where y is “false”" in page.read_text("utf-8")


@given(
    st.sampled_from([np.float64, np.float32]).flatmap(
        lambda kind: st.lists(
            st.floats(allow_nan=False, width=np.finfo(kind).bits), min_size=1
        ).map(kind)
    )
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1).map(np.array)
)
def test_few_scores_each_have_a_stop_and_short_thresholds_flag_the_same_rows(scores):
    evaluation = seuil.evaluate(np.arange(len(scores)) % 2, scores)
    values = scores.tolist()

    def flagged(threshold):
        return sum(value >= threshold for value in values)

    points, _ = stops(evaluation, [values[0]])
    assert points.flagged.tolist() == [flagged(at) for at in points.threshold]
    assert points.flagged.tolist() == [flagged(value) for value in sorted(set(values))]


def test_many_scores_have_few_stops_that_leave_no_gap_in_recall():
    draws = np.random.default_rng(0)
    y = draws.random(100_000) < 0.005
    points, _ = stops(seuil.evaluate(y, draws.lognormal(2.0 * y)), [])
    assert len(points.tp) <= 240
    assert (points.recall[0], points.flagged[-1]) == (1, 1)
    assert np.abs(np.diff(points.recall)).max() < 0.025


def test_the_stops_are_exact_even_where_an_engine_put_the_scores_in_bins(in_engine):
    draws = np.random.default_rng(0)
    y, scores, weights = draws.random(60_000) < 0.3, draws.random(60_000), draws.random(60_000)
    points, rows = stops(in_engine(y, scores, weights), [0.5])
    assert rows.fp.tolist() == [(scores[~y] >= at).sum() for at in points.threshold]
    assert points.tp == pytest.approx(
        [weights[y & (scores >= at)].sum() for at in points.threshold]
    )


def test_weighted_scores_that_all_crowd_the_threshold_give_a_page():
    scores = [0.5, 0.53, 0.51, 0.52, 0.5, 0.53, 0.49, 0.51, 0.49]
    weights = [0.3, 0.3, 0.4, 0.4, 0.4, 0.4, 0.1, 0.5, 0.3]
    page = seuil.report([0, 1, 0, 1, 0, 1, 0, 1, 0] * 2, scores * 2, sample_weight=weights * 2)
    assert "crowded-threshold" in {finding.code for finding in page.assessment.findings}


def test_mistakes_name_nobody_unless_a_column_is_shown(run_cli, tmp_path, simulated):
    who = np.arange(len(simulated.y)) % 40
    town = np.where(simulated.score == simulated.score[~simulated.y].max(), "hamlet", "city")
    people = {"mail": [f"u{n}@example.org" for n in who], "card": 4970100000001234 + 7 * who}
    rows = {"y": simulated.y, "s": simulated.score, "town": town, "age": simulated.age} | people
    pl.DataFrame(rows).write_csv(table := tmp_path / "scores.csv")

    def page(*options):
        path = tmp_path / "page.html"
        roles = ("--label", "y", "--score", "s", "--mistakes", 3, "--report", path)
        assert run_cli("evaluate", table, *roles, *options).status == 0
        return text_of(path.read_text("utf-8"))

    plain = page()
    assert not re.search("@example|49701|hamlet", plain)
    assert says(plain, "page.withheld", names="mail and card")
    assert says(plain, "page.rare")
    assert re.search(r"\bage\b", plain)
    named = page("--show", "mail", "--drop", "age")
    assert "@example.org" in named
    assert not re.search(r"\bage\b|49701", named)


def test_a_segment_of_fewer_than_five_groups_is_not_named(simulated):
    customer = np.arange(len(simulated.y)) % 50
    branch = np.where(customer < 4, "small-branch", "large-branch")
    text = text_of(seuil.report(simulated.y, simulated.score, by=branch, groups=customer).html)
    assert "large-branch" in text
    assert "small-branch" not in text
    assert "leaves out 1 segment of fewer than 5 groups" in text


def test_a_given_threshold_is_tested_against_the_goals_floor(simulated):
    page = seuil.report(simulated.y, simulated.score, goal="recall=0.9", threshold=0.5).html
    assert says(
        text_of(page)[:400],
        "decision.check-broken",
        floor=Words()("decision.floor-recall", bound=0.9),
    )


def test_rows_that_test_a_choice_give_its_cost_and_offer_no_other_threshold(simulated):
    choice = seuil.evaluate(simulated.y[:3000], simulated.score[:3000]).choose("cost=1:5")
    y, score = simulated.y[3000:], simulated.score[3000:]
    options = AssessmentOptions(choice.goal, [choice])
    text = text_of(Report(Assessment({"model": seuil.evaluate(y, score)}, options)).html)
    cost = np.mean(np.where(score >= choice.threshold, ~y, 5 * y))
    assert f"Mean cost per row: {cost:.3g} on these rows" in text
    assert "(F1)" not in text


def test_a_plain_page_holds_its_sections_as_text(tmp_path):
    page = Page("<b>March", [Section("Alarms", [Table(["Period"], [["<i>"]])])], "fr", "3 rows")
    saved = page.save(tmp_path / "page.html").read_text("utf-8")
    assert text_of(saved).startswith("<b>March <b>March 3 rows Alarms Period <i> Réalisé")
