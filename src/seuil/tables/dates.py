"""Dates and times as French and English spreadsheets write them."""

import re

import polars as pl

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
_NUMERIC = r"^(\d\d?)[-/.](\d\d?)[-/.](?:\d\d|\d{4})(?:\D|$)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_CENTURY_PIVOT = 69  # POSIX's: 68 is 2068 and 69 is 1969


def parse_iso(text: pl.Series) -> pl.Series | None:
    """Cells that are all in one ISO 8601 form, else None."""
    first = text.drop_nulls().first()
    if not (match := _ISO.fullmatch(str(first))) or (text.str.slice(4, 1) != "-").any():
        return None
    if match[1]:
        form = f"%Y-%m-%d{match[1]}%H:%M:%S%.f{'%#z' if match[2] else ''}"
        values = naive(text.str.to_datetime(form, time_unit="us", strict=False))
    else:
        values = text.str.to_date("%Y-%m-%d", strict=False)
    return values if values.null_count() == text.null_count() else None


def naive(times: pl.Series) -> pl.Series:
    """Times in microseconds, in UTC where they had a zone, so that any two can be compared."""
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return times.dt.cast_time_unit("us")


def without_midnight(times: pl.Series) -> pl.Series:
    """Dates, if no value has a time of day: spreadsheets and pandas add "00:00:00" to them all."""
    whole_days = times.dtype == pl.Datetime and (times.dt.truncate("1d") == times).all()
    return times.dt.date() if whole_days else times


def _day_and_month(text: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    return (
        text.str.extract(_NUMERIC, 1).cast(pl.Int8, strict=False),
        text.str.extract(_NUMERIC, 2).cast(pl.Int8, strict=False),
    )


def reads_two_ways(text: pl.Expr) -> pl.Expr:
    first, second = _day_and_month(text)
    return first.is_between(1, 12) & second.is_between(1, 12) & (first != second)


def order_shown(text: pl.Expr) -> pl.Expr:
    """The order that most of a column's dates prove, with a day past the 12th; or null."""
    first, second = _day_and_month(text)
    days, months = ((first > 12) & (second <= 12)).sum(), ((second > 12) & (first <= 12)).sum()
    return (
        pl.when(months > days).then(pl.lit("month-first")).when(days > 0).then(pl.lit("day-first"))
    )


def parse(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """The dates, or the times if any cell has one; null where a cell is neither."""
    distinct = text.drop_nulls().unique()
    spelled = distinct.str.to_lowercase().str.replace_all(r"\s+", " ")
    spelled = spelled.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
    fields = spelled.str.extract_groups(_DATE).struct.unnest()
    values = fields.lazy().select(_moment(order)).collect().to_series()
    if not fields["hour"].count():
        values = values.dt.date()
    return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def _moment(order: DateOrder | None) -> pl.Expr:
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
    year_first = a.str.contains(r"^\d{4}$")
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
    time = pl.duration(hours=hour, minutes=minute - zone, seconds=second, microseconds=micro)
    return pl.when(hour < 24, minute < 60, second < 61).then(day.cast(pl.Datetime("us")) + time)
