"""The features that moved, and the cause of an alarm. The rows are simulated."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seuil
from seuil.core.threads import WORTH_THREADS, limit_threads
from seuil.presentation import describe

RNG = np.random.default_rng(0)
NUMBER = np.arange(10).repeat(3000)
MONTH, LATE, ROWS = np.datetime64("2025-01") + NUMBER.astype("m8[M]"), NUMBER >= 7, len(NUMBER)
SCORE = RNG.random(ROWS)
FLAGGED = SCORE >= 0.9
SOUND = RNG.random(ROWS) < SCORE**3
WORSE = SOUND & ~(LATE & FLAGGED & (RNG.random(ROWS) < 0.5))
NOISE = {"age": RNG.normal(40, 10, ROWS), "country": RNG.choice(["FR", "DE", "ES"], ROWS)}


def watch(y=WORSE, **features):
    return seuil.monitor(0.9, SCORE, MONTH, y, goal="precision=0.8", features=NOISE | features)


def naive_psi(old, new):
    cuts = np.quantile(old, np.arange(1, 10) / 10)
    p, q = (np.bincount(cuts.searchsorted(x), minlength=10) / len(x) for x in (old, new))
    return (q - p) @ np.log(q / p)


def test_features_are_ranked_by_the_psi_over_the_deciles_of_the_earlier_rows():
    amount = RNG.lognormal(4 + 0.6 * LATE, 1)
    table = watch(amount=amount).drift().frame()
    assert table["column"][0] == "amount"
    assert table["psi"].is_sorted(descending=True)
    assert table["psi"][0] == pytest.approx(naive_psi(amount[~LATE], amount[LATE]), rel=0.05)
    among = (amount[FLAGGED & when] for when in (~LATE, LATE))
    assert table["psi_flagged"][0] == pytest.approx(naive_psi(*among), rel=0.1)


def test_the_values_that_grew_are_rounded_and_their_shares_are_a_direct_count():
    amount = RNG.lognormal(9 + 0.6 * LATE, 1)
    found = watch(amount=amount)
    cause = found.alarms[0].values["cause"]
    low = cause.grew.low
    assert (cause.column, cause.grew.high, low) == ("amount", None, float(f"{low:.3g}"))
    shares = [(amount[when] >= low).mean() for when in (~LATE, LATE)]
    assert [cause.share_before, cause.share_after] == pytest.approx(shares)
    assert "amount" in found.message
    assert "amount" in describe(found, "fr")


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame])
def test_a_new_category_and_new_missing_values_are_named(table):
    hit = LATE & (RNG.random(ROWS) < 0.3)
    features = {
        "channel": np.where(hit, "app", RNG.choice(["web", "shop"], ROWS)),
        "income": np.where(hit, np.nan, RNG.normal(size=ROWS)),
        "retries": np.where(hit, 3, 0),
    }
    found = seuil.monitor(0.9, SCORE, MONTH, features=table(features))
    grew = {shift.column: shift.grew for shift in found.drift(since="2025-08").shifts}
    assert (grew["channel"].values, grew["income"].missing) == (("app",), True)
    assert 0 < grew["retries"].low <= 3


def test_a_shift_among_the_flagged_rows_alone_is_a_cause():
    merchant = np.where(LATE & FLAGGED & ~WORSE, "m7", RNG.choice(["m1", "m2", "m7"], ROWS))
    cause = watch(merchant=merchant).alarms[0].values["cause"]
    assert (cause.column, cause.among, cause.grew.values) == ("merchant", "flagged", ("m7",))
    assert cause.share_after == pytest.approx((merchant[LATE & FLAGGED] == "m7").mean())


def test_features_raise_no_alarm_and_noise_is_no_cause():
    assert watch(SOUND, amount=RNG.normal(size=ROWS) + 3 * LATE).status == "ok"
    assert watch().alarms[0].values["cause"] is None


def test_personal_values_are_never_printed():
    names = np.where(LATE, "Anne Petit", RNG.choice(["Jean Martin", "Luc Durand"], ROWS))
    found = watch(customer_name=names)
    assert found.alarms[0].values["cause"].column == "customer_name"
    outputs = json.dumps(found.to_dict()) + found.report().html + repr(found.drift())
    assert "Petit" not in outputs


def test_columns_that_follow_the_time_or_copy_the_scores_are_left_out():
    useless = {"id": np.arange(ROWS), "day": MONTH, "month": NUMBER, "p": SCORE, "flag": FLAGGED}
    assert set(watch(**useless).drift().frame()["column"]) == set(NOISE)


def test_the_result_does_not_change_with_its_input():
    amount = RNG.normal(size=ROWS) + LATE
    found = watch(amount=amount)
    before = found.drift()
    amount[:] = 0
    assert found.drift() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: seuil.monitor(0.9, SCORE, MONTH).drift(), "features="),
        (lambda: watch().drift(since="2025-01"), "nothing to compare"),
        (lambda: watch().drift(since="2026-01"), "period"),
        (lambda: seuil.monitor(0.9, SCORE, MONTH, features={"a": [1, 2]}), "lengths"),
        (lambda: seuil.monitor(0.9, "s", "t", features=NOISE, data=NOISE), "list of its columns"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(seuil.InputError, match=message):
        call()


def test_threads_do_not_change_the_drift():
    rng, rows = np.random.default_rng(0), WORTH_THREADS + 1
    month, scores = np.arange(rows) * 6 // rows, rng.random(rows)
    features = {f"x{n}": rng.normal(n * (month == 5) / 4) for n in range(4)}
    features["plan"] = rng.choice(["free", "pro"], rows)
    found = []
    for n_jobs in (1, 3):
        with limit_threads(n_jobs):
            found.append(seuil.monitor(0.9, scores, month, features=features).drift().frame())
    assert found[0].equals(found[1])
    assert found[1]["column"].to_list()[:3] == ["x3", "x2", "x1"]
