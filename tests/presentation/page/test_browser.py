"""The page in real browsers: Chromium for all of it, and Firefox for its controls."""

import re
import shutil

import numpy as np
import pytest
from selenium import webdriver

import seuil
from seuil.presentation.text.words import Words

CELLS = ("tp", "fp", "fn", "tn")
LONG = "probability_of_fraud_from_the_boosted_model_"
ODD_NAMES = ["</script><b>", "a.b[0]", 'it\'s "so" \\', "__proto__", "{x} {{ 7 * 7 }} <!--"]

EVERY_STOP = """(control, names) => {
  const explorer = control.closest(".explorer"), seen = [];
  for (let stop = 0; stop <= control.max; stop++) {
    control.value = stop;
    control.dispatchEvent(new Event("input", {bubbles: true}));
    seen.push(names.map((name) => explorer.querySelector(`[data-text=${name}]`).textContent));
  }
  return seen;
}"""

#: The height of the precision-recall chart's chance line, from 0 to 1.
CHANCE_LINE = """() => {
  const plot = document.querySelector(".restated");
  const line = plot.closest("svg").querySelector(".mark-line[class*=chance] path");
  const { y, height } = line.getBoundingClientRect();
  const { d, f } = plot.getScreenCTM();
  return 1 - (y + height / 2 - f) / d / 260;
}"""


def number(text):
    return float(text.replace(",", ""))


def shown(page, name, model="m0"):
    return page.inner_text(f"#{model} [data-text={name}]")


def counted(y, score, threshold):
    flagged = score >= threshold
    return [int(cell.sum()) for cell in (y & flagged, ~y & flagged, y & ~flagged, ~y & ~flagged)]


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


@pytest.fixture(scope="module")
def full(simulated):
    amounts = {f"{LONG}{n}": np.roll(1e5 * simulated.worse, n) for n in range(1, 7)}
    features = {"age": simulated.age, "shop": simulated.shop} | amounts
    return seuil.report(
        simulated.y,
        simulated.score,
        features,
        "precision=0.7",
        time=simulated.date,
        by=simulated.shop,
        mistakes=3,
    )


@pytest.fixture(scope="module")
def two_models(simulated):
    scores = {f"{LONG}old": simulated.worse, f"{LONG}new": simulated.score}
    return seuil.report(simulated.y, scores, lang="fr")


def test_every_stop_shows_the_counts_of_the_threshold_that_it_prints(visit, full, simulated):
    stops = visit(full).eval_on_selector(
        "[name=threshold]", EVERY_STOP, ["threshold", *CELLS, "f1"]
    )
    assert len(stops) > 100
    for threshold, *cells, f1 in ([number(text) for text in stop] for stop in stops):
        tp, fp, fn, _ = expected = counted(simulated.y, simulated.score, threshold)
        assert cells == expected
        assert f1 == pytest.approx(2 * tp / (2 * tp + fp + fn), abs=5.1e-4)


def test_the_keyboard_moves_counts_points_and_colours_together(visit, full):
    page = visit(full)
    state = """() => [
      ...[...document.querySelectorAll(".cursor")].map((node) => node.getAttribute("transform")),
      ...[...document.querySelectorAll("stop")].map((node) => node.getAttribute("offset")),
      ...["tp", "precision"].map((n) => document.querySelector(`[data-text=${n}]`).textContent),
    ]"""
    before = page.evaluate(state)
    page.focus("[name=threshold]")
    page.keyboard.press("PageDown")
    assert len(before) == 5 + 4 + 2
    assert all(old != new for old, new in zip(before, page.evaluate(state), strict=True))
    page.keyboard.press("Home")
    assert (shown(page, "recall"), shown(page, "tn")) == ("1.000", "0")


def test_the_moving_point_starts_inside_the_ring_that_the_chart_drew(visit, full):
    gaps = visit(full).evaluate(
        """() => ["pr", "roc", "gain"].map((name) => {
          const dot = document.querySelector(`[data-transform=${name}]`);
          const [a, b] = [dot, dot.closest("svg").querySelector(".mark-symbol.role-mark path")]
            .map((node) => node.getScreenCTM());
          return Math.hypot(a.e - b.e, a.f - b.f);
        })"""
    )
    assert max(gaps) < 1


def test_presets_jump_to_their_goals(visit, full, simulated):
    page = visit(full)
    evaluation = seuil.evaluate(simulated.y, simulated.score, groups=simulated.date)
    for label, goal in {"Recall first": "f2", "The decision": "precision=0.7"}.items():
        page.get_by_role("button", name=label).click()
        cells = [number(shown(page, cell)) for cell in CELLS]
        assert cells == list(evaluation.choose(goal).point.cells)


def test_another_prevalence_moves_precision_and_leaves_the_roc_curve(visit, full, simulated):
    page = visit(full)
    roc = page.locator("svg:has([data-transform=roc])")
    before = roc.inner_html()
    page.focus("[name=prevalence]")
    while page.inner_text(".prevalence [data-restated=share]") != "2.0%":
        page.keyboard.press("ArrowLeft")
    restated = seuil.evaluate(simulated.y, simulated.score).with_prevalence(0.02)
    precision = restated.at(number(shown(page, "threshold"))).precision
    assert page.inner_text("[data-restated=precision]") == f"{precision:.0%}"
    assert re.fullmatch(r"M0,[\d.]+(V[\d.]+H[\d.]+)+", page.get_attribute(".restated path", "d"))
    assert roc.inner_html() == before
    caption = page.locator("figure:has(.restated)").inner_text()
    assert caption.startswith(
        f"With positives at 2.0% of rows, precision is {precision:.0%}, against 2.0% for a random"
    )
    assert "12% for a random model" not in caption
    assert page.evaluate(f"({CHANCE_LINE})()") == pytest.approx(0.02, abs=0.002)


def test_each_model_has_its_own_control_and_french_numbers(visit, two_models, simulated):
    page = visit(two_models)
    assert not page.is_visible("#m1")
    assert page.inner_text(".best").startswith(f"{LONG}new est nettement le meilleur")
    assert page.inner_text(".models nav [aria-pressed=true]").endswith("new")
    page.get_by_role("button", name="old").click()
    assert (
        page.get_by_role("link", name=Words("fr")("page.matrix")).get_attribute("href")
        == "#m1-matrix"
    )
    assert not page.is_visible("#m0")
    threshold = float(shown(page, "threshold", "m1").replace(",", "."))
    expected = counted(simulated.y, simulated.worse, threshold)
    assert [shown(page, c, "m1") for c in CELLS] == [
        f"{n:,}".replace(",", "\u202f") for n in expected
    ]
    assert not re.search(r"\d\.\d|\d%", page.inner_text("main").rpartition("Réalisé")[0])
    assert not re.search(r"\d\.\d|\d%", " ".join(page.locator("svg text").all_text_contents()))


def test_the_page_fits_a_phone_and_prints_every_model(visit, full, two_models):
    assert overflow(visit(full, width=375)) == 0
    page = visit(two_models, width=375)
    assert overflow(page) == 0
    tabs = page.locator(".models nav button")
    assert [text[-3:] for text in tabs.all_inner_texts()] == ["new", "old"]
    assert tabs.evaluate_all("(all) => all.every((tab) => tab.scrollWidth <= tab.clientWidth)")
    page.set_viewport_size({"width": 690, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.is_visible("#m0")
    assert page.is_visible("#m1")
    assert overflow(page) == 0
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 16


def test_mistakes_of_many_columns_fit_a_sheet_with_their_digits_whole(visit, full):
    page = visit(full, width=690)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert overflow(page) == 0  # or the browser would shrink every sheet
    lines = page.locator(".stacked td").evaluate_all(
        """(cells) => cells.map((cell) => {
          const range = document.createRange();
          range.selectNodeContents(cell);
          return range.getClientRects().length;
        })"""
    )
    assert (len(lines), set(lines)) == (6 * 10, {1})


def test_the_first_screen_holds_the_decision_and_the_contents_lead_somewhere(visit, full):
    page = visit(full)
    assert page.evaluate("document.querySelector('.decision').getBoundingClientRect().bottom") < 580
    links = {a.inner_text(): a.get_attribute("href") for a in page.locator(".contents a").all()}
    assert {Words()(f"page.{key}") for key in ("matrix", "distribution", "reviewers")} <= set(links)
    assert all(page.inner_text(target).startswith(name) for name, target in links.items())
    assert not page.get_by_role("rowheader", name="Gini").is_visible()
    page.get_by_role("heading", name="Metrics for model validation").click()
    assert page.get_by_role("rowheader", name="Gini").is_visible()


@pytest.fixture
def firefox(monkeypatch):
    browser, driver = map(shutil.which, ("firefox", "geckodriver"))
    if not (browser and driver):
        pytest.skip("firefox and geckodriver are not both on PATH")
    monkeypatch.setenv("SE_OFFLINE", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    service = webdriver.FirefoxService(driver)
    # geckodriver has no /shutdown, and Selenium leaves the refusal unclosed. A signal stops it.
    monkeypatch.setattr(service, "send_remote_shutdown_command", lambda: None)
    with webdriver.Firefox(options, service) as session:
        yield session


def test_every_control_works_in_firefox(firefox, two_models, simulated, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def french(text):
        return float(re.sub(r"[\s%]", "", text).replace(",", "."))

    def cells(model):
        return [french(find(f"#{model} [data-text={cell}]").text) for cell in CELLS]

    firefox.get(two_models.save(tmp_path / "page.html").as_uri())
    slider = find("#m0 [name=threshold]")
    stops = firefox.execute_script(
        f"return ({EVERY_STOP})(...arguments)", slider, ["threshold", *CELLS]
    )
    assert len(stops) > 100
    for threshold, *seen in (map(french, stop) for stop in stops):
        assert seen == counted(simulated.y, simulated.score, threshold)
    slider.send_keys(webdriver.Keys.HOME)
    assert cells("m0") == counted(simulated.y, simulated.score, -np.inf)

    find("#m0 [name=prevalence]").send_keys(webdriver.Keys.END)
    assert "contre 90" in find("#m0 .caption-restated").text
    assert firefox.execute_script(f"return ({CHANCE_LINE})()") == pytest.approx(0.9, abs=0.002)

    find("[aria-controls=m1]").click()
    assert not find("#m0").is_displayed()
    find("#m1 .presets button:last-child").send_keys(webdriver.Keys.ENTER)
    assert cells("m1") == counted(simulated.y, simulated.worse, 0.5)
    find("#m1 section > details > summary").send_keys(webdriver.Keys.ENTER)
    assert "Gini" in find("#m1").text


def test_without_scripts_the_page_still_shows_the_decision(visit, full):
    page = visit(full, java_script_enabled=False)
    assert number(shown(page, "tp")) == full.assessment.models[0].point.tp
    assert page.locator("figure svg").count() >= 12


def test_odd_names_show_as_text_and_break_no_chart(visit, simulated):
    category = np.array([*ODD_NAMES, "x" * 500, "bell\x07"])[simulated.age // 13]
    report = seuil.report(
        simulated.y,
        dict(zip(ODD_NAMES[::3], (simulated.score, simulated.worse), strict=True)),
        {ODD_NAMES[0]: category, ODD_NAMES[1]: simulated.shop, ODD_NAMES[2]: np.roll(category, 1)},
        by=np.array([*ODD_NAMES, "x" * 500, "bell\x07"])[simulated.age % 7],
        title=ODD_NAMES[0],
        mistakes=2,
    )
    page = visit(report, width=390)
    assert page.title() == ODD_NAMES[0]
    assert set(ODD_NAMES) <= set(page.locator("svg text").all_text_contents())
    assert set(ODD_NAMES) <= set(page.locator("tbody th").all_text_contents())
    captions = " ".join(page.locator("figcaption").all_text_contents())
    assert all(f"By {name}:" in captions for name in ODD_NAMES[:3])
    assert page.locator("b b, h1 b, th b, li b, figcaption b, button b").count() == 0
    assert overflow(page) == 0


AWKWARD = {
    "no positives": ([0] * 8, np.linspace(0, 1, 8), None, "undefined: there are no positives"),
    "no negatives": ([1] * 8, np.linspace(0, 1, 8), None, "undefined: there are no negatives"),
    "constant": ([0, 1] * 4, np.full(8, 0.3), None, "Every row has the score 0.3"),
    "integers": ([0, 1] * 4, np.arange(8) - 2, None, "undefined: some scores lie outside"),
    "infinite": ([0, 1] * 2, np.array([-np.inf, 0.5, 2, np.inf]), None, "scores lie outside"),
    "unmet": ([0, 1] * 4, np.linspace(0, 1, 8), "precision=0.9", Words()("page.unmet")),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_scores_give_a_working_page_that_says_why(visit, case):
    y, score, goal, reason = AWKWARD[case]
    page = visit(seuil.report(y, score, goal=goal))
    assert reason in page.inner_text("main")
    assert not re.search(r"\bnan\b|\bNone\b", page.inner_text("main"), re.IGNORECASE)
    stops = page.eval_on_selector("[name=threshold]", EVERY_STOP, ["threshold", *CELLS])
    assert len({tuple(stop[1:]) for stop in stops}) >= len(set(score))
    for threshold, *cells in ([number(text) for text in stop] for stop in stops):
        assert cells == counted(np.array(y, dtype=bool), score, threshold)


def test_a_narrow_table_starts_with_its_main_columns_and_says_that_it_scrolls(visit, full):
    page = visit(full, width=375)
    table = page.locator(".table.wide:has(.main):visible", has_text="Positives").first
    table.locator(".scroll-hint").wait_for(state="visible")
    lefts = {
        cell.inner_text(): cell.bounding_box()["x"] for cell in table.locator("thead th").all()
    }
    assert sorted(lefts, key=lefts.get)[1:3] == ["Precision", "Recall"]
    page.set_viewport_size({"width": 1400, "height": 1000})
    table.locator(".scroll-hint").wait_for(state="hidden")
