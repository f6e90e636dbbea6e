"""One `--threshold` for each `--score`."""

import json

import polars as pl
import pytest

import seuil
from seuil.presentation.text.sentences import describe
from tests import oracle

Y, OLD = oracle.simulated(1500, 0.2)
MODELS = {"old": OLD, "<b>new": 10 * OLD + Y}
SCORES = ("--label", "y", "--score", "old", "--score", "<b>new")


@pytest.fixture
def scores(tmp_path):
    pl.DataFrame({"y": Y} | MODELS).write_csv(tmp_path / "scores.csv")
    return tmp_path / "scores.csv"


@pytest.mark.parametrize("lang", ["en", "fr"])
def test_each_score_is_judged_at_its_own_threshold(run_cli, scores, tmp_path, lang):
    command = (
        "evaluate",
        scores,
        *SCORES,
        "--threshold",
        "0.5",
        "--threshold",
        "6",
        "--lang",
        lang,
    )
    expected = seuil.compare(Y, MODELS).at({"old": 0.5, "<b>new": 6})
    document = json.loads(run_cli(*command, "--json").out)
    assert [model["choice"]["threshold"] for model in document["models"].values()] == [0.5, 6]
    message = describe(expected, lang)
    assert document["at_thresholds"] == expected.to_dict() | {"message": message}
    summary = run_cli(*command, "--report", tmp_path / "page.html").out
    assert all(line in summary for line in message.splitlines())
    page = (tmp_path / "page.html").read_text("utf-8")
    assert message.splitlines()[2].replace("<b>", "&lt;b&gt;") in page
    assert "<b>new" not in page


def test_one_threshold_serves_every_score(run_cli, scores):
    document = json.loads(run_cli("evaluate", scores, *SCORES, "--threshold", "0.5", "--json").out)
    assert document["at_thresholds"]["thresholds"] == {"old": 0.5, "<b>new": 0.5}


def test_another_number_of_thresholds_is_refused(run_cli, scores):
    ending = run_cli("evaluate", scores, *SCORES, *["--threshold", "1"] * 3)
    assert ending.status == 2
    assert "3 --threshold options for 2 --score" in ending.err
