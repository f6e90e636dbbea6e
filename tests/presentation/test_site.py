"""The manual as a site, in a browser and on paper. `.ci/lint` builds it with the API reference."""

import shutil
import subprocess
import sys
import unicodedata
from collections import Counter

import pytest

from tests.manual import NOTEBOOK, ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("myst_parser", reason="the site needs: uv sync --group docs")
    folder = tmp_path_factory.mktemp("site")
    without_api = ["-D", "autosummary_generate=0", "-D", "exclude_patterns=api*,_templates"]
    command = [sys.executable, "-m", "sphinx", "-Q", *without_api, ROOT / "docs", folder]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


def test_the_notebook_shows_its_outputs_and_links_to_its_file(site, page):
    page.goto((site / "xgboost.html").as_uri())
    assert "max_depth" in page.locator(".highlight-output").nth(1).inner_text()
    assert page.locator("article img").evaluate("picture => picture.naturalWidth") > 0
    link = page.get_by_role("link", name="Download this notebook").get_attribute("href")
    assert (site / link).read_bytes() == NOTEBOOK.read_bytes()


@pytest.mark.parametrize(("name", "language"), [("guide", "en"), ("guide-fr", "fr")])
def test_a_page_declares_its_language(site, page, name, language):
    page.goto((site / f"{name}.html").as_uri())
    assert page.get_attribute("html", "lang") == language


def letters(text):
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower()))


def test_printed_pages_lose_no_text(site, page):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext, from Poppler, is not on PATH")
    lost = {}
    for path in site.glob("*.html"):
        page.goto(path.as_uri())
        pdf = page.pdf(format="A4", margin={"left": "15mm", "right": "15mm"})
        printed = subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=pdf).decode()
        assert "Skip to content" not in printed  # this link would cover the last lines of a page
        lost[path.name] = letters(page.inner_text("article")) - letters(printed)
    assert {name: missing for name, missing in lost.items() if missing} == {}
    assert len(lost) > 20
