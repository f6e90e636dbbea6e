"""Every example of the manual runs, and prints the output that its page shows."""

import ast
import difflib
from pathlib import Path

import pytest

from tests.manual import PAGES, ROOT, examples, links, session

TEXTS = {page: page.read_text("utf-8") for page in PAGES}
GUIDES = [ROOT / "docs" / "guide.md", ROOT / "docs" / "guide-fr.md"]


@pytest.fixture
def check(tmp_path):
    """Run one example, among the names and files that the earlier ones left."""

    def check(page, example):
        printed = run(example)
        if not example.shows(printed):
            lines = difflib.ndiff(example.output.splitlines(), printed.splitlines())
            cure = f"If the new output is right: python -m tests.manual {page.relative_to(ROOT)}"
            pytest.fail("\n".join([example.code, *lines, "", cure]), pytrace=False)

    with session(tmp_path) as run:
        yield check


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(TEXTS[page]) and page not in GUIDES],
    ids=lambda page: page.name,
)
def test_the_examples_print_what_the_page_shows(page, check):
    for example in examples(TEXTS[page]):
        check(page, example)


@pytest.mark.slow
def test_the_guide_runs_in_both_languages_and_draws_its_pictures(check):
    for english, french in zip(*(examples(TEXTS[page]) for page in GUIDES), strict=True):
        check(GUIDES[0], english)
        # The models are the same code but for comments, so they are trained once.
        if ast.dump(ast.parse(french.code)) != ast.dump(ast.parse(english.code)):
            check(GUIDES[1], french)
        else:
            assert french.output == english.output
    for picture in (ROOT / "docs" / "images").glob("guide-*"):
        assert Path(picture.name).exists()


def test_the_french_guide_shows_every_picture_of_the_english_one():
    english, french = ([link for link in links(TEXTS[p]) if link.endswith(".png")] for p in GUIDES)
    assert french == [link.replace("guide-", "guide-fr-") for link in english]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_output_block_is_right_under_an_example(page):
    outputs = [example for example in examples(TEXTS[page]) if example.output is not None]
    assert TEXTS[page].count("```output") == len(outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [link for link in links(TEXTS[page]) if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in links(TEXTS[ROOT / "README.md"])}
    assert set(PAGES[1:]) - listed == {ROOT / "docs" / "index.md"}
