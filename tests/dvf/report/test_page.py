import html
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from seuil import dvf
from seuil.dvf.report.error_map import error_maps
from seuil.dvf.report.study import audience_cells, commune_errors, worst_communes
from seuil.presentation.text.words import Words
from tests.presentation.conftest import browser, visit  # noqa: F401


def text_of(page):
    return html.unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page))


@pytest.mark.parametrize(
    ("lang", "phrases"),
    [
        ("en", ["is simulated", "at least 10% under the mean", "Agency", "textbook forest"]),
        ("fr", ["est simulé", "prix au m²", "Acheteur", "Sur les cartes"]),
    ],
)
def test_the_page_tells_the_study_and_no_single_sale(study, lang, phrases):
    page = study.report(lang).html
    assert [phrase for phrase in phrases if phrase not in page] == []
    assert '<meta name="robots" content="noindex">' in page
    assert not re.search(r"simulated-\d|\d{8}AB\d{4}|RUE D|47[.,]\d{4}\b", page)


def test_the_share_below_the_market_is_not_read_as_that_of_outliers(study):
    assert re.search(r"that month\. Over all the files[^.]*\. That mean", study.report().html)


def test_the_decision_and_contents_come_first_and_buyer_and_agency_are_presets(study):
    page = study.report().html
    assert (
        page.index('class="decision')
        < page.index('class="contents')
        < page.index(Words()("dvf.buyer-wants"))
    )
    assert re.findall(r'data-stop="\d+"[^>]*>([^<]*)', page)[:2] == ["Buyer", "Agency"]
    assert not re.search(r"(?<!Show the )(?<![\d,] )\brows?\b|floor held", text_of(page))


def test_a_users_text_is_not_reworded():
    sentence = Words(noun="home")("dvf.wrote", path="rows.csv")
    assert sentence == "Wrote rows.csv"


def test_the_audiences_table_counts_the_scored_sales(study):
    _, rows = audience_cells(study, Words())
    for column, (metric, verdict) in enumerate(
        zip(("right", "found"), study.audiences.values(), strict=True), 1
    ):
        flagged, below = pl.col("score") >= verdict.choice.threshold, pl.col("below_market")
        shares = {"right": below.filter(flagged).mean(), "found": flagged.filter(below).mean()}
        count, right, found = study.frame().select(flagged.sum(), **shares).row(0)
        monthly = study.frame().group_by(pl.col("date").dt.month()).agg(**shares)
        cells = [row[column] for row in rows]
        assert (cells[0], cells[1], cells[3]) == (
            f"{count:,}",
            f"{right:.1%}",
            f"{found:.1%}",
        )
        assert cells[5] == f"{(monthly[metric] < 0.8).sum()} of 12"
        assert f"[{verdict.choice.interval('precision').low:.1%}" in cells[2]


def test_communes_of_two_departments_are_counted_and_the_worst_comes_first(study):
    tested = study.tested_sales.cast({pl.Categorical: pl.String})
    few = pl.int_range(pl.len()).over("commune", "below_market") < 4
    tested = tested.filter((pl.col("commune") != "00003") | few).with_columns(
        department=pl.when(commune="00002").then(pl.lit("01")).otherwise("department")
    )
    errors = commune_errors(replace(study, tested_sales=tested), 0.5)
    below = tested.filter("below_market", pl.col("commune") != "00003")
    counts, missed = (
        Counter(below["commune"]),
        Counter(below.filter(pl.col("score") < 0.5)["commune"]),
    )
    order = sorted(counts, key=lambda commune: -missed[commune] / counts[commune])
    expected = [(commune, missed[commune], counts[commune]) for commune in order]
    assert errors.select("commune", "missed", "below_market").rows() == expected


def test_false_alarms_are_ranked_by_commune_too(study):
    others = study.frame().filter(~pl.col("below_market"))
    rates = others.group_by("commune").agg((pl.col("score") >= 0.3).mean()).sort("score")
    assert commune_errors(study, 0.3, "fp")["commune"].to_list() == rates["commune"].to_list()[::-1]


@pytest.mark.slow
def test_an_unmet_goal_names_its_months_and_keeps_to_one_threshold(market):
    study = dvf.study(market, goal="precision=0.9999")
    text = " ".join(text_of(study.report().html).split())
    assert text.index("Warning: surface alone") < text.index("The goal ")
    assert re.search(r"On the sales made from \w+ 2023 to June 2023, ", text)
    named = re.findall(r"threshold of the diagnosis, (?:a score of )?(0\.\d+)", text)
    assert set(named) == {str(study.verdict.choice.shortfall.best_point.threshold)}
    assert "Errors are counted at the threshold of the diagnosis" in text


@pytest.mark.slow
def test_folded_tables_stay_folded_in_print(study, visit):  # noqa: F811
    page = visit(study.report())
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".table > details").count() > 2
    assert page.locator(".table > details table:visible").count() == 0


def test_the_caption_says_which_communes_are_left_out():
    worst, caption = worst_communes(pl.DataFrame({"below_market": [5, 29] + [30] * 20}), Words())
    assert worst["below_market"].to_list() == [30] * 15
    assert caption.startswith(Words()("dvf.worst-communes-fn", count=15, of=20, fewest=30))


def maps_of(rows):
    names = ["commune", "longitude", "latitude", "below_market", "score"]
    tested = pl.DataFrame(rows, names, orient="row").cast({"latitude": float})
    return error_maps(tested, 1, "a score of 1", {"a": "Aville", "b": "Beville"}, Words())


def test_each_square_has_its_rate_and_reference_and_those_under_five_sales_are_hidden():
    def square(commune, position, below, scores):
        return [(commune, *position, below, score) for score in scores]

    rows = square("a", (1.0, 47.0), True, [0, 0, 1, 1, 1]) + square(
        "a", (1.0, 47.0), False, [1] * 4
    )
    rows += square("b", (1.03, 47.01), True, [0] * 6) + square("b", (1.1, 47.0), True, [0] * 4)
    misses, table = maps_of(rows)
    assert [square["rate"] for square in misses["layer"][1]["data"]["values"]] == [0.4, 1]
    assert table.rows == [["A2 · Aville", "2 of 5", "40%"], ["C1 · Beville", "6 of 6", "100%"]]
    assert "a score of 1" in " ".join(misses["title"]["subtitle"])
    assert maps_of([("a", 1.0, None, True, 0)] * 9) == []


@pytest.mark.parametrize(("commune", "count"), [("b", 1), ("a", 1), ("a", 8)])
def test_misplaced_sales_do_not_change_the_map(commune, count):
    positions = np.random.default_rng(0).uniform((1, 47), (1.1, 47.1), (1500, 2))
    rows = [("a", *position, True, 0) for position in positions.tolist()]
    _, table = maps_of(rows)
    assert len(table.rows) > 50
    assert maps_of(rows + [(commune, 7.0, 44.0, True, 0)] * count)[1] == table
