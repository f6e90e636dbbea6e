"""Every `python` and `sh` block of the manual runs, a page at a time, in an empty folder."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = [ROOT / "docs" / "guide.md", ROOT / "docs" / "guide-fr.md"]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run one block, among the names and files that the earlier ones left."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "__main__"}

    def run(language, code):
        if language == "python":
            exec(code, names)
        else:
            ending = subprocess.run(["bash", "-e", "-c", code], capture_output=True, text=True)
            assert ending.returncode == 0, f"{code}\n{ending.stderr}"

    return run


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page not in GUIDES], ids=lambda p: p.name
)
def test_the_examples_run(page, run):
    for block in blocks(page):
        run(*block)


def test_the_guide_runs_in_both_languages_and_draws_its_pictures(run):
    for english, french in zip(*map(blocks, GUIDES), strict=True):
        run(*english)
        # The models are the same code but for comments, so they are trained once.
        if ast.dump(ast.parse(french[1])) != ast.dump(ast.parse(english[1])):
            run(*french)
    for picture in (ROOT / "docs" / "images").glob("guide-*"):
        assert Path(picture.name).exists()


def links(page):
    return re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in links(PAGES[0])}
    assert set(PAGES[1:]) - listed == {ROOT / "docs" / "index.md"}
