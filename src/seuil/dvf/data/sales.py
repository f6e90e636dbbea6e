"""Which transactions count as the sale of one home, each counted once across files."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field
from functools import cached_property
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import Result, record
from seuil.core.threads import workers
from seuil.core.types import PathName
from seuil.dvf.data.departments import Departments, department_codes
from seuil.dvf.data.label import Label
from seuil.dvf.data.layouts import SALE
from seuil.dvf.data.months import MONTH
from seuil.dvf.data.simulated import ID_PREFIX
from seuil.dvf.data.transactions import read_transactions
from seuil.tables.io.paths import expand
from seuil.tables.io.read import open_sources
from seuil.tables.options import DEFAULTS, ReadOptions

Files = PathName | Iterable[PathName]

RULES = {
    "damaged": ~pl.col("damaged"),
    "not-a-sale": pl.col("sold"),
    "no-dwelling": pl.col("dwellings") > 0,
    "several-dwellings": pl.col("dwellings") == 1,
    "business-premises": ~pl.col("business"),
    "no-price-or-surface": (pl.col("price") > 0) & (pl.col("surface") > 0),
    "implausible-price": (pl.col("price") / pl.col("surface")).is_between(100, 100_000),
}
"""What a transaction must satisfy, under the name of those that do not. The first broken counts."""

_SAME_SALE = ["date", "commune", "kind", "surface", "price"]


@record
class Sales(Result):
    """The labelled sales of some files, and how many transactions each rule set aside."""

    label: Label
    transactions: int
    set_aside: dict[str, int]
    _frame: pl.DataFrame = field(compare=False)

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def labelled(self) -> int:
        return self._frame["below_market"].count()

    @property
    def below_market(self) -> int:
        return int(self._frame["below_market"].sum())

    @property
    def months(self) -> range:
        """From the first sale's month to the last one's."""
        first, last = self._frame[[0, -1]].select(MONTH).to_series()
        return range(first, last + 1)

    @property
    def simulated(self) -> bool:
        return self._frame["id"].str.starts_with(ID_PREFIX).any()

    @cached_property
    def communes(self) -> dict[str, str]:
        """The name of each commune that the references cover, by code, the busiest first."""
        name = pl.col("commune_name").drop_nulls().last().fill_null(pl.col("commune").first())
        named = self._frame.group_by("commune").agg(name, pl.len())
        return dict(named.sort("len", "commune", descending=[True, False]).drop("len").iter_rows())

    def frame(self) -> pl.DataFrame:
        """One row a sale, in order of date."""
        return self._frame

    def _fields(self) -> dict[str, Any]:
        counts = {"labelled": self.labelled, "below_market": self.below_market}
        return {"sales": len(self), **counts, **super()._fields()}


def prepare(
    files: Files,
    label: Label | None = None,
    *,
    department: Departments | None = None,
    drop_missing: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Sales:
    """Read DVF files of any layout into one labelled table of sales.

    A damaged row is an error, unless `drop_missing` sets its transaction aside.
    """
    label = label or Label()
    departments = [] if department is None else department_codes(department)

    def read(path: PathName) -> list[tuple[pl.DataFrame, pl.Series]]:
        return [
            _apply_rules(read_transactions(source, options, departments, drop_missing))
            for source in open_sources(path, options=options)
        ]

    # Twice the cores, since a reader often waits for Polars or the disk.
    with ThreadPoolExecutor(2 * workers()) as pool:
        paths = expand([files] if isinstance(files, str | os.PathLike) else files)
        kept, broken = zip(
            *(part for parts in pool.map(read, paths) for part in parts), strict=True
        )
    verdicts = pl.concat(broken)
    sales = _once_each(kept)
    if absent := [code for code in departments if code not in sales["department"]]:
        raise InputError(
            f"The files hold no sale in département {', '.join(absent)}. "
            "Give other files, or another --department."
        )
    set_aside = {rule: int((verdicts == i).sum()) for i, rule in enumerate(RULES)}
    set_aside["in-another-file"] = verdicts.null_count() - len(sales)
    if sales.is_empty():
        causes = ", ".join(f"{rule}: {count:,}" for rule, count in set_aside.items() if count)
        raise InputError(
            f"None of the {len(verdicts):,} transactions is the sale of one house or flat "
            f"({causes}). Give files that cover a wider area or period."
        )
    return Sales(label, len(verdicts), set_aside, label.apply(sales))


def _apply_rules(transactions: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The sales, and for each transaction the number of the first rule that it breaks."""
    breaks = (pl.when(~rule.fill_null(False)).then(i) for i, rule in enumerate(RULES.values()))
    broken = transactions.select(pl.coalesce(breaks)).to_series()
    return transactions.select(*SALE).filter(broken.is_null()), broken


def _once_each(files: tuple[pl.DataFrame, ...]) -> pl.DataFrame:
    """Twins within a file both count. Of a sale in several files, the fullest record stays."""
    sales = pl.concat(
        sales.with_columns(file=number, gaps=pl.sum_horizontal(pl.all().is_null()))
        for number, sales in enumerate(files)
    )
    if _share_a_day(files):
        twin = pl.int_range(pl.len()).over("file", *_SAME_SALE)
        sales = sales.with_columns(twin=twin).sort("gaps", "id", maintain_order=True)
        sales = sales.unique([*_SAME_SALE, "twin"], keep="first", maintain_order=True)
    # The order of the files, and of their rows, must not reach the model.
    return sales.select(*SALE).sort("date", "price", "surface", "commune", "parcel", "lot", "id")


def _share_a_day(files: tuple[pl.DataFrame, ...]) -> bool:
    days = pl.concat(sales.select("date", "department").unique() for sales in files)
    return days.is_duplicated().any()
