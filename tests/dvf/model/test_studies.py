from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score

import seuil
from seuil import InputError, dvf
from seuil.dvf.model.training import audiences
from seuil.dvf.report.study import study_document
from seuil.presentation.text.words import Words


def restudied(frame, folder, label=None, **options):
    frame.write_parquet(folder / "sales.parquet")
    return dvf.study(folder / "sales.parquet", label, **options)


def test_prices_that_were_not_published_move_no_score_before_the_next_release(
    study, label, tmp_path
):
    frame = study.sales.frame()
    factor = pl.Series(np.random.default_rng(0).uniform(0.5, 2, len(frame)))
    unpublished = pl.col("date") >= date(2023, 7, 1)
    frame = frame.with_columns(pl.col("price") * pl.when(unpublished).then(factor).otherwise(1))
    changed = restudied(frame, tmp_path, label, goal="agency", confidence_level=None)

    both = study.frame().join(changed.frame(), on="id")
    by_month = both.group_by(pl.col("date").dt.month()).agg(
        (pl.col("score") != pl.col("score_right")).any()
    )
    assert dict(by_month.iter_rows()) == {month: month > 4 for month in range(1, 13)}
    assert changed.verdict.choice.threshold == study.verdict.choice.threshold


def test_the_figures_are_those_of_the_scored_sales(study):
    scored = study.frame()
    assert (scored["date"].min().year, scored["date"].max().year) == (2024, 2024)
    assert not {"parcel", "street", "number", "longitude"} & set(scored.columns)
    truth = scored["below_market"]
    expected = average_precision_score(truth, scored["score"])
    assert study.evaluation.average_precision == pytest.approx(expected)
    for verdict in study.audiences.values():
        flagged = scored["score"] >= verdict.choice.threshold
        assert verdict.point.precision == pytest.approx(precision_score(truth, flagged))
        assert verdict.point.recall == pytest.approx(recall_score(truth, flagged))
        assert len(verdict.backtest.periods) == 12


def test_the_buyer_gets_precision_and_the_agency_recall(study):
    buyer, agency = study.audiences["buyer"], study.audiences["agency"]
    assert audiences() == {
        "buyer": seuil.FBeta(0.5, floor=seuil.MinPrecision(0.8)),
        "agency": seuil.FBeta(2, floor=seuil.MinRecall(0.8)),
    }
    assert buyer.choice.point.precision >= 0.8 > agency.choice.point.precision
    assert agency.choice.point.recall >= 0.8 > buyer.choice.point.recall
    assert buyer.point.precision > agency.point.precision
    assert agency.point.recall > buyer.point.recall


def test_the_model_leads_the_textbook_forest(study):
    assert study.evaluation.average_precision > study.baseline.average_precision + 0.03


def test_one_commune_without_coordinates_is_enough_and_surface_is_called_out(sales, tmp_path):
    frame = sales.frame().filter(commune="00001").drop("longitude", "latitude")
    done = restudied(frame, tmp_path, goal="precision=0.9999", balance="weights")
    assert done.evaluation.roc_auc > done.surface_roc_auc > 0.75
    document = study_document(done, Words(), None)
    assert "--price per-m2" in document["findings"][-1]["message"]
    # An unmet goal is not chosen again on the test's own rows.
    assert (document["balance"], document["models"]["score"]["choice"]["met"]) == ("weights", False)
    assert "in 1 commune (Sim-Belbourg)" in done.report().html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": 12}, "needs 41 months"),
        ({"test_from": "2024"}, "YYYY-MM"),
        ({"balance": "smoke"}, "smote"),
        ({"department": 44}, "already read"),
        ({"label": dvf.Label()}, "already have another label"),
    ],
)
def test_bad_options_are_refused(sales, options, message):
    with pytest.raises(InputError, match=message):
        dvf.study(sales, **options)


def test_a_missing_year_is_named(sales, label, tmp_path):
    with pytest.raises(InputError, match="threshold months, 2023-05 to 2023-06, hold 0"):
        restudied(sales.frame().filter(pl.col("date").dt.year() != 2023), tmp_path, label)
