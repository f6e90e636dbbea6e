import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seuil
from tests.phrases import says

ROWS = 5000
_rng = np.random.default_rng(0)
Y = _rng.random(ROWS) < 0.1
SCORES = (_rng.normal(size=ROWS) + 3.5 * Y).round(6)
POOL = pl.DataFrame({"id": [f"{row:06}" for row in range(ROWS)], "text": "=é", "p": SCORES})
GOAL = "precision=0.8"


@pytest.fixture
def sample(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POOL.write_csv("pool.csv")

    def run(output, *options, files=("pool.csv",), size=60, score="p"):
        given = f"--score={score}", "--size", size, "--output", output
        return run_cli("sample", *files, *given, *options)

    return run


def read(name):
    if name.endswith(".xlsx"):
        return pl.read_excel(name, drop_empty_cols=False, schema_overrides={"label": pl.String})
    if name.endswith(".csv"):
        return pl.read_csv(name, schema_overrides={"id": pl.String})
    return pl.read_parquet(name)


def positions(sheet):
    return sheet["pool_row"].to_numpy() - 1


def fill(name, words=(0, 1)):
    """Label every row, and save the sheet in its own format."""
    sheet = read(name)
    sheet = sheet.with_columns(label=pl.Series([words[int(y)] for y in Y[positions(sheet)]]))
    writers = {".csv": sheet.write_csv, ".xlsx": sheet.write_excel, ".parquet": sheet.write_parquet}
    writers[Path(name).suffix](name)
    return sheet


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_two_rounds_draw_what_the_function_draws(sample, suffix):
    first, second = f"first.{suffix}", f"second.{suffix}"
    assert sample(first, "--goal", GOAL).status == 0
    added = ["sample_size", "sampling_rate", "label"]
    assert read(first).columns == ["pool_row", "id", "text", "p", *added]
    assert read(first)["label"].count() == 0
    known = np.full(ROWS, np.nan)
    rows = positions(fill(first, ["non", "oui"]))
    known[rows] = Y[rows]

    assert sample(second, "--goal", GOAL, "--labels", first, size=240).status == 0
    sheet, wanted = read(second), seuil.sample(SCORES, 240, goal=GOAL, y_true=known)
    assert np.array_equal(positions(sheet), wanted.rows)
    assert np.array_equal(sheet["sampling_rate"], wanted.sampling_rate)
    assert sheet.select("id", "p").cast({"p": float}).equals(POOL[wanted.rows].drop("text"))
    kept = [None if np.isnan(value) else ["non", "oui"][int(value)] for value in known[wanted.rows]]
    assert sheet["label"].to_list() == kept
    assert wanted.labelled.any()


def test_any_form_of_the_pool_gives_the_same_rows(sample, monkeypatch):
    POOL[:1200].write_parquet("a.parquet")
    POOL[1200:].select("p", "text", "id").write_parquet("b.parquet")
    POOL.write_ndjson("pool.jsonl")
    POOL.with_columns(p=-pl.col("p")).write_csv("negated.csv")
    POOL.with_columns(p=pl.struct(score="p")).write_parquet("nested.parquet")
    french = POOL.write_csv(separator=";", decimal_comma=True).replace("\n000100", "\n\n000100")
    Path("french.csv").write_text(french, "utf-8-sig")
    monkeypatch.setattr("seuil.workflows.pool_files.STREAMED_ROWS", 100)
    monkeypatch.setattr("seuil.workflows.pool_files._SLICE_ROWS", 500)
    monkeypatch.setattr("seuil.tables.io.source._BATCH_CELLS", 700)
    wanted = POOL["id"][seuil.sample(SCORES, 60).rows]
    forms = [(["a.parquet", "b.parquet"], "p"), (["pool.jsonl"], "p"), (["french.csv"], "p")]
    forms += [(["negated.csv"], "-p"), (["nested.parquet"], "p.score")]
    for number, (files, score) in enumerate(forms):
        assert sample(f"{number}.parquet", files=files, score=score).status == 0
        assert read(f"{number}.parquet")["id"].equals(wanted)
        assert score.lstrip("-") in read(f"{number}.parquet").columns


def test_an_existing_file_is_never_overwritten(sample):
    sample("sheet.csv")
    fill("sheet.csv")
    for name in ("sheet.csv", "pool.csv"):
        before = Path(name).read_bytes()
        ending = sample(name)
        assert (ending.status, Path(name).read_bytes()) == (2, before)
        assert "not overwritten" in ending.err


def test_a_missing_score_is_named_or_counted(sample):
    gaps = POOL.with_columns(p=pl.when(pl.int_range(ROWS) % 3 > 0).then("p"))
    gaps.write_csv("pool.csv")
    assert "pool.csv, line 2" in sample("first.csv").err
    assert "1,667 rows" in sample("first.csv", "--drop-missing", size=1000).out
    first = fill("first.csv")
    assert first["p"].equals(gaps["p"][positions(first)])
    ending = sample("second.csv", "--drop-missing", "--labels", "first.csv")
    second = read("second.csv")
    assert np.array_equal(
        second["label"].is_not_null(), np.isin(positions(second), positions(first))
    )
    assert says(ending.out, "labelling.earlier", left=second["label"].null_count())


def test_columns_of_the_pool_give_way_to_those_of_the_sheet(sample):
    POOL.with_columns(Label=1, sampling_rate=44_100).write_csv("pool.csv")
    assert "Label_in_pool" in sample("sheet.csv").out
    sheet = read("sheet.csv")
    assert sheet["sampling_rate"].max() < 1 < sheet["sampling_rate_in_pool"].min()
    assert sheet["label"].count() == 0


def test_labels_are_matched_by_identifier_when_the_pool_has_changed(sample):
    sample("first.csv", size=1000)
    first = fill("first.csv", ["ok", "spam"])
    POOL.reverse().write_csv("pool.csv")
    options = "--labels", "first.csv", "--positive", "spam"
    assert "the pool has changed" in sample("second.csv", *options).err
    assert sample("second.csv", *options, "--id", "id").status == 0
    both = read("second.csv").join(first, on="id", how="left")
    assert both["label"].equals(both["label_right"])
    assert both["label"].count()


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda sheet: sheet.with_columns(label=None), [], "is empty"),
        (lambda sheet: sheet.drop("pool_row"), [], "--id"),
        (lambda sheet: sheet.cast({"id": int}), ["--id", "id"], "line 2"),
        (lambda sheet: sheet.with_columns(label=1), ["--id", "text"], "first.csv, line 2"),
        (lambda sheet: sheet.with_columns(label=pl.int_range(60) % 3), [], "3 values"),
        (lambda s: pl.concat([s, s.with_columns(label=1 - pl.col("label"))]), [], "another label"),
        (lambda sheet: sheet, ["--label", "p"], "a name of their own"),
    ],
)
def test_labels_that_do_not_fit_the_pool_are_refused(sample, change, options, cause):
    sample("first.csv")
    change(fill("first.csv")).write_csv("first.csv")
    ending = sample("second.csv", "--labels", "first.csv", *options)
    assert (ending.status, Path("second.csv").exists()) == (2, False)
    assert cause in ending.err


def test_the_message_speaks_french(sample):
    assert says(sample("sheet.csv", "--lang", "fr").out, "labelling.drawn", "fr", size=60)


@pytest.fixture
def evaluate(run_cli):
    return lambda *given: run_cli("evaluate", *given, "--label", "label", "--score", "p", "--json")


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx", "sheet.parquet", "excel.csv"])
def test_a_filled_sheet_is_evaluated_with_its_sampling_rates(sample, evaluate, name):
    sample(name, size=300)
    sheet = fill(name)
    if name == "excel.csv":  # as a French Excel saves it
        short = sheet.with_columns(pl.col("sampling_rate").round_sig_figs(6))
        text = short.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
        Path(name).write_bytes(text.encode("cp1252"))
    rows = positions(sheet)
    wanted = seuil.evaluate(Y[rows], SCORES[rows], sampling_rate=sheet["sampling_rate"])
    ending = evaluate(name)
    assert ending.out == evaluate(name, "--sampling-rate", "sampling_rate").out
    found = json.loads(ending.out)["models"]["p"]
    assert found["roc_auc"]["low"] == pytest.approx(wanted.interval("roc_auc").low, rel=1e-4)
    assert found["choice"]["threshold"] == wanted.choose().threshold


@pytest.mark.parametrize("options", [[], ["--drop-missing"]])
def test_a_row_left_blank_is_named(sample, evaluate, options):
    sample("sheet.xlsx")
    gap = pl.when(pl.int_range(60) != 9).then("label")
    fill("sheet.xlsx").with_columns(label=gap).write_excel("sheet.xlsx")
    ending = evaluate("sheet.xlsx", *options)
    assert ending.status == 2
    assert "sheet.xlsx, line 11" in ending.err


def test_two_rounds_are_not_evaluated_together(sample, evaluate):
    for name in ("first.csv", "second.csv"):
        sample(name)
        fill(name)
    assert "last round" in evaluate("first.csv", "second.csv").err


@pytest.mark.parametrize("options", [[], ["--sampling-rate", "sampling_rate"]])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda sheet: sheet[:-1], "only 59 of the 60"),
        (lambda sheet: sheet.sort("p")[30:], "only 30 of the 60"),
        (lambda sheet: pl.concat([sheet, sheet[:2]]), "has 62 rows"),
    ],
)
def test_deleted_and_repeated_rows_are_refused(sample, evaluate, change, cause, options):
    sample("sheet.csv")
    change(fill("sheet.csv")).write_csv("sheet.csv")
    ending = evaluate("sheet.csv", *options)
    assert ending.status == 2
    assert cause in ending.err


def test_a_sheet_may_be_sorted_shared_out_or_cut_on_purpose(sample, evaluate):
    sample("sheet.csv", size=300)
    sheet = fill("sheet.csv").sort("p")
    sheet[:100].write_csv("a.csv")
    sheet[100:].write_csv("b.csv")
    parts = evaluate("a.csv", "b.csv", "--sampling-rate", "sampling_rate")
    assert json.loads(parts.out)["population_size"] == ROWS
    sheet[100:].drop("sample_size").write_csv("b.csv")
    assert evaluate("b.csv").status == 0


def test_two_rounds_pasted_in_one_file_are_refused(sample, evaluate):
    sample("first.csv")
    sample("second.csv", size=100)
    pl.concat([fill("first.csv"), fill("second.csv")]).write_csv("both.csv")
    assert "last round" in evaluate("both.csv").err
    assert evaluate("both.csv", "--sampling-rate", "sampling_rate").status == 0


def test_a_monitored_sheet_is_weighted_by_its_sampling_rates(sample, run_cli):
    seuil.evaluate(Y, SCORES).choose(GOAL).save("choice.json")
    POOL.with_columns(day=pl.date(2025, 1 + pl.int_range(ROWS) % 3, 1)).write_csv("pool.csv")
    sample("audit.csv", "--goal", "top=500", size=300)
    fill("audit.csv")
    given = "monitor", "choice.json", "audit.csv", "--score=p", "--time=day", "--label=label"
    ending = run_cli(*given)
    assert ending.status == 0
    assert ending.out == run_cli(*given, "--sampling-rate", "sampling_rate").out
    assert "pool_row" not in ending.out
