"""Where the header is, and which column a name means."""

import difflib
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from seuil.core.errors import InputError
from seuil.tables.options import MAX_COLUMNS

HEAD_ROWS = 100
_TOTALS = {"total", "totals", "totaux", "grand total", "total général", "sum", "somme"}


def key(name: str) -> str:
    """A name without its letter case, its spacing and the way its accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The first row that holds the most `wanted` names, else the first as wide as the data."""
    keys = {key(name) for name in wanted}
    reach = [next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0) for row in rows]
    usual = statistics.median_high([n for n in reach if n > 1] or [1])
    best, best_rank = 0, (0, False)
    for index, row in enumerate(rows):
        rank = (len(keys.intersection(map(key, row))) if keys else 0, reach[index] >= usual)
        if rank > best_rank:
            best, best_rank = index, rank
        if rank == (len(keys), True):
            break
    return best


def says_total(row: Iterable[str]) -> bool:
    return any(key(cell).strip('": ') in _TOTALS for cell in row)


def column_names(header: Sequence[str], file: str) -> dict[str, str]:
    """A distinct name for each cell of the header, with the cell that it stands for.

    >>> column_names(["", " score ", "note", "note"], "scores.csv")
    {'column 1': '', 'score': ' score ', 'note (1)': 'note', 'note (2)': 'note'}
    """
    check_width(len(header), file)
    cells = [cell.lstrip("\ufeff") for cell in header]
    names = [cell.strip() or f"column {i + 1}" for i, cell in enumerate(cells)]
    counts = Counter(names)
    taken = set(names)
    last: Counter[str] = Counter()
    for i, name in enumerate(names):
        if counts[name] > 1 or is_pattern(name):
            while names[i] in taken:
                last[name] += 1
                names[i] = f"{name} ({last[name]})"
            taken.add(names[i])
    return dict(zip(names, cells, strict=True))


def check_width(columns: int, file: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{file} has more columns than the limit of {MAX_COLUMNS:,}. "
            "Keep those that you need, with one row a case."
        )


def is_pattern(name: str) -> bool:
    """Polars takes such a name for a choice of columns, in every operation."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def find_column(name: str, columns: Sequence[str], file: str) -> str:
    """The column spelled `name`, else the only one that differs from it by case or spaces."""
    if name.strip() in columns:
        return name.strip()
    wanted = key(f"{name} (1)" if is_pattern(name) else name)
    matches = [column for column in columns if key(column) == wanted]
    if len(matches) == 1:
        return matches[0]
    twins = [column for column in columns if key(column) in (f"{wanted} (1)", f"{wanted} (2)")]
    if len(rivals := matches or twins) > 1:
        raise InputError(
            f'Several columns of {file} match "{name}": {quoted(rivals)}. '
            "Give one of these names exactly, or rename the others."
        )
    by_key = {key(column): column for column in columns}
    nearest = difflib.get_close_matches(wanted, by_key, n=1)
    hint = f' Did you mean "{by_key[nearest[0]]}"?' if nearest else ""
    raise InputError(f'{file} has no column "{name}".{hint} Its columns are {quoted(columns)}.')


def quoted(values: Sequence[str], most: int = 12) -> str:
    """Users' text in a message: quoted, on one line, and cut short."""
    printable = ("".join(c if c.isprintable() else " " for c in v[:61]) for v in values[:most])
    shown = ", ".join(f'"{v}"' if len(v) <= 60 else f'"{v[:60]}…"' for v in printable)
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")
