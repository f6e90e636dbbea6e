"""`--per`: a timestamp means its day, however it is written, and other values are groups."""

import polars as pl
import pytest

import seuil


@pytest.fixture
def predict(tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    seuil.evaluate([0, 0, 1, 1], [0.1, 0.3, 0.7, 0.9]).choose().save("c.json")

    def run(name, values):
        pl.DataFrame({name: values, "p": [0.7, 0.9, 0.8]}).write_csv("t.csv")
        options = "--score", "p", "--at-most", 1, "--per", name, "--output", "o.csv"
        return run_cli("predict", "c.json", "t.csv", *options)

    return run


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("when", ["2025-01-13T00:10:00+01:00", "2025-01-13T23:00:00+01:00", "2025-01-14"]),
        ("when", ["13/01/2025 09:00", "13/1/2025", "14 janvier 2025"]),
        ("created_at", [1_736_760_000, 1_736_760_060, 1_736_860_000]),
        ("date", [45670.25, 45670.75, 45671.5]),
        ("day", [20250113, 20250113, 20250114]),
        ("day", [1, 1, 2]),
        ("reviewer", ["May", "May", "June"]),
        ("branch", ["2A", "2A", "21"]),
        ("branch", [101001, 101001, 101002]),
        ("customer_id", [1_000_000_001, 1_000_000_001, 1_000_000_002]),
    ],
)
def test_the_cap_holds_for_each_day_or_group(predict, name, values):
    assert predict(name, values).status == 0
    assert pl.read_csv("o.csv")["flagged"].to_list() == [False, True, True]


@pytest.mark.parametrize(
    ("values", "cure"),
    [
        ([1_000_000_001, 1_000_000_001, 1_000_000_002], "x_id"),
        (["01/02/2025", "02/02/2025", "03/02/2025"], "--dates"),
        (["13/02/2025", "14/02/2025", "soon"], "line 4"),
    ],
)
def test_an_unclear_column_is_refused(predict, values, cure):
    done = predict("x", values)
    assert done.status == 2
    assert cure in done.err
