import gzip
import shutil

import polars as pl
import pytest

from seuil import dvf
from seuil.dvf.data.cache import sales_folder
from tests.phrases import says

HOME = "--address", "2 rue de Belbourg, 00010 Sim-Belbourg", "--kind", "T3", "--surface", "65"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return dvf.simulate("market", sales=400, departments=2)


@pytest.fixture
def fetched(files):
    sales_folder().mkdir(parents=True)
    for code, file in zip(("00", "01"), files, strict=True):
        shutil.copy(file, sales_folder() / f"{code}-2025.csv.gz")


def test_one_home_gets_its_value_range_verdict_and_comparable_sales(run_cli, fetched, files):
    home = {"address": HOME[1], "kind": "T3", "surface": 65}
    expected = dvf.value([home], files[0]).frame().row(0, named=True)
    done = run_cli("dvf", "value", *HOME, "--price", str(expected["value_low"] - 1000))
    assert (done.status, done.err) == (0, "")
    assert all(f"€{expected[name]:,}" in done.out for name in ("value", "value_low", "value_high"))
    assert (says(done.out, "listings.is-bargain"), done.out.count("km\n")) == (True, 8)
    assert says(run_cli("dvf", "value", *HOME, "--price", "0,9 M€").out, "listings.is-expensive")


def test_drop_missing_applies_to_the_fetched_files(run_cli, fetched):
    path = sales_folder() / "00-2025.csv.gz"
    rows = pl.read_csv(path, infer_schema=False)
    rows[0, "date_mutation"] = None
    path.write_bytes(gzip.compress(rows.write_csv().encode()))
    assert "--drop-missing" in run_cli("dvf", "value", *HOME).err
    done = run_cli("dvf", "value", *HOME, "--drop-missing")
    assert (done.status, says(done.err, "dvf.damaged", count=1)) == (0, True)


def test_one_home_takes_a_history_of_several_files_and_writes_its_outputs(run_cli, files, tmp_path):
    outputs = "--output", "home.csv", "--report", "home.html", "--lang", "fr"
    done = run_cli("dvf", "value", *HOME, "--history", *files, *outputs)
    assert (done.status, says(done.out, "listings.estimate", "fr")) == (0, True)
    assert pl.read_csv("home.csv")["located_by"].item() in ("number", "street")
    assert (tmp_path / "home.html").exists()


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("12 rue Crébillon, 44000 Nantes", "`seuil dvf fetch 44`"),
        ("3 cours Napoléon, Ajaccio", "`seuil dvf fetch 2A`"),
        ("1 rue du Dôme, 67000 Strasbourg", "does not cover département 67"),
        ("12 rue Crébillon", "names a commune"),
    ],
)
def test_a_home_with_no_history_is_told_what_to_run(run_cli, fetched, address, message):
    done = run_cli("dvf", "value", "--address", address, *HOME[2:])
    assert (done.status, done.out, message in done.err) == (2, "", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["value"], "--address, --kind and --surface"),
        (["value", *HOME[:4]], "pass --surface"),
        (["value", "in.csv", *HOME], "not both"),
        (["value", "in.csv"], "--output"),
        (["value", *HOME, "--column", "x"], "FIELD=NAME"),
        (["study"], "seuil dvf fetch"),
        (["study", "--department", "49"], "seuil dvf fetch 49"),
    ],
)
def test_bad_usage_gets_one_message(run_cli, arguments, message):
    done = run_cli("dvf", *arguments)
    assert (done.status, done.out, message in done.err) == (2, "", True)


def test_an_export_says_which_columns_were_used(run_cli, fetched, tmp_path):
    (tmp_path / "in.csv").write_text("titre,cp,m2_hab,dpe\nStudio,00010,22,C\n")
    options = "--column", "surface=m2_hab", "--commune", "Sim-Belbourg", "--output", "out.csv"
    done = run_cli("dvf", "value", "in.csv", *options)
    assert says(done.out, "listings.columns-read", names="cp, titre and m2_hab")
    assert says(done.out, "listings.columns-unused", names="dpe")


def test_prepare_reads_the_fetched_files(run_cli, fetched):
    run_cli("dvf", "prepare", "--department", "1", "--output", "sales.parquet")
    assert set(pl.read_parquet("sales.parquet")["department"]) == {"01"}
