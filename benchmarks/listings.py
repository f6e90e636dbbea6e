"""Listings: `python -m benchmarks listings [speed|addresses|values|coverage|flags] [YEAR]`.

Loire-Atlantique's sales of YEAR (2025 by default) are given as listings, each with the sales that
were published at its date. The files are in the folder that SEUIL_TEST_DATA names.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

from benchmarks.dvf import PER_M2, files, kept
from benchmarks.harness import SEUIL, table, usage
from seuil import dvf
from seuil.dvf.data.months import MONTH, newest_published
from seuil.dvf.model.training import Recipe, audiences
from tests.dvf.typing_habits import placements

BARE = ["commune", "kind", "surface"]
DESCRIBED = [*BARE, "rooms", "land"]
ADDRESS = pl.concat_str("number", "street_name", separator=" ", ignore_nulls=True).alias("address")
VIEWS = {
    "address": [*DESCRIBED, ADDRESS],
    "address and outbuildings": [*DESCRIBED, ADDRESS, pl.col("outbuildings").alias("parking")],
    "street without number": [*DESCRIBED, pl.col("street_name").alias("address")],
    "position": [*DESCRIBED, "longitude", "latitude"],
    "no address": DESCRIBED,
    "address, no rooms or land": [*BARE, ADDRESS],
    "commune, kind and surface": BARE,
}


def releases(sales, year):
    """Each release that served during the year, with that time's sales as listings of each view."""
    sold = sales.frame().filter(pl.col("date").dt.year() == year)
    known = sold.with_columns(last=MONTH.map_elements(newest_published, pl.Int64))
    for (last,), homes in known.group_by("last", maintain_order=True):
        truth = {"sold_for": "price", "truth": "below_market"}
        views = (homes.select(*told, view=pl.lit(name), **truth) for name, told in VIEWS.items())
        yield kept(sales, last >= MONTH), pl.concat(views, how="diagonal")


def values(year):
    parts = releases(dvf.prepare(files()), year)
    valued = pl.concat(dvf.value(listings, history).frame() for history, listings in parts)
    price = pl.col("sold_for").cast(pl.Float64)
    figures = {
        "Sales": pl.len(),
        "Median error": (pl.col("value") / price - 1).abs().median().cast(pl.Float64) * 100,
        "In the range": price.is_between("value_low", "value_high").mean() * 100,
        "Under it": (price < pl.col("value_low")).mean() * 100,
    }
    print(f"Without a value: {valued['value'].null_count()}")
    for keys in (["view"], ["view", "kind"], ["view", "located_by"]):
        groups = valued.group_by(keys).agg(**figures).sort(keys)
        table(groups.columns, groups.rows())


def yearly_trend(history):
    """The change of log prices in a month, from the last three months and those a year before."""
    log_price = (pl.col("price") / pl.col("surface")).log()
    size = (3 * pl.col("surface").log()).round()
    sales = history.with_columns(level=log_price - log_price.median().over("commune", "kind", size))
    levels = sales.group_by(MONTH).agg(pl.median("level")).sort("month")["level"].to_numpy()
    return (levels[-3:].mean() - levels[-15:-12].mean()) / 12 if len(levels) >= 15 else 0.0


def coverage(_):
    """Each year's coverage, and what a damped trend or a range that widens with age would give."""
    sales, parts = dvf.prepare(files()), []
    for last in range(sales.months.start + 11, sales.months.stop - 5, 6):
        history = kept(sales, last >= MONTH)
        later = sales.frame().with_columns(age=MONTH - last).filter(pl.col("age").is_between(5, 22))
        old = later.filter(pl.col("age") > 10)
        later = pl.concat([later.filter(pl.col("age") <= 10), old.gather_every(5)])
        listings = later.select(*VIEWS["address"], "age", "date", sold_for="price")
        valued = dvf.value(listings, history).frame()
        parts.append(valued.with_columns(trend=yearly_trend(history.frame())))
    valued, age = pl.concat(parts).drop_nulls("value"), pl.col("age")
    error, low, high = (
        (pl.col(name) / pl.col("value")).log() for name in ("sold_for", "value_low", "value_high")
    )
    drift = (1.28 * 0.003 * age) ** 2  # a standard deviation of 0.3% for each month of age
    variants = {
        "seuil": (error, low, high),
        "damped trend": (error - pl.col("trend") * 0.9 * (1 - 0.9**age) / 0.1, low, high),
        "widening range": (error, -np.sqrt(low**2 + drift), np.sqrt(high**2 + drift)),
    }
    year = pl.col("date").dt.year().cast(pl.String)
    period = pl.when(age <= 10).then(year).when(age > 16).then(pl.lit("17 to 22 months old"))
    for name, (error, low, high) in variants.items():
        groups = valued.group_by(period.alias(name)).agg(
            pl.len().alias("Sales"),
            (100 * ((-error).exp() - 1).abs().median()).alias("Median error"),
            (100 * (error < low).mean()).alias("Under the range"),
            (100 * error.is_between(low, high).mean()).alias("In it"),
            (100 * (error > high).mean()).alias("Over it"),
        )
        table(groups.columns, groups.drop_nulls().sort(name).rows())


def flags(year):
    """One model, saved in January, then given each new release as its history."""
    parts = list(releases(dvf.prepare(files(), PER_M2), year))
    truth, flagged = pl.col("truth"), pl.col("flagged").fill_null(False)
    figures = {
        "Sales": pl.len(),
        "Flags": flagged.sum(),
        "Precision": truth.filter(flagged).mean(),
        "Recall": flagged.filter(truth).mean(),
    }
    for name, goal in audiences().items():
        model = dvf.ListingModel.from_recipe(parts[0][0], Recipe(None, goal, "none", 0))
        ranked = pl.concat(dvf.predict(model, homes, sales).frame() for sales, homes in parts)
        for keys in (["view"], ["view", "located_by"]):
            groups = ranked.drop_nulls("truth").group_by(keys).agg(**figures).sort(keys)
            table([f"{name}: view", *groups.columns[1:]], groups.rows())


def addresses(_):
    path = Path(os.environ["SEUIL_TEST_DATA"], "dvf", "street-names.csv")
    streets = pl.read_csv(path, infer_schema=False)
    rows = []
    for name, absent in (("in the history", False), ("not in the history", True)):
        counts = Counter(placements(streets, absent=absent))
        shares = (100 * counts[outcome] / counts.total() for outcome in ("right", "wrong", "none"))
        rows.append((name, counts.total(), *shares))
    table(["The street is", "Addresses", "Right, %", "Wrong street, %", "Not placed, %"], rows)


def speed(_):
    with tempfile.TemporaryDirectory() as folder:
        homes = dvf.prepare(files()[-1]).frame().sample(1000, seed=0)
        homes.select(*VIEWS["address"], "price").write_csv(Path(folder, "listings.csv"))
        address = homes.filter(commune="44109").select(ADDRESS + ", 44000 Nantes")[0, 0]
        one = "--address", address, "--kind", "T3", "--surface", "65", "--price", "250000"
        many = "listings.csv", "--output", "values.csv", "--report", "sheets.html"
        rows = []
        for name, given in {"one home": one, "1,000 listings, with sheets": many}.items():
            with mock.patch.dict(os.environ, SEUIL_CACHE_DIR=str(Path(folder, name))):
                for call in ("first call", "second call", "third call"):
                    used = usage(SEUIL, "dvf", "value", *given, "--history", *files(), cwd=folder)
                    rows.append((f"{name}, {call}", *used))
    table(["Command, on five years of sales", "Time", "Peak memory"], rows)


def main(words):
    year = next((int(word) for word in words if word.isdigit()), 2025)
    names = [word for word in words if not word.isdigit()]
    # A child's peak memory starts at its parent's, so the command runs while this one is small.
    for job in (speed, addresses, values, coverage, flags):
        if not names or job.__name__ in names:
            job(year)
