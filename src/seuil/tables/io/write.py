"""Tables written as CSV, Parquet or Excel, by suffix, whole or a batch at a time."""

import codecs
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import polars as pl

from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError
from seuil.core.types import PathName
from seuil.tables.columns import as_text
from seuil.tables.io.paths import COMPRESSED, format_suffix
from seuil.tables.io.source import Dialect

_CSV = (".csv", ".tsv", ".txt")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = (
    r"^\s*[+-]\s*(?:[€$£]?[0-9.,][0-9.,\s'’]*(?:[eE][+-]?[0-9]+)?\s*[%€$£]?"
    r"|(?i:inf|infinity|nan))?\s*$"
)


@dataclass(frozen=True)
class Written:
    """`escaped` counts the CSV cells given a leading apostrophe so as not to run as formulas."""

    rows: int
    escaped: int = 0


def write_table(
    rows: pl.DataFrame | Iterable[pl.DataFrame],
    path: PathName,
    *,
    dialect: Dialect | None = None,
    header: Mapping[str, str] | None = None,
) -> Written:
    """Write a frame, or batches with the same columns. If a batch raises, `path` is untouched.

    `dialect` and `header` are those of the file that the rows came from.
    """
    path, header = Path(path), header or {}
    check_format(path)
    batches = [rows] if isinstance(rows, pl.DataFrame) else rows
    suffix = format_suffix(path)
    with atomic_path(path) as draft:
        if suffix in _CSV:
            dialect = dialect or Dialect()
            if suffix == ".tsv":
                dialect = replace(dialect, separator="\t")
            return _write_csv(batches, draft, dialect, header)
        # Beside the output, so that the disk that a message calls full is the one that is.
        with tempfile.TemporaryDirectory(prefix=".seuil-", dir=draft.parent) as folder:
            if suffix == ".xlsx":
                return _write_excel(batches, draft, Path(folder), dialect, header)
            return _write_parquet(batches, draft, Path(folder), header)


def check_format(path: PathName) -> None:
    """Refuse a name whose suffix is no format that can be written."""
    path = Path(path)
    if format_suffix(path) not in _CSV and path.suffix.lower() not in (".parquet", ".xlsx"):
        raise InputError(
            f"The name {path} does not say which format to write. "
            "End it in .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )


def spool(batches: Iterable[pl.DataFrame], folder: Path) -> list[pl.LazyFrame]:
    """Write batches to `folder`, and scan each run of consecutive batches with the same types."""
    runs: list[tuple[pl.Schema, list[Path]]] = []
    for number, batch in enumerate(batches):
        if not runs or runs[-1][0] != batch.schema:
            runs.append((batch.schema, []))
        runs[-1][1].append(folder / f"{number}.arrow")
        batch.write_ipc(runs[-1][1][-1], compression="lz4")
    return [pl.scan_ipc(files, glob=False) for _, files in runs]


def _write_parquet(
    batches: Iterable[pl.DataFrame], path: Path, scratch: Path, header: Mapping[str, str]
) -> Written:
    cells = pl.concat(spool(batches, scratch), how="vertical_relaxed")
    # A Parquet column needs a name, and one of its own.
    counts = Counter(header.values())
    names = {name: cell for name, cell in header.items() if cell.strip() and counts[cell] == 1}
    try:
        cells.rename(names, strict=False).sink_parquet(path)
    except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
        raise OSError(str(error).rpartition("IO error: ")[2]) from error
    return Written(cells.select(pl.len()).collect().item())


def _write_excel(
    batches: Iterable[pl.DataFrame],
    path: Path,
    scratch: Path,
    dialect: Dialect | None,
    header: Mapping[str, str],
) -> Written:
    from seuil.tables.io import workbook_writer

    rows = 0

    def within_row_limit() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for batch in batches:
            rows += batch.height
            if rows > workbook_writer.MAX_ROWS:
                raise workbook_writer.too_large(
                    f"{workbook_writer.MAX_ROWS:,} rows under its header"
                )
            yield _flatten(batch)

    cells = pl.concat(spool(within_row_limit(), scratch), how="vertical_relaxed")
    workbook_writer.write_workbook(cells, path, scratch, dialect, header)
    return Written(rows)


def _write_csv(
    batches: Iterable[pl.DataFrame], path: Path, dialect: Dialect, header: Mapping[str, str]
) -> Written:
    rows = escaped = 0

    def texts() -> Iterator[str]:
        nonlocal rows, escaped
        if dialect.announces_separator:
            yield f"sep={dialect.separator}{dialect.newline}"
        for number, batch in enumerate(batches):
            titles = [header.get(name, name) or None for name in batch.columns]
            for frame in [batch] if number else [pl.DataFrame([titles], orient="row"), batch]:
                safe, changed = _escape_formulas(_flatten(frame))
                escaped += changed
                yield safe.write_csv(
                    include_header=False,
                    separator=dialect.separator,
                    line_terminator=dialect.newline,
                    time_format="%H:%M:%S%.f",
                    decimal_comma=dialect.writes_commas,
                )
            rows += batch.height

    with path.open("wb") as plain, _compressing(plain, path.suffix.lower()) as file:
        try:
            for block in codecs.iterencode(texts(), dialect.encoding):
                file.write(block)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{error.object[error.start]!r} cannot be written in {dialect.encoding}, the "
                "encoding of the first file. Write .xlsx or .parquet, or save that file as UTF-8."
            ) from error
    return Written(rows, escaped)


def _compressing(file: IO[bytes], suffix: str) -> IO[bytes]:
    """Given a path, xopen would not close it, and a failure of the last write would go unseen."""
    if suffix not in COMPRESSED:
        return file
    from xopen import xopen

    return xopen(file, "wb", threads=0, format=suffix[1:])


def _flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with lists, objects and bytes as text, since a spreadsheet has no such types."""
    return frame.with_columns(
        _as_cell_text(frame.get_column(name))
        for name, dtype in frame.schema.items()
        if not (
            dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time)
        )
    )


def _as_cell_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype.is_nested():
        as_json = cells.to_frame("v").to_struct().struct.json_encode()
        as_json = as_json.str.strip_prefix('{"v":').str.strip_suffix("}")
        return as_json.set(cells.is_null(), None).alias(cells.name)
    return as_text(cells)


def _escape_formulas(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    texts = [name for name, dtype in frame.schema.items() if dtype == pl.String]
    risky = frame.select(
        pl.col(name).str.contains(_FORMULA) & ~pl.col(name).str.contains(_SIGNED_NUMBER)
        for name in texts
    )
    masks = [mask for mask in risky.iter_columns() if mask.any()]
    safe = frame.with_columns(
        pl.when(mask).then("'" + pl.col(mask.name)).otherwise(pl.col(mask.name)).alias(mask.name)
        for mask in masks
    )
    return safe, sum(int(mask.sum()) for mask in masks)
