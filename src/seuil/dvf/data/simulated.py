"""A seeded, simulated property market, written in the geo-dvf layout. No sale in it is real."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from seuil.core.types import PathName
from seuil.dvf.data.layouts import GEO
from seuil.tables.io.write import write_table

ID_PREFIX = "simulated-"
"""Starts every id, so that whatever is made from these files can say that they are simulated."""

_STEMS = ("Bel", "Clair", "Haute", "Neuf", "Roche", "Val", "Vieux", "Mont")
_ENDS = ("bourg", "champ", "font", "lac", "port", "rive", "pré", "bois")
_WAYS = ("RUE", "AV", "BD", "IMP", "CHE")
_SITES = ("DE", "DU MOULIN DE", "DES VIGNES DE", "DE LA FORGE DE", "DU PONT DE", "DES JARDINS DE")
_SALES_A_COMMUNE, _SALES_A_STREET, _SALES_A_SECTION = 900, 12, 70


def simulate(
    folder: PathName,
    *,
    sales: int = 20_000,
    years: Sequence[int] = range(2021, 2026),
    departments: int = 1,
    rng: int = 0,
) -> list[Path]:
    """Write simulated property sales in the DVF format, one file for each département.

    Prices depend on commune, section, street, building, size and land. They rise, then fall, and a
    few homes go very cheap for reasons that no file shows.

    Parameters
    ----------
    folder : path
        Where to write the files. It is created if need be.
    sales : int, default=20_000
        The number of transactions, over all départements.
    years : sequence of int, default=range(2021, 2026)
        The years that they span.
    departments : int, default=1
        How many départements, numbered from 00.
    rng : int, default=0
        The seed.

    Returns
    -------
    list of Path
        Files in the geo-dvf layout.

    See Also
    --------
    fetch : Download the DVF files.
    prepare : Read DVF files and label the sales.

    Examples
    --------
    >>> import tempfile
    >>> from seuil import dvf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in dvf.simulate(folder, sales=500)]
    ['simulated-00.csv.gz']
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder, f"{ID_PREFIX}{number:02}.csv.gz") for number in range(departments)]
    for number, path in enumerate(paths):
        random = np.random.default_rng([rng, number])
        stock = _stock(random, sales // departments, number)
        write_table(_rows(random, _sales(random, stock, years)), path)
    return paths


def _stock(random: np.random.Generator, n: int, department: int) -> pl.DataFrame:
    """`n` dwellings, each with the log of its usual price per m²."""
    n_communes = int(np.clip(n // _SALES_A_COMMUNE, 2, len(_STEMS) * len(_ENDS)))
    weight = 1 / np.arange(1, n_communes + 1) ** 0.8
    commune = np.sort(random.choice(n_communes, n, p=weight / weight.sum()))
    # Neighbours are consecutive, so a place is a run of dwellings.
    section, street = (
        np.arange(n) // size + commune for size in (_SALES_A_SECTION, _SALES_A_STREET)
    )

    def shared(place: np.ndarray, spread: float) -> np.ndarray:
        values: np.ndarray = random.normal(0, spread, place.max() + 1)[place]
        return values

    flat = shared(street, 1) > 0.45 * np.log1p(commune) - 0.6
    parcel = np.cumsum(~flat | (np.diff(street, prepend=-1) > 0) | (random.random(n) < 0.12))
    surface = np.exp(random.normal(np.where(flat, 3.95, 4.6), np.where(flat, 0.42, 0.3))).round()
    land = np.where(flat, 0, np.exp(shared(section, 0.5) + random.normal(6.2, 0.5, n)).round())
    level = (
        8.3
        - 0.12 * np.log1p(commune)
        + sum(shared(*place) for place in ((commune, 0.15), (section, 0.15), (street, 0.08)))
        + shared(parcel, 1) * np.where(flat, 0.14, 0.07)
        - 0.3 * np.log(surface / np.where(flat, 55, 100))
        + np.where(flat, 0, 0.12 * np.log1p(land / 100) - 0.17)
    )
    longitude, latitude = (
        centre + shared(commune, 0.1) + shared(section, 0.008) + shared(street, 0.001)
        for centre in (-1.5 + 0.8 * (department % 10), 47.2 - 0.4 * (department // 10))
    )
    names = pl.Series([f"Sim-{stem}{end}" for end in _ENDS for stem in _STEMS])
    stock = pl.DataFrame(
        {
            "commune": f"{department:02}" + pl.Series(commune + 1).cast(pl.String).str.zfill(3),
            "commune_name": names[(9 * commune) % len(names)],
            "section": section,
            "street": street,
            "parcel": parcel,
            "flat": flat,
            "surface": surface.clip(9),
            "rooms": (surface / 22 + random.normal(0, 0.4, n)).round().clip(1),
            "land": land,
            "outbuilding": random.random(n) < 0.5,
            "longitude": longitude.round(4),
            "latitude": latitude.round(4),
            "level": level,
        }
    )

    def digits(name: str, width: int) -> pl.Expr:
        return pl.col(name).mod(10**width).cast(pl.String).str.zfill(width)

    return stock.with_row_index("lot").with_columns(
        parcel=pl.col("commune") + digits("section", 3) + "AB" + digits("parcel", 4),
        street=digits("street", 4),
        street_name=_street_names().gather(street % len(_street_names())),
        postcode=pl.col("commune").str.head(2) + (pl.col("commune").str.tail(2) + "0"),
        number=pl.col("parcel") % 200 + 1,
        lot=pl.when("flat").then(pl.col("lot") % 500 + 1),
    )


def _street_names() -> pl.Series:
    """Names spelled as DVF spells them, which differ within a commune of up to 20,000 sales."""
    places = [f"{stem}{end}".upper().replace("É", "E") for end in _ENDS for stem in _STEMS]
    return pl.Series([f"{way} {site} {at}" for way in _WAYS for site in _SITES for at in places])


def _sales(random: np.random.Generator, stock: pl.DataFrame, years: Sequence[int]) -> pl.DataFrame:
    n = len(stock)
    days = pl.date_range(date(min(years), 1, 1), date(max(years), 12, 31), eager=True)
    day = np.sort(random.integers(len(days), size=n))
    # One sale in ten is of a dwelling that sells at another time too.
    sold = stock[
        np.where(random.random(n) < 0.1, random.integers(n, size=n), random.permutation(n))
    ]
    market = 0.1 * np.sin(4 * day / len(days))
    # Small flats are the hardest to price: a blind spot for the study to find.
    noise = random.normal(0, np.where(sold["surface"] < 30, 0.22, 0.11))
    bargain = (random.random(n) < 0.04) * random.exponential(0.35, n)
    value = pl.col("level") + 0.04 * pl.col("outbuilding") + pl.Series(market + noise - bargain)
    return sold.with_columns(
        date=days[day],
        id=ID_PREFIX + pl.int_range(1, n + 1).cast(pl.String),
        price=(value.exp() * pl.col("surface") / 100).round() * 100,
        nature=pl.Series(np.where(random.random(n) < 0.01, "Echange", "Vente")),
    )


def _rows(random: np.random.Generator, sales: pl.DataFrame) -> pl.DataFrame:
    """A row for each of a sale's premises on each of its land uses, as in the real files."""
    flat = pl.col("flat")
    homes = sales.with_columns(
        type=1 + flat.cast(pl.Int64),
        lots=flat.cast(pl.Int64),
        carrez1=pl.when(flat).then((pl.col("surface") * 0.98).round(1)),
        use=pl.when(~flat).then(pl.lit("S")),
    )
    outbuildings = homes.filter("outbuilding").with_columns(type=3, surface=None, rooms=0)
    shops = homes.filter(random.random(len(homes)) < 0.015).with_columns(type=4, rooms=0)
    premises = pl.concat([homes, outbuildings, shops], how="vertical_relaxed")
    gardens = premises.filter(pl.col("land") > 800).with_columns(
        use=pl.lit("J"), land=pl.col("land") - 500
    )
    yards = premises.with_columns(
        land=pl.when(pl.col("land") > 800).then(500.0).when(~flat).then("land")
    )
    rows = pl.concat([yards, gardens]).sort("date", "id", maintain_order=True)
    names = {"id": GEO.optional["id"]} | GEO.required | GEO.optional
    return rows.select(
        *((pl.col(f) if f in rows else pl.lit(None, pl.String)).alias(n) for f, n in names.items()),
        code_departement=pl.col("commune").str.head(2),
    )
