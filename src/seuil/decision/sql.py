"""A decision threshold as a SQL condition that means the same in every common database."""

import math
import re

from seuil.core.errors import InputError, check_name

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
#: Unquoted, each of these is a value in some database, so the query would run and be wrong.
_VALUE_KEYWORD = re.compile(
    r"null|true|false|user|sysdate|systimestamp|rownum|localtime(stamp)?|(session|system)_user"
    r"|utc_(date|time|timestamp)|current_(catalog|date|path|role|schema|time|timestamp|user)"
)
#: Reserved words that people give to columns. Any other is a syntax error in the database.
_RESERVED_WORD = re.compile(
    r"all|binary|case|check|column|condition|default|desc|distinct|end|from|group|in|index|interval"
    r"|key|left|like|limit|match|not|order|partition|range|rank|right|select|signal|table|to|when"
    r"|where|window"
)


def identifier(name: str, quote: str | None = None) -> str:
    """Write a column's name, unquoted unless `quote` is given.

    No quote is safe everywhere: MySQL, Spark and BigQuery read `"score"` as a string, and SQLite
    does so when the column does not exist. An unquoted name is either found or an error.

    >>> identifier("score"), identifier("fraud score", "`")
    ('score', '`fraud score`')
    """
    if quote is not None:
        check_name(quote, ('"', "`"), "quote")
    # BigQuery reads a backslash between backticks as an escape.
    forbidden = "\0\\" if quote == "`" else "\0"
    if not isinstance(name, str) or not name or any(character in name for character in forbidden):
        raise InputError(f"{name!r} cannot name a SQL column. Pass its plain name.")
    if quote is not None:
        return quote + name.replace(quote, 2 * quote) + quote
    if not _PLAIN_NAME.fullmatch(name):
        reason = (
            "is not made of ASCII letters, digits and underscores alone, or starts with a digit"
        )
    elif any(words.fullmatch(name.lower()) for words in (_VALUE_KEYWORD, _RESERVED_WORD)):
        reason = "is a reserved word in SQL"
    else:
        return name
    raise InputError(
        f"The column name {name!r} {reason}, so it must be quoted. Pass quote='\"' for PostgreSQL, "
        "DuckDB or Snowflake, or quote='`' for MySQL, MariaDB, SQLite, Spark or BigQuery."
    )


def _score(column: str, quote: str | None, negated: bool) -> str:
    return f"(-1.0 * {identifier(column, quote)})" if negated else identifier(column, quote)


def threshold_condition(
    column: str, threshold: float, *, quote: str | None = None, negated: bool = False
) -> str:
    """Write `column >= threshold` for a `WHERE` clause. NULL and NaN never meet the condition.

    >>> print(threshold_condition("score", 0.5))
    (score >= 0.5 AND -1.0 * score <= 0)
    """
    score = _score(column, quote, negated)
    if threshold == math.inf:
        return f"({score} < {score})"
    # PostgreSQL, DuckDB and Spark sort NaN above every number, and share no function to test for
    # it. Only NaN is still above zero with its sign changed. A bare minus fails on unsigned types.
    not_nan = f"-1.0 * {score} <= 0"
    if threshold < 0:
        not_nan = f"({score} < 0 OR {not_nan})"
    return not_nan if threshold == -math.inf else f"({score} >= {threshold} AND {not_nan})"


def capped_condition(
    column: str,
    threshold: float,
    at_most: int,
    per: str | None = None,
    *,
    by_day: bool = False,
    quote: str | None = None,
    negated: bool = False,
) -> str:
    """Write the condition that flags at most `at_most` rows for each value of `per`.

    It holds a window function, so it goes in a `SELECT` list or a `QUALIFY` clause; databases
    refuse it in a `WHERE` clause. The highest scores are flagged first, and tied rows are flagged
    together or not at all. A row whose score or group is missing is not flagged, and does not
    count towards the cap. With `by_day`, `per` holds dates or timestamps, and a group is one day.
    """
    reaches_threshold = threshold_condition(column, threshold, quote=quote, negated=negated)
    conditions, window = [reaches_threshold], f"ORDER BY {_score(column, quote, negated)} DESC"
    if per is not None:
        # In SQLite, CAST(... AS DATE) would give the year.
        group = f"DATE({identifier(per, quote)})" if by_day else identifier(per, quote)
        conditions.append(f"{group} IS NOT NULL")
        window = f"PARTITION BY {group} {window}"
    # The default window frame runs to the last row that is tied with the current one.
    rows_as_high = f"COUNT(CASE WHEN {reaches_threshold} THEN 1 END) OVER ({window})"
    conditions.append(f"{rows_as_high} <= {at_most:d}")
    return f"({' AND '.join(conditions)})"
