import ast
from pathlib import Path
from string import Formatter

import pytest

import seuil
from seuil.core.messages import catalogue
from seuil.presentation.text.words import LANGUAGES

DATES = "y,p,t\n0,0.1,01/02/2024\n1,0.9,03/04/2024\n"
#: For each message: a file that causes it, more options, and what it must name in any language.
CASES = {
    "unknown-column": ("y,pp\n0,0.1\n1,0.9\n", [], "pp"),
    "fill-in-or-drop": ("y,p\n0,0.1\n1,\n", [], "--drop-missing"),
    "unreadable-cell": ("y,p\n0,0.1\n1,high\n", [], "high"),
    "unclear-positive": ("y,p\nA,0.1\nB,0.9\n", [], "--positive B"),
    "ambiguous-date": (DATES, ["--time", "t"], "--dates month-first"),
    "ambiguous-number": ("y\tp\n0\t1,234\n1\t2,345\n", [], "--decimal point"),
    "damaged-file": ("PAR1 cut short", [], "rows.csv"),
    "empty-file": ("", [], "rows.csv"),
    "no-rows": ("y,p\n", [], "rows.csv"),
}


def longest_text(key, lang):
    return max((part[0] for part in Formatter().parse(catalogue()[key][lang])), key=len)


@pytest.mark.parametrize("key", CASES)
def test_an_error_about_a_table_follows_the_language_option(key, run_cli, tmp_path):
    text, options, named = CASES[key]
    (path := tmp_path / "rows.csv").write_text(text)
    command = "evaluate", path, "--label", "y", "--score", "p", *options
    for lang, other in ("fr", "en"), ("en", "fr"):
        done = run_cli(*command, "--lang", lang)
        assert done.status == 2
        assert done.err.startswith(longest_text("error", lang))
        assert longest_text(key, lang) in done.err
        assert longest_text(key, other) not in done.err
        assert named in done.err


def test_the_library_speaks_english_after_a_french_command(run_cli):
    run_cli("evaluate", "absent.csv", "--label", "y", "--score", "p", "--lang", "fr")
    with pytest.raises(seuil.InputError, match=longest_text("unclear-positive", "en")):
        seuil.evaluate(["A", "B"], [0.2, 0.9])


def fields(text):
    return {part[1] for part in Formatter().parse(text)} - {None}


def test_every_message_has_the_same_fields_in_each_language():
    for key, versions in catalogue().items():
        assert tuple(versions) == LANGUAGES, key
        assert fields(versions["en"]) == fields(versions["fr"]), key


def test_every_call_passes_the_fields_of_its_message():
    calls = [
        node
        for path in Path(seuil.__file__).parent.rglob("*.py")
        if "core.messages import" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "message"
        if isinstance(node.args[0], ast.Constant)
    ]
    assert calls
    for call in calls:
        key = call.args[0].value
        assert {keyword.arg for keyword in call.keywords} == fields(catalogue()[key]["en"]), key
