"""`seuil evaluate` on files that it finds too large to load."""

import gc
import json
import tempfile

import numpy as np
import polars as pl
import pytest

from tests import oracle
from tests.phrases import says

COLUMNS = ("--label", "y", "--score", "a")


@pytest.fixture
def stream(monkeypatch):
    def switch_on():
        monkeypatch.setattr("seuil.workflows.evaluate.STREAMED_ROWS", 1000)
        monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 0)

    return switch_on


@pytest.fixture(scope="module")
def rows():
    y, s = oracle.simulated(3000)
    draws = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "y": np.where(y, "fraud", "fine"),
            "a": s,
            "b": s + draws.normal(size=len(s)) * s.std(),
            "w": draws.integers(1, 4, len(s)),
            "shop": draws.choice(["01", "02"], len(s)),
        }
    )


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_streamed_files_give_the_answers_of_loaded_ones(run_cli, stream, rows, tmp_path, name):
    path = tmp_path / name
    holed = rows.with_columns(a=pl.when(pl.int_range(pl.len()) != 7).then("a"))
    holed.write_csv(path) if name.endswith("csv") else holed.write_parquet(path)
    command = ("evaluate", path, *COLUMNS, "--score", "B", "--positive", "FRAUD", "--json")
    command += ("--weight", "w", "--by", "shop", "--drop-missing")
    loaded = json.loads(run_cli(*command).out)
    stream()
    streamed = json.loads(run_cli(*command).out)
    assert streamed["dropped"] == 1
    assert streamed["findings"].pop()["code"] == "summarised-exactly"
    assert loaded["differences"].pop()["metric"] == "f1"
    for found, expected in zip(_leaves(streamed), _leaves(loaded), strict=True):
        assert found == (pytest.approx(expected, rel=1e-9) if type(expected) is float else expected)


def _leaves(document):
    if isinstance(document, dict | list):
        items = document.values() if isinstance(document, dict) else document
        return [leaf for item in items for leaf in _leaves(item)]
    return [document]


def test_the_summary_and_the_page_say_what_was_left_out(
    run_cli, stream, rows, tmp_path, monkeypatch
):
    rows.write_csv(path := tmp_path / "scores.csv")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("seuil.tables.engines.summary.EXACT_ROWS", 0)
    monkeypatch.setattr("seuil.tables.engines.summary.EXACT_SCORES", 0)
    stream()
    page = tmp_path / "page.html"
    result = run_cli("evaluate", path, *COLUMNS, "--positive", "fraud", "--report", page)
    assert result.status == 0
    assert says(result.out, "findings.summarised")
    assert says(page.read_text("utf-8"), "findings.summarised")
    gc.collect()
    assert not list(scratch.iterdir())


def test_what_needs_each_row_is_loaded_whatever_the_size(run_cli, stream, rows, tmp_path):
    rows.write_parquet(path := tmp_path / "scores.parquet")
    stream()
    result = run_cli("evaluate", path, *COLUMNS, "--positive", "fraud", "--group", "shop")
    assert result.status == 0
    assert "summarised" not in result.out


def test_errors_name_the_options_of_the_command(run_cli, stream, rows, tmp_path):
    rows.write_parquet(path := tmp_path / "scores.parquet")
    stream()
    result = run_cli("evaluate", path, *COLUMNS)
    assert result.status == 2
    assert "--positive fraud" in " ".join(result.err.split())
