"""Which transactions count as the sale of one home, each counted once across files."""

import os
from collections.abc import Iterable
from dataclasses import field
from functools import cached_property
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.result import INTERNAL, Result, record
from seuil.core.threads import thread_map
from seuil.core.types import PathName
from seuil.dvf.data.cache import default_files
from seuil.dvf.data.label import Label
from seuil.dvf.data.layouts import SALE, Departments, department_codes
from seuil.dvf.data.mergers import with_current_communes
from seuil.dvf.data.months import MONTH
from seuil.dvf.data.simulated import ID_PREFIX
from seuil.dvf.data.transactions import read_transactions
from seuil.presentation.text.words import Words
from seuil.tables.io.paths import expand
from seuil.tables.io.read import open_sources
from seuil.tables.options import DEFAULTS, ReadOptions

Files = PathName | Iterable[PathName]

RULES = {
    "damaged": ~pl.col("damaged"),
    "repeated": ~pl.col("copy"),
    "not-a-sale": pl.col("sold"),
    "no-dwelling": pl.col("dwellings") > 0,
    "several-dwellings": pl.col("dwellings") == 1,
    "business-premises": ~pl.col("business"),
    "no-price-or-surface": (pl.col("price") > 0) & (pl.col("surface") > 0),
    "implausible-price": (pl.col("price") / pl.col("surface")).is_between(100, 100_000),
}
"""What a transaction must satisfy, under the name of those that do not. The first broken counts."""

_SAME_SALE = ["date", "commune", "kind", "surface", "price"]
_CATEGORIES = pl.col(
    [n for n, dtype in SALE.items() if dtype == pl.String and n not in ("id", "parcel")]
)


@record
class Sales(Result):
    """A table of French property sales (DVF) with their labels, from `prepare`.

    Attributes
    ----------
    label : Label
        What "below the market" means here.
    transactions : int
        How many the files hold, in the départements that were asked for.
    set_aside : dict of str to int
        How many of them each rule left out.

    See Also
    --------
    prepare : Read DVF files and label the sales.
    study : Train and test a model of the sales below the market.

    Examples
    --------
    >>> import tempfile
    >>> from seuil import dvf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sales = dvf.prepare(dvf.simulate(folder, sales=500))
    >>> len(sales) + sum(sales.set_aside.values()) == sales.transactions
    True
    """

    label: Label
    transactions: int
    set_aside: dict[str, int]
    raw_frame: pl.DataFrame = field(compare=False, metadata=INTERNAL)

    def __len__(self) -> int:
        return len(self.raw_frame)

    @property
    def labelled(self) -> int:
        """How many sales have a reference."""
        return self.raw_frame["below_market"].count()

    @property
    def below_market(self) -> int:
        """How many sales are below the market."""
        return int(self.raw_frame["below_market"].sum())

    @property
    def months(self) -> range:
        """From the first sale's month to the last one's."""
        first, last = self.raw_frame[[0, -1]].select(MONTH).to_series()
        return range(first, last + 1)

    @cached_property
    def simulated(self) -> bool:
        """Whether some sales come from `simulate`."""
        return self.raw_frame["id"].str.starts_with(ID_PREFIX).any()

    @cached_property
    def communes(self) -> dict[str, str]:
        """The name of each commune that the references cover, by code, the busiest first."""
        name = pl.col("commune_name").drop_nulls().last().fill_null(pl.col("commune").first())
        named = self.raw_frame.group_by("commune").agg(name, pl.len())
        return dict(named.sort("len", "commune", descending=[True, False]).drop("len").iter_rows())

    def frame(self) -> pl.DataFrame:
        """Give the sales as a table.

        Returns
        -------
        polars.DataFrame
            One row a sale, in order of date. It holds addresses: keep it as you keep the files.

        Examples
        --------
        >>> import tempfile
        >>> from seuil import dvf
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sales = dvf.prepare(dvf.simulate(folder, sales=500))
        >>> sales.frame().columns[-2:]
        ['reference', 'below_market']
        """
        return as_text(self.raw_frame)

    def _repr_html_(self) -> str:
        """The counts alone, since a notebook is shared more freely than the files."""
        counts = {name: n for name, n in self.main_fields().items() if isinstance(n, int)}
        return pl.DataFrame(counts)._repr_html_()

    def main_fields(self) -> dict[str, Any]:
        counts = {"labelled": self.labelled, "below_market": self.below_market}
        return {"sales": len(self), **counts, **super().main_fields()}


def as_text(sales: pl.DataFrame) -> pl.DataFrame:
    """Sales with their categories as plain text."""
    return sales.cast({pl.Categorical: pl.String})


def as_categories(sales: pl.DataFrame) -> pl.DataFrame:
    """Sales with the texts that repeat as categories, which take a quarter of the memory."""
    return sales.with_columns(_CATEGORIES.cast(pl.Categorical))


def prepare(
    files: Files | None = None,
    label: Label | None = None,
    *,
    department: Departments | None = None,
    drop_missing: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Sales:
    """Read DVF files of any layout into one labelled table of sales.

    Parameters
    ----------
    files : path or iterable of paths, optional
        Files, folders or patterns. A sale that is in several counts once. By default, the files
        that `fetch` keeps in the user's cache folder.
    label : Label, optional
        What "below the market" means; by default, `Label()`.
    department : str, int or iterable of them, optional
        Read only the sales of these départements, in memory that the others do not add to.
    drop_missing : bool, default=False
        Set aside the transaction of a damaged row, which is otherwise an error.
    options : ReadOptions, optional
        The sheet, order of dates, decimal mark or encoding, if they cannot be inferred from a file.

    Returns
    -------
    Sales
        The sales of one house or flat, and the count of what was set aside.

    See Also
    --------
    fetch : Download the DVF files.
    Label : The definition of a sale below the market.
    study : Train and test a model of the sales below the market.

    Examples
    --------
    >>> import tempfile
    >>> from seuil import dvf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sales = dvf.prepare(dvf.simulate(folder, sales=500), dvf.Label(price="per-m2"))
    >>> 0 < sales.below_market < sales.labelled
    True
    """
    label = label or Label()
    departments = [] if department is None else department_codes(department)

    def read(path: PathName) -> list[tuple[pl.DataFrame, pl.Series]]:
        return [
            _apply_rules(read_transactions(source, options, departments, drop_missing))
            for source in open_sources(path, options=options)
        ]

    files = default_files(departments, Words()) if files is None else files
    paths = expand([files] if isinstance(files, str | os.PathLike) else files)
    parts = [part for of_a_path in thread_map(read, paths) for part in of_a_path]
    verdicts = pl.concat(broken for _, broken in parts)
    columns = pl.concat(kept.with_columns(file=i) for i, (kept, _) in enumerate(parts)).to_dict()
    del parts
    sales = _deduplicated(columns)
    if absent := [code for code in departments if not (sales["department"] == code).any()]:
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
    kept = transactions.select(*SALE).filter(broken.is_null())
    # Joining a text to "" copies it, which frees the buffers of the rows that were left out.
    return as_categories(kept).with_columns(pl.col("id", "parcel") + ""), broken


def _deduplicated(columns: dict[str, pl.Series]) -> pl.DataFrame:
    """Keep the fullest record of a sale that is in several files. Equal sales of one file all stay.

    It empties `columns` one by one, so that memory never holds the sales twice.
    """
    sales = pl.DataFrame(columns)
    days = sales.select("file", "date", "department").unique()
    overlapping = days.drop("file").is_duplicated().any()
    sales = with_current_communes(sales, overlapping)
    if overlapping:
        twin = pl.int_range(pl.len()).over("file", *_SAME_SALE)
        gaps = pl.sum_horizontal(pl.all().is_null())
        sales = sales.with_columns(twin=twin).sort(gaps, "id", maintain_order=True)
        sales = sales.unique([*_SAME_SALE, "twin"], keep="first", maintain_order=True)
    # The order of the files, and of their rows, must not reach the model.
    by = pl.arg_sort_by("date", "price", "surface", "commune", "parcel", "lot", "id")
    order = sales.select(by).to_series()
    columns.update(sales.to_dict())
    del sales
    return pl.DataFrame([columns.pop(name).rechunk().gather(order) for name in SALE])
