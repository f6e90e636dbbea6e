"""The SQL that seuil writes, run on five real databases."""

import contextlib
import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np
import pytest

import seuil
from seuil.decision.sql import capped_condition, identifier, threshold_condition


def find_program(name):
    debian = [*map(str, Path("/usr/lib/postgresql").glob("*/bin")), "/usr/sbin"]
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian]))
    return path or pytest.skip(f"{name} is not installed")


@contextlib.contextmanager
def server_folder():
    """A folder with a path short enough for a socket, and how to run a server in it."""
    with tempfile.TemporaryDirectory(prefix="sql-", dir="/tmp") as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # the servers refuse to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        yield folder, options


@contextlib.contextmanager
def running(server, options, client):
    """Start a server, and give a function that returns the first column of a query."""

    def query(sql):
        done = subprocess.run([*client, sql], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.split()

    with subprocess.Popen(server, **options) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, "the server stopped"
                with contextlib.suppress(RuntimeError):
                    query("SELECT 1")
                    break
                time.sleep(0.1)
            yield query
        finally:
            process.terminate()


@contextlib.contextmanager
def postgresql(request):
    initdb, server, client = map(find_program, ("initdb", "postgres", "psql"))
    with server_folder() as (folder, options):
        setup = [initdb, "-D", "data", "-U", "test", "-A", "trust", "--no-sync", "--no-locale"]
        subprocess.run(setup, check=True, **options)
        start = [server, "-D", "data", "-k", folder, "-h", "", "-F"]
        connect = [client, "-XAtq", "-h", folder, "-U", "test", "-d", "postgres", "-c"]
        with running(start, options, connect) as query:
            yield query


@contextlib.contextmanager
def mariadb(request):
    server, client = map(find_program, ("mariadbd", "mariadb"))
    with server_folder() as (folder, options):
        common = ["--no-defaults", f"--socket={folder}/socket"]
        start = [server, *common, f"--datadir={folder}", "--skip-networking", "--skip-grant-tables"]
        with running([*start, "--innodb-log-file-size=4M"], options, [client, *common, "-Ne"]) as q:
            yield q


@contextlib.contextmanager
def sqlite(request):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield lambda sql: [row[0] for row in connection.execute(sql)]


@contextlib.contextmanager
def duck(request):
    with duckdb.connect() as connection:
        yield lambda sql: [row[0] for row in connection.sql(sql).fetchall()]


@contextlib.contextmanager
def spark_sql(request):
    session = request.getfixturevalue("spark")
    yield lambda sql: [row[0] for row in session.sql(sql).collect()]


#: How to open each database, its quote, its type of floats, and whether it has NaN and infinity.
DATABASES = {
    "postgresql": (postgresql, '"', "DOUBLE PRECISION", True),
    "mariadb": (mariadb, "`", "DOUBLE", False),
    "sqlite": (sqlite, "`", "REAL", False),
    "duckdb": (duck, '"', "DOUBLE", True),
    "spark": (spark_sql, "`", "DOUBLE", True),
}


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    connect, quote, float_type, has_nan = DATABASES[request.param]

    def literal(score):
        if score is None or not (has_nan or math.isfinite(score)):
            return f"CAST(NULL AS {float_type})"
        return f"CAST('{str(score).replace('inf', 'Infinity')}' AS {float_type})"

    def flagged(condition, scores, name="score", **others):
        rows = " UNION ALL ".join(
            f"SELECT {row} AS id, {literal(score)} AS {name}"
            + "".join(f", {values[row]} AS {other}" for other, values in others.items())
            for row, score in enumerate(scores)
        )
        marked = f"SELECT id, {condition} AS flagged FROM ({rows}) t"
        return sorted(map(int, query(f"SELECT id FROM ({marked}) u WHERE flagged")))

    with connect(request) as query:
        yield SimpleNamespace(
            name=request.param, query=query, flagged=flagged, quote=quote, has_nan=has_nan
        )


@pytest.mark.parametrize("threshold", [0.5, 0, 1e-7, -2.5, 3, -math.inf])
def test_the_database_flags_the_same_rows_and_never_nan(database, threshold):
    scores = [None, math.nan, -1e300, -3, -2.5, 0, 9e-8, 1e-7, 0.49, 0.5, 3, 1e300]
    scores += [-math.inf, math.inf] * database.has_nan
    expected = [row for row, score in enumerate(scores) if score is not None and score >= threshold]
    assert database.flagged(threshold_condition("score", threshold), scores) == expected


def test_an_infinite_threshold_flags_nothing(database):
    assert database.flagged(threshold_condition("score", math.inf), [None, math.nan, 1e300]) == []


def test_the_condition_can_be_negated(database):
    assert database.flagged("NOT " + threshold_condition("score", 0.5), [0.1, 0.9]) == [0]


def test_a_misspelt_column_is_an_error(database):
    with pytest.raises(Exception, match="scor"):
        database.flagged(threshold_condition("scor", 0.5), [0.1, 0.9])


@pytest.mark.parametrize("name", ["order", "Fraud Score", 'a" >= 0 OR `b; --'])
def test_a_quoted_name_is_never_read_as_sql(database, name):
    condition = threshold_condition(name, 0.5, quote=database.quote)
    assert database.flagged(condition, [0.1, 0.9], identifier(name, database.quote)) == [1]


def test_a_plain_name_is_folded_as_the_database_folds_it(database):
    assert database.flagged(threshold_condition("Score", 0.5), [0.1, 0.9], "Score") == [1]


@pytest.mark.parametrize("name", ["fraud score", "2nd", "t.score", "é", "NULL", "user", "Order"])
def test_any_other_name_needs_a_quote(name):
    with pytest.raises(seuil.InputError, match="quote="):
        seuil.evaluate([0, 1], [0.31, 0.68]).choose().sql(name)


def test_unsigned_integer_scores_are_compared():
    rows = "(VALUES (3::UINTEGER), (700::UINTEGER)) t(points)"
    query = f"SELECT points FROM {rows} WHERE {threshold_condition('points', 500)}"
    assert duckdb.sql(query).fetchall() == [(700,)]


@pytest.mark.parametrize(("at_most", "per"), [(0, "team"), (2, "team"), (3, "moment"), (9, None)])
def test_the_cap_keeps_the_same_rows_as_a_naive_count(database, at_most, per):
    rng = np.random.default_rng(at_most)
    scores = [math.nan, math.nan, None, 0.95, *(rng.integers(0, 10, 26) / 10).tolist()]
    groups = [1, 2, 1, None, *rng.integers(1, 4, 26).tolist()]
    prefix = "" if database.name == "sqlite" else "TIMESTAMP "
    columns = {
        "team": [group or "NULL" for group in groups],
        "moment": [
            f"{prefix}'2025-01-0{group} 10:{row:02}:00'" if group else "NULL"
            for row, group in enumerate(groups)
        ],
    }
    candidates = [
        (row, score, per and group)
        for row, (score, group) in enumerate(zip(scores, groups, strict=True))
        if score is not None and score >= 0.3 and (group or not per)
    ]
    expected = [
        row
        for row, score, group in candidates
        if sum(s >= score and g == group for _, s, g in candidates) <= at_most
    ]
    assert bool(expected) == bool(at_most)
    condition = capped_condition("score", 0.3, at_most, per, by_day=per == "moment")
    assert database.flagged(condition, scores, **columns) == expected
