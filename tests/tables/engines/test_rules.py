"""The input rules of `evaluate` hold on every engine."""

import json
import math
import pickle
import re
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import seuil

Y, S = [0, 1, 0, 1, 1], [0.1, 0.8, 0.4, 0.3, 0.9]
AUC = 5 / 6


def _column(values, dtype=None):
    values = [float(v) if v in ("nan", "inf", "-inf") else v for v in values]
    return pl.Series(np.array(values, dtype) if dtype else values, strict=False)


def test_every_known_trap(data, table, summarised):
    traps = json.loads((data.parent / "cases" / "traps.json").read_text())
    assert traps
    for trap in traps:
        columns = {"y": _column(trap["y_true"])}
        columns["s"] = _column(trap["y_score"], trap.get("score_dtype"))
        options = {"pos_label": trap.get("pos_label")}
        if "sample_weight" in trap:
            columns["weight"] = _column(trap["sample_weight"], trap.get("weight_dtype"))
            options["sample_weight"] = "weight"
        if "error" in trap:
            with pytest.raises(seuil.InputError) as error:
                seuil.evaluate_frame(table(columns), "y", "s", **options)
            # A Spark table's rows have no order, so none is the first.
            unordered = table.engine == "spark" and trap["kind"] == "missing values"
            for word in ["1 missing value"] if unordered else trap["mentions"]:
                assert word in str(error.value), trap["name"]
            continue
        ev = seuil.evaluate_frame(table(columns), "y", "s", **options)
        point = ev.at(trap["threshold"])
        found = {name: getattr(ev if hasattr(ev, name) else point, name) for name in trap["expect"]}
        expected = {name: math.nan if v is None else v for name, v in trap["expect"].items()}
        assert found == pytest.approx(expected, abs=1e-12, rel=0, nan_ok=True), trap["name"]


def test_a_small_table_has_everything_that_rows_give(table):
    extra = {"t": [5, 4, 3, 2, 1], "g": list("aabbc"), "region": ["n", None, "n", "s", "s"]}
    frame = table({"y": Y, "s": S} | extra)
    both = seuil.evaluate_frame(frame, "y", ["s", "t"], groups="g")
    expected = seuil.compare(Y, {"s": S, "t": extra["t"]}, groups=extra["g"])
    assert both.differences("f1") == expected.differences("f1")
    assert both["s"].area_bounds("roc_auc") == (AUC, AUC)
    found, wanted = (c["s"].with_prevalence(0.1) for c in (both, expected))
    assert found.by("region", 0.4).frame().equals(wanted.by(extra["region"], 0.4).frame())
    assert pickle.loads(pickle.dumps(both["s"])).roc_auc == AUC


@pytest.mark.parametrize("names", [("a.b", '`s` "x"\'; --', "^.*$"), ("score", "label", "*")])
def test_column_names_stay_names(table, summarised, names):
    label, score, segment = names
    frame = table({segment: list("aabbb"), score: S, label: Y})
    ev = seuil.evaluate_frame(frame, label, score)
    assert ev.roc_auc == pytest.approx(AUC)
    assert [(s.name, s.rows) for s in ev.by(segment, 0.5).segments] == [("a", 2), ("b", 3)]


def test_names_match_whatever_their_case_and_a_wrong_one_gets_a_hint(table):
    frame = table({"Fraud": Y, "proba": S})
    assert seuil.evaluate_frame(frame, "fraud", "PROBA").roc_auc == AUC
    with pytest.raises(seuil.InputError, match=r'no column "probas"\. Did you mean "proba"'):
        seuil.evaluate_frame(frame, "Fraud", "probas")


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        (pl.Series(["non", " Oui", "NON", "oui", "oui"], dtype=pl.Categorical), S),
        (pl.Series(Y, dtype=pl.Float32), [Decimal(str(s)) for s in S]),
        ([bool(y) for y in Y], pl.Series([-128, 100, 40, 30, 127], dtype=pl.Int8)),
    ],
)
def test_column_types(table, summarised, labels, scores):
    ev = seuil.evaluate_frame(table({"y": labels, "s": scores}), "y", "s")
    assert (ev.rows, ev.positives, ev.roc_auc) == (5, 3, pytest.approx(AUC))


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(38, 10)])
@pytest.mark.parametrize("whole_rows", [0, 100])
def test_numbers_wider_than_numpy_has(monkeypatch, dtype, whole_rows):
    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", whole_rows)
    frame = pl.DataFrame({"y": Y, "s": [1, 8, 4, 3, 9], "w": 2, "n": 1}).cast(dtype)
    for table in (frame, frame.lazy()):
        ev = seuil.evaluate_frame(table, "y", "s", sample_weight="w", counts="n")
        assert (ev.roc_auc, ev.at(4).precision) == pytest.approx((AUC, 2 / 3))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"s": [None, 0.1, math.nan, 0.2, 0.3]}, '"s" has 2 missing values'),
        ({"y": ["no", None, "no", "yes", "yes"]}, '"y" has 1 missing value'),
        ({"s": [0.5, 0.1, math.nan, 0.2, 0.3]}, '"s" has 1 missing value'),
        ({"w": [1.0, math.nan, 1.0, 1.0, 1.0]}, '"w" has 1 missing value'),
        ({"s": list("abcde")}, '"s" (must hold real numbers|has 5 non-numeric)'),
        ({"s": [[1.0, 2.0]] * 5}, "add up to 1"),
        ({"s": [[0.5, 0.5]] * 4 + [[1.0]]}, '"s" .* vector'),
        ({"s": [{"a": 0.5, "b": "x"}] * 5}, '"s" (must hold real numbers|has .* non-numeric)'),
        ({"s": [["a", "b"]] * 5}, '"s" (must hold real numbers|has .* non-numeric)'),
        ({"y": [[y] * 2 for y in Y]}, '"y" holds lists'),
        ({"w": [1, math.inf, 1, 1, 1]}, '"w" has 1 infinite value'),
        ({"n": [1, 2.5, 1, 1, 1]}, '"n" has 1 fractional value'),
        ({"n": [1, 1, 0, 0, 0], "w": [0, 0, 1, 1, 1]}, "Every row has a zero"),
    ],
)
def test_bad_columns_are_refused(table, summarised, columns, message):
    frame = table({"y": Y, "s": S, "w": [1] * 5, "n": [1] * 5} | columns)
    with pytest.raises(seuil.InputError, match=message):
        seuil.evaluate_frame(frame, "y", "s", sample_weight="w", counts="n")


def test_lists_are_no_segments(table, summarised):
    ev = seuil.evaluate_frame(table({"y": Y, "s": S, "tags": [["a", "b"]] * 5}), "y", "s")
    with pytest.raises(seuil.InputError, match='"tags" holds lists'):
        ev.by("tags", 0.5)


def test_an_empty_table_is_refused(table):
    frame = table(pl.DataFrame({"y": Y, "s": S}).clear())
    with pytest.raises(seuil.InputError, match="no rows"):
        seuil.evaluate_frame(frame, "y", "s")


def test_vectors_follow_the_positive_class(table, summarised):
    frame = table({"y": Y, "s": [[1 - s, s] for s in S]})
    ev = seuil.evaluate_frame(frame, "y", "s", pos_label=0)
    assert (ev.positives, ev.roc_auc, ev.at(0.65).tp) == (2, pytest.approx(AUC), 1)


@pytest.mark.parametrize("whole_rows", [0, 100])
def test_spark_ml_probabilities_are_accepted(spark, monkeypatch, whole_rows):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import array, col

    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", whole_rows)
    frame = spark.createDataFrame(
        pl.DataFrame({"label": Y, "s": S}).rows(), ["label", "s"]
    ).withColumns(
        {
            "probability": array_to_vector(array(1 - col("s"), col("s"))),
            "rawPrediction": array_to_vector(array(-col("s"), col("s"))),
        }
    )
    ev = seuil.evaluate_frame(frame, "label", "probability")
    assert (ev.roc_auc, ev.brier) == pytest.approx((AUC, seuil.evaluate(Y, S).brier))
    with pytest.raises(seuil.InputError, match="add up to 1"):
        seuil.evaluate_frame(frame, "label", "rawPrediction")


def test_scores_given_as_labels_are_refused_from_the_first_rows(monkeypatch):
    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 500)
    endless = duckdb.sql("SELECT range / 7 AS y, range % 2 AS s FROM range(1000000000000)")
    with pytest.raises(seuil.InputError, match='Column "y", in its first rows, holds 501 values'):
        seuil.evaluate_frame(endless, "y", "s")


def test_a_table_that_changes_between_passes_is_refused(tmp_path, binned):
    scores = np.linspace(0.3, 0.31, 500_000)
    frame = pl.DataFrame({"y": np.arange(len(scores)) % 2, "s": scores})
    frame.write_parquet(path := tmp_path / "scores.parquet")
    ev = seuil.evaluate_frame(duckdb.read_parquet(str(path)), "y", "s")
    frame.head(1000).write_parquet(path)
    with pytest.raises(seuil.InputError, match="other rows when it was read again"):
        ev.at(scores[200_000:200_010])


def test_too_many_grouped_rows_say_what_to_do(monkeypatch):
    monkeypatch.setattr("seuil.evaluation.frames.GROUPED_ROWS", 4)
    with pytest.raises(seuil.InputError, match="Groups need the rows themselves"):
        seuil.evaluate_frame(pl.LazyFrame({"y": Y, "s": S, "g": Y}), "y", "s", groups="g")


@pytest.mark.parametrize(
    ("frame", "score", "message"),
    [
        ("scores.parquet", "s", "pass polars.scan_parquet(path)"),
        (pd.DataFrame([[1, 1, 1]], columns=["y", "s", "s"]), "s", 'several columns named "s"'),
        (pl.DataFrame({"y": Y, "s": S}), ["s", "s"], "given twice"),
        (pl.DataFrame({"y": Y, "s": S}), S, 'as in score="new"'),
        (pl.DataFrame({"y": Y, "s": S}), np.array(S), "Pass the name of a column"),
        (pl.LazyFrame({"y": Y, "s": S}), pl.col("s"), "Pass the name of a column"),
    ],
)
def test_wrong_arguments_are_named(frame, score, message):
    with pytest.raises(seuil.InputError, match=re.escape(message)):
        seuil.evaluate_frame(frame, "y", score)
