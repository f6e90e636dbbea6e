"""Dates and times as French and English spreadsheets write them."""

import re
from typing import get_args

import polars as pl

from seuil.decision.groups import SPREADSHEET_DAYS, UNIX_TIMES
from seuil.tables.options import DateOrder

_MONTHS = {
    name: str(number)
    for number, names in enumerate(
        (
            "jan january janv janvier",
            "feb february fév févr février fev fevr fevrier",
            "mar march mars",
            "apr april avr avril",
            "may mai",
            "jun june juin",
            "jul july juil juill juillet",
            "aug august août aout",
            "sep sept september septembre",
            "oct october octobre",
            "nov november novembre",
            "dec december déc décembre decembre",
        ),
        start=1,
    )
    for name in names.split()
}
_WEEKDAY = r"(?:\p{L}{3,9}\.?,? )??"
_GAP = r"(?:\.?[-/,] ?|\. ?| )"
_TIME = (
    r"(?:(?:t|,? | à | at )(?P<hour>\d\d?)[:h](?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_FIELD = r"\d{1,4}|\p{L}{3,9}"
_DATE = (
    rf"^{_WEEKDAY}(?P<a>{_FIELD})(?:er|st|nd|rd|th)?{_GAP}(?P<b>{_FIELD})(?:st|nd|rd|th)?"
    rf"(?:{_GAP}(?P<c>\d{{1,4}}))?{_TIME}$"
)
_NUMERIC = r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{4})(?:\D|$)"
SHORT_YEAR = r"^\d\d[-/.]\d\d?[-/.]\d\d(?:\D|$)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_CENTURY_PIVOT = 69  # POSIX's: 68 is 2068 and 69 is 1969
ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)

#: Formats of dates written as numbers, by number of decimals. The first line that fits is used.
_DIGIT_FORMATS: tuple[tuple[int, dict[str, DateOrder | None]], ...] = (
    (0, {"%Y%m%d": None, "%Y%m%d%H%M": None, "%Y%m%d%H%M%S": None, "%Y%m": None}),
    (0, {"%d%m%Y": "day-first", "%m%d%Y": "month-first", "%m%Y": None}),
    (0, {"%d%m%y": "day-first", "%m%d%y": "month-first", "%y%m%d": "year-first"}),
    (2, {"%Y%m": None}),
    (4, {"%m%Y": None}),
)
#: Serial dates: lowest and highest value, microseconds in one unit, and the value for 1970-01-01.
_SERIALS = (
    (*SPREADSHEET_DAYS, 86_400e6, 25_569),
    *((low, high, 1e6 / ticks, 0) for ticks, (low, high) in UNIX_TIMES.items()),
)


def parse_iso(text: pl.Series, *, utc: bool = False) -> pl.Series | None:
    """Cells that are all in one ISO 8601 form, else None."""
    first = text.drop_nulls().first()
    if not (match := _ISO.fullmatch(str(first))) or (text.str.slice(4, 1) != "-").any():
        return None
    if match[1]:
        zoned = bool(match[2]) and utc
        if match[2] and not utc:
            text = text.str.replace(r"(?:Z|[+-]\d\d:?\d\d)$", "")
        form = f"%Y-%m-%d{match[1]}%H:%M:%S%.f{'%#z' if zoned else ''}"
        values = naive(text.str.to_datetime(form, time_unit="us", strict=False))
    else:
        values = text.str.to_date("%Y-%m-%d", strict=False)
    return values if values.null_count() == text.null_count() else None


def naive(times: pl.Series, *, utc: bool = False) -> pl.Series:
    """Times in microseconds and without a zone: as the local clock showed them, unless `utc`."""
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = (times.dt.convert_time_zone("UTC") if utc else times).dt.replace_time_zone(None)
    return times.dt.cast_time_unit("us")


def from_digits(
    values: pl.Series, order: DateOrder | None, max_invalid: float = 0
) -> dict[DateOrder | None, pl.Series]:
    """Each valid reading of numbers as dates (18082024, 01.2023, 45522), by order of fields.

    Up to the share `max_invalid` of the distinct numbers may be invalid dates, which give null.
    """
    distinct = values.drop_nulls().unique()
    floats = distinct.cast(pl.Float64)
    if not len(distinct):
        return {}
    for low, high, microseconds, origin in _SERIALS:
        if floats.is_between(low, high).all():
            seconds = ((values.cast(pl.Float64) - origin) * (microseconds / 1e6)).round(3)
            return {None: (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))}
    if not floats.is_between(-1e14, 1e14).all():
        return {}
    for decimals, forms in _DIGIT_FORMATS:
        if decimals and (floats == floats.floor()).all():
            break
        scaled = floats * 10**decimals
        digits = scaled.round().cast(pl.Int64, strict=False)
        # 2023.1 alone is a decimal year, and beside 2023.01 it is October.
        if not ((scaled - digits).abs() < 1e-6).all() or (
            decimals == 2 and not (digits % 10).sum()
        ):
            continue
        readings: dict[DateOrder | None, pl.Series] = {}
        for form, own in forms.items():
            allowed = own in (None, order or own)
            found = _parse_digits(digits.cast(pl.String), form, max_invalid) if allowed else None
            if found is not None and not any(map(found.equals, readings.values())):
                readings.setdefault(own, found)
        if readings:
            return {own: values.replace_strict(distinct, found) for own, found in readings.items()}
    return {}


def _parse_digits(digits: pl.Series, form: str, max_invalid: float) -> pl.Series | None:
    """Digits as dates in this format, allowing for a lost leading zero; `None` if they are not."""
    width, most = len(form) + 2 * ("Y" in form), max_invalid * len(digits)
    sized = digits.str.len_bytes().is_between(width - 1, width)
    if (~sized).sum() > most:
        return None
    fields = "".join(rf"(\d{{{4 if code == 'Y' else 2}}})" for code in form[1::2])
    apart = " ".join(f"${{{number + 1}}}" for number in range(len(form) // 2))
    text = digits.str.zfill(width).str.replace(fields, apart)
    spaced = " ".join(f"%{code}" for code in form[1::2])
    if "d" not in form:
        text, spaced = text + " 01", f"{spaced} %d"
    found = text.str.to_datetime(spaced, time_unit="us", strict=False)
    invalid = ~(sized & found.dt.year().is_between(1900, 2100)).fill_null(False)
    return None if invalid.sum() > most else found.scatter(invalid.arg_true(), None)


def without_midnight(times: pl.Series) -> pl.Series:
    """Dates, if no value has a time of day: spreadsheets and pandas add "00:00:00" to them all."""
    whole_days = times.dtype == pl.Datetime and (times.dt.truncate("1d") == times).all()
    return times.dt.date() if whole_days else times


def _numeric_fields(text: pl.Expr) -> list[pl.Expr]:
    return [text.str.extract(_NUMERIC, n).cast(pl.Int16, strict=False) for n in (1, 2, 3)]


def _may_start_with_year(text: pl.Expr) -> pl.Expr:
    _, second, third = _numeric_fields(text)
    return text.str.contains(SHORT_YEAR) & second.is_between(1, 12) & third.is_between(1, 31)


def is_ambiguous(text: pl.Expr) -> pl.Expr:
    first, second, _ = _numeric_fields(text)
    swaps = first.is_between(1, 12) & second.is_between(1, 12) & (first != second)
    return swaps | _may_start_with_year(text)


def detect_order(text: pl.Expr) -> pl.Expr:
    """The order that most of a column's dates prove, with a day past the 12th; or null.

    24-08-18 proves nothing. With slashes or points a short year is by custom last, unless the last
    field varies more than the first.
    """
    first, second, third = _numeric_fields(text)
    days = (first.is_between(13, 31) & (second <= 12)).sum()
    months = ((second > 12) & (first <= 12)).sum()
    years = (first > 31).sum()
    unusual = text.str.contains(r"^\d\d-").any() | (third.n_unique() > first.n_unique())
    undecided = (_may_start_with_year(text) | first.is_null()).all() & unusual
    return (
        pl.when(undecided)
        .then(pl.when(years > 0).then(pl.lit("year-first")))
        .when(months > days)
        .then(pl.lit("month-first"))
        .when(days > 0)
        .then(pl.lit("day-first"))
    )


def parse(text: pl.Series, order: DateOrder | None, *, utc: bool = False) -> pl.Series:
    """The dates, or the times if any cell has one; null where a cell is neither."""
    distinct = text.drop_nulls().unique()
    spelled = distinct.str.to_lowercase().str.replace_all(r"\s+", " ")
    spelled = spelled.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
    # ISO 8601's basic format is "20240131T103000", and Oracle writes "31-JAN-24 10.30.00 AM".
    spelled = spelled.str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
    spelled = spelled.str.replace(r"(\d \d\d?)\.(\d\d)\.(\d\d)\b", "$1:$2:$3")
    # SAS and Stata write "31JAN2024", "31JAN24:10:30:00", "JAN2024" and "2024m1".
    spelled = spelled.str.replace(r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)(?:[: ]|$)", "$1 $2 $3 ")
    spelled = spelled.str.replace(r"^([a-z]{3})(\d{4})$|^(\d{4})m(\d\d?)$", "$1$3 $2$4")
    spelled = spelled.str.strip_suffix(" ")
    if spelled.str.contains(r"(?:^|[\d\W])[qtw]\d\d?(?:$|[-/ ])").any():
        spelled = _period_starts(spelled)
    fields = spelled.str.extract_groups(_DATE).struct.unnest()
    values = fields.lazy().select(_assemble_datetime(order, utc)).collect().to_series()
    if not fields["hour"].count():
        values = values.dt.date()
    return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def _period_starts(text: pl.Series) -> pl.Series:
    """Quarters and ISO weeks, such as "2022q1", "t1 2022" and "2022-w05", as their first day."""
    text = text.str.replace(r"^([qtw]\d\d?)[-/ ]?(\d{4})$", "$2$1")
    for quarter in range(4):
        text = text.str.replace(rf"^(\d{{4}})[-/ ]?[qt]{quarter + 1}$", f"$1-{3 * quarter + 1}-1")
    weeks = text.str.replace(r"^(\d{4})[-/ ]?w(\d\d?)$", "$1 week $2 1")
    return weeks.str.to_date("%G week %V %u", strict=False).cast(pl.String).fill_null(text)


def _assemble_datetime(order: DateOrder | None, utc: bool) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")

    def named(field: pl.Expr) -> pl.Expr:
        return field.is_in(list(_MONTHS))

    def number(field: pl.Expr) -> pl.Expr:
        return field.cast(pl.Int64, strict=False)

    def ordered(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        century = pl.when(number(year) < _CENTURY_PIVOT).then(pl.lit("20")).otherwise(pl.lit("19"))
        year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
        return pl.concat_str(year, month.replace(_MONTHS), day, separator="-")

    first = pl.lit("1")
    short_first = a.str.contains(r"^\d\d$") & ~c.str.contains(r"\d{3}").fill_null(False)
    year_first = a.str.contains(r"^\d{4}$") | (short_first & (order == "year-first"))
    iso = (
        pl.when(year_first)
        .then(ordered(a, b, c.fill_null(first)))
        .when(c.is_null() & (named(a) | (b.str.len_bytes() == 4)))
        .then(ordered(b, a, first))
        .when(named(a) | (~named(b) & (order == "month-first")))
        .then(ordered(c, a, b))
        .otherwise(ordered(c, b, a))
    )
    day = pl.when(iso.str.contains(r"^\d{4}-")).then(iso).str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second, zone_hour, zone_minute = (
        number(pl.col(name)).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half")
    hour = (
        pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    )
    zone = (60 * zone_hour + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    micro = number(pl.col("fraction").str.pad_end(6, "0").str.head(6)).fill_null(0)
    time = pl.duration(
        hours=hour, minutes=minute - zone * int(utc), seconds=second, microseconds=micro
    )
    return pl.when(hour < 24, minute < 60, second < 61).then(day.cast(pl.Datetime("us")) + time)
