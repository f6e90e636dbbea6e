"""Listings: `python -m benchmarks listings [speed|addresses|values|flags] [YEAR]`.

Loire-Atlantique's sales of YEAR (2025 by default) are given as listings, each with the sales that
were published at its date. The files are in the folder that SEUIL_TEST_DATA names.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path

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
        model = dvf.ListingModel._fit(parts[0][0], Recipe(None, goal, "none", 0))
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
        outputs = "--output", "values.csv", "--report", "sheets.html"
        used = usage(
            SEUIL, "dvf", "value", "listings.csv", "--history", *files(), *outputs, cwd=folder
        )
    table(["Command", "Time", "Peak memory"], [("1,000 listings, five years, with sheets", *used)])


def main(words):
    year = next((int(word) for word in words if word.isdigit()), 2025)
    names = [word for word in words if not word.isdigit()]
    # A child's peak memory starts at its parent's, so the command runs while this one is small.
    for job in (speed, addresses, values, flags):
        if not names or job.__name__ in names:
            job(year)
