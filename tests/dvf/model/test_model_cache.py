import numpy as np
import polars as pl
import pytest

from seuil import dvf
from seuil.dvf.model import price_training

HOMES = [
    {"commune": "Sim-Belbourg", "kind": kind, "surface": 60, "rue": "2 rue de Belbourg"}
    for kind in ("flat", "house")
]


@pytest.fixture
def files(tmp_path):
    return dvf.simulate(tmp_path / "market", sales=400)


@pytest.fixture
def value(files, tmp_path, monkeypatch):
    """Values with a cache. Its `fits` lists the size of each history that was trained on."""
    train = price_training.train

    def value(history=files, cache=tmp_path / "cache"):
        return dvf.value(HOMES, history, cache=cache)

    value.fits = []
    monkeypatch.setattr(price_training, "train", lambda s: value.fits.append(len(s)) or train(s))
    return value


def test_the_second_call_gives_the_same_answer_without_training(value):
    first, second = value(), value()
    assert len(value.fits) == 1
    assert first.report().html == second.report().html == value(cache=None).report().html


def test_other_sales_under_the_same_name_or_another_version_train_again(value, files, monkeypatch):
    before = value().frame()["value"]
    rows = pl.read_csv(files[0], infer_schema=False)
    price = pl.col("valeur_fonciere").cast(pl.Float64)
    rows.with_columns(price * 2).write_csv(files[0], compression="gzip")
    assert (value().frame()["value"] / before).to_list() == pytest.approx([2, 2], rel=0.05)
    monkeypatch.setattr("seuil.__version__", "99")
    value()
    assert len(value.fits) == 3


def test_a_damaged_entry_is_rebuilt(value, tmp_path):
    expected, random = value().frame(), np.random.default_rng(0)

    def flip(data):
        at = random.integers(len(data) // 4, len(data) // 2)
        return data[:at] + bytes(byte ^ 1 for byte in data[at : at + 300]) + data[at + 300 :]

    for damage in (lambda data: b"", lambda data: data[:-100], flip):
        for entry in (tmp_path / "cache").iterdir():
            entry.write_bytes(damage(entry.read_bytes()))
        assert value().frame().equals(expected)
    value()
    assert len(value.fits) == 4


def test_a_cache_that_cannot_be_written_is_no_error(value, files):
    assert value(cache=files[0] / "under a file").valued == 2
