import shutil
from types import SimpleNamespace

import numpy as np
import pytest

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def simulated():
    """Rows with a blind spot under 30 years of age, and two models' probabilities."""
    draws, rows = np.random.default_rng(0), 6000
    y, age = draws.random(rows) < 0.12, draws.integers(18, 90, rows)
    evidence = draws.normal(size=rows) + y * np.where(age < 30, 0.3, 2.4)
    return SimpleNamespace(
        y=y,
        score=1 / (1 + np.exp(4 - 2 * evidence)),
        worse=1 / (1 + np.exp(3 - evidence - draws.normal(size=rows))),
        age=age,
        shop=draws.choice(["north", "south", "west"], rows),
        date=np.datetime64("2024-01-01") + draws.integers(0, 180, rows).astype("m8[D]"),
    )


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report. The test fails on any console message or any request beyond the file."""
    trouble, pages = [], []

    def open_report(report, width=1100, **options):
        address = report.save(tmp_path / f"page{len(pages)}.html").as_uri()
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert trouble == []
