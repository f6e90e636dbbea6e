import numpy as np
import polars as pl
import pytest

import seuil

RNG = np.random.default_rng(0)
SCORE = RNG.random(3000)
Y = RNG.random(3000) < SCORE**3
MOMENT = np.datetime64("2025-01-01T12", "us") + RNG.integers(0, 120, 3000) * np.timedelta64(1, "D")


@pytest.fixture(autouse=True)
def counted(monkeypatch):
    monkeypatch.setattr("seuil.tables.engines.adapters.WHOLE_ROWS", 0)


@pytest.mark.parametrize("kind", ["timestamps", "texts"])
def test_each_engine_gives_the_periods_of_memory(lazy, kind):
    stamped = kind == "timestamps"
    score = SCORE if stamped else (40 * SCORE).astype(int)
    choice = seuil.evaluate(Y, score).choose("precision=0.6")
    columns = {
        "s": score,
        "t": MOMENT if stamped else pl.Series(MOMENT).dt.strftime("%d/%m/%Y"),
        "y": [("yes" if y else "no") if n % 3 else None for n, y in enumerate(Y)],
        "w": 1.0 + np.arange(3000) % 2,
    }
    weight = "w" if stamped else None
    held, found = (
        seuil.monitor(choice, "s", "t", "y", sample_weight=weight, data=table)
        for table in (columns, lazy(columns))
    )
    assert len(found.periods) == 4
    assert found.frame().equals(held.frame())


def test_a_score_that_is_not_a_number_is_refused(lazy):
    table = lazy({"s": np.append(SCORE[1:], np.nan), "t": MOMENT})
    with pytest.raises(seuil.InputError, match='"s" has 1 missing'):
        seuil.monitor(seuil.evaluate(Y, SCORE).choose(), "s", "t", data=table)


def test_a_zoned_midnight_falls_in_its_local_month():
    time = pl.Series(MOMENT).dt.truncate("1mo").dt.replace_time_zone("Europe/Paris")
    table = pl.LazyFrame({"s": SCORE, "t": time})
    watch = seuil.monitor(seuil.evaluate(Y, SCORE).choose(), "s", "t", data=table)
    assert watch.periods[0].label == "2025-01"


def test_times_that_are_too_many_to_group_by_are_refused(monkeypatch):
    monkeypatch.setattr("seuil.tables.engines.periods.MAX_GROUPS", 10_000)
    table = pl.LazyFrame({"s": SCORE, "t": np.arange(3000)})
    with pytest.raises(seuil.InputError, match="Convert it to dates"):
        seuil.monitor(seuil.evaluate(Y, SCORE).choose(), "s", "t", data=table)


def test_each_engine_counts_segments_rates_features_and_a_cap(lazy):
    choice = seuil.evaluate(Y, SCORE).choose("precision=0.5", at_most=3, per=MOMENT)
    rates = np.where(choice.flag(SCORE, per=MOMENT), 1, 0.5)
    drawn, late = RNG.random(3000) < rates, np.datetime64("2025-04") <= MOMENT
    columns = {
        "s": SCORE,
        "t": MOMENT,
        "y": [int(y) if known else None for y, known in zip(Y, drawn, strict=True)],
        "rate": rates,
        "shop": RNG.choice(["a", "b"], 3000).tolist(),
        "channel": np.where(late, "app", RNG.choice(["web", "fax"], 3000)).tolist(),
        "amount": np.where(np.arange(3000) % 50, RNG.normal(size=3000) + late, np.nan),
    }
    names = {"sampling_rate": "rate", "by": "shop", "features": ["channel", "amount"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seuil.tables.engines.adapters.WHOLE_ROWS", 1000)
        held, found = (
            seuil.monitor(choice, "s", "t", "y", **names, data=table)
            for table in (columns, lazy(columns))
        )
    assert found.frame().equals(held.frame())
    assert found.segments == held.segments
    (channel, amount), (held_channel, held_amount) = found.drift().shifts, held.drift().shifts
    assert channel == held_channel
    assert amount.psi == pytest.approx(held_amount.psi, rel=0.1)
