"""Find the header row of a file, and the column that a name refers to."""

import difflib
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from seuil.core.errors import InputError
from seuil.core.messages import message
from seuil.tables.options import MAX_COLUMNS

HEAD_ROWS = 100
_NUMBER = re.compile(r"[+-]?(?:\d[\d ]*[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)? ?%?")


def key(name: str) -> str:
    """A name without its letter case, its spacing and the way its accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def reach(row: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[list[str], int]:
    """The header among a file's first rows, and the position of the row under it.

    It is the first row that holds the most `wanted` names, else the first as wide as the data. If
    that one is a row of data, the columns are "column 1", "column 2"...

    >>> find_header([["Scores"], ["y", "s"], ["1", "0.5"]], [])
    (['y', 's'], 2)
    >>> find_header([["0", "0.25"], ["1", "0.5"]], [])
    (['column 1', 'column 2'], 0)
    """
    keys = {key(name) for name in wanted}
    usual = statistics.median_high([n for n in map(reach, rows) if n > 1] or [1])
    best, best_rank = 0, (0, False)
    for index, row in enumerate(rows):
        matches = len(keys.intersection(map(key, row))) if keys else 0
        rank = (matches, reach(row) >= usual or _lacks_row_names(rows[index : index + 2], usual))
        if rank > best_rank:
            best, best_rank = index, rank
        if rank == (len(keys), True):
            break
    header = list(rows[best])
    numbered = [f"column {at + 1}" for at in range(len(header))]
    filled = {name for name, cell in zip(numbered, header, strict=True) if cell.strip()}
    if not best_rank[0] and (keys & filled or _is_data(header, rows[best + 1 : best + 11])):
        return numbered, best
    return header, best + 1


def _lacks_row_names(pair: Sequence[Sequence[str]], width: int) -> bool:
    """Whether a row and the next are a header as R writes it, one cell short, and its data."""
    shaped = [len(row) for row in pair] == [width - 1, width] and width > 2
    return shaped and [any(map(is_number, row)) for row in pair] == [False, True]


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row is data: it has numbers where the next rows do, and not consecutive ones."""
    under = [[other[at] for other in below if len(other) > at] for at in range(len(row))]
    pairs = zip(row, under, strict=True)
    cells = [c for c, others in pairs if c and 2 * sum(map(is_number, others)) > len(others)]
    counting = len(cells) > 2 and all(map(str.isdecimal, cells)) and cells[0][4:] == ""
    if counting and all(cell == str(int(cells[0]) + at) for at, cell in enumerate(cells)):
        return False
    return bool(cells) and all(map(is_number, cells))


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
        raise InputError(message("too-many-columns", file=file, limit=MAX_COLUMNS))


def is_pattern(name: str) -> bool:
    """Whether Polars would read this column name as a wildcard or a regular expression."""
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
        raise InputError(message("ambiguous-column", file=file, name=name, columns=quoted(rivals)))
    by_key = {key(column): column for column in columns}
    nearest = difflib.get_close_matches(wanted, by_key, n=1)
    hint = message("did-you-mean", name=by_key[nearest[0]]) if nearest else ""
    raise InputError(
        message("unknown-column", file=file, name=name, hint=hint, columns=quoted(columns))
    )


def quoted(values: Sequence[str], most: int = 12) -> str:
    """Users' text in a message: quoted, on one line, and cut short."""
    printable = ("".join(c if c.isprintable() else " " for c in v[:61]) for v in values[:most])
    shown = ", ".join(f'"{v}"' if len(v) <= 60 else f'"{v[:60]}…"' for v in printable)
    return shown + (message("and-more", count=len(values) - most) if len(values) > most else "")
