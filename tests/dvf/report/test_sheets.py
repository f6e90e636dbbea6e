import re

import polars as pl
import pytest

from seuil import dvf
from tests.phrases import says
from tests.presentation.conftest import browser, visit  # noqa: F401


@pytest.fixture(scope="module")
def values(sales):
    """Three houses. The last has about as many notes as a listing can have."""
    sold = sales.frame().filter(kind="house", commune="00001").tail(2)
    listings = sold.select("commune", "kind", "surface", "land", "price", rue="street_name")
    noted = {"commune": "00001", "kind": "T5", "surface": 900, "land": 2000, "price": "9 M€ FAI"}
    noted |= {"rue": "rue Inconnue", "pièces": "?", "lon": 5, "lat": 45}
    return dvf.value(pl.concat([listings, pl.DataFrame([noted])], how="diagonal_relaxed"), sales)


def printed_pages(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True)))


@pytest.mark.parametrize("lang", ["en", "fr"])
def test_an_open_sheet_prints_alone_on_one_page_and_links_back(values, visit, lang):  # noqa: F811
    page = visit(values.report(lang))
    assert printed_pages(page) == 3
    page.locator("nav a").last.click()
    assert (printed_pages(page), page.locator("article:visible").count()) == (1, 1)
    assert page.locator("article:visible .notes li").count() >= 6
    page.locator(".back:visible").click()
    assert page.locator("nav").is_visible()


def test_a_phone_shows_the_figures_that_matter(values, visit):  # noqa: F811
    page = visit(values.report("fr"), width=375)
    for title in ("Prix demandé", "Écart", "Au m²", "Distance"):
        box = page.locator("th", has_text=title).first.bounding_box()
        assert box["x"] + box["width"] <= 375
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_sheet_gives_its_notes_in_its_own_language(values):
    assert says(values.frame()["note"][-1], "listings.no-street")
    page = values.report("fr").html
    assert [says(page, "listings.no-street", lang) for lang in ("fr", "en")] == [True, False]


def test_a_sheet_dates_its_prices_and_gives_the_communes_yearly_medians(values, sales):
    page, sold = values.report().html, sales.frame().filter(kind="house", commune="00001")
    assert page.count("at the prices of December 2024") == 3
    for year in (2022, 2023, 2024):
        part = sold.filter(pl.col("date").dt.year() == year)
        median = round((part["price"] / part["surface"]).median(), -1)
        assert (f"<td>€{median:,.0f}</td>" in page, f"<td>{len(part)}</td>" in page) == (True, True)
