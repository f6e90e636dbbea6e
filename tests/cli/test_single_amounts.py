"""No output shows the amount of one row, although that row is alone in a cell of a table."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

EVALUATE = "evaluate rows.csv --label y --score p --weight amount --threshold 0.55"


@pytest.fixture(autouse=True)
def _rows(tmp_path, monkeypatch):
    """The only false negative of `p` is worth 48,757.31, and `q` flags it."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = np.arange(400) % 5 == 0
    p = np.where(y, 0.6, 0) + 0.4 * rng.random(400)
    amount, is_missed = rng.lognormal(4, 1, 400).round(2), np.arange(400) == 390
    pl.DataFrame(
        {
            "y": y,
            "p": np.where(is_missed, 0.01, p),
            "q": p,
            "amount": np.where(is_missed, 48_757.31, amount),
            "day": np.datetime64("2025-01-01") + (np.arange(400) // 4).astype("m8[D]"),
            "town": rng.choice(["Nantes", "Rennes"], 400),
        }
    ).write_csv("rows.csv")


def assert_rounded(text):
    assert set(re.findall(r"(?<![\d.])48,?(757|800)", text)) == {"800"}


@pytest.mark.parametrize("more", ["", "--json --by town --time day"])
def test_evaluate_rounds_the_amount(run_cli, more):
    assert_rounded(run_cli(*f"{EVALUATE} {more}".split()).out)


def test_a_swap_set_rounds_the_amount(run_cli):
    done = run_cli(*f"{EVALUATE} --score q --threshold 0.55 --json --report page.html".split())
    assert_rounded(done.out)
    assert_rounded(Path("page.html").read_text(encoding="utf-8"))


def test_monitor_rounds_the_amount(run_cli):
    run_cli(*f"{EVALUATE} --save choice.json".split())
    line = "monitor choice.json rows.csv --score p --time day --label y --weight amount --by town"
    assert_rounded(run_cli(*line.split(), "--json").out)
