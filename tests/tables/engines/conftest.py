import itertools
import os
import shutil

import duckdb
import polars as pl
import pyarrow.parquet
import pytest


def pytest_itemcollected(item):
    if "spark" in item.name or "spark" in getattr(item, "fixturenames", ()):
        item.add_marker(pytest.mark.slow)
    # Older PySparks leave the socket of each result for Python to close.
    item.add_marker(pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning"))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One real Spark for the whole session, reachable from this machine alone."""
    sql = pytest.importorskip("pyspark.sql", reason='PySpark is missing: pip install ".[spark]"')
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("Spark needs Java 17, and there is no java on the path")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # These spare short queries the cost of optimising them.
        "spark.sql.adaptive.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        # The quick compiler alone gets a small code cache, which the whole suite would fill.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m "
        "-XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def _opener(request, folder):
    numbers, connection = itertools.count(), duckdb.connect()

    def open_in_engine(columns):
        frame = pl.DataFrame(columns, strict=False)
        if request.param == "polars":
            return frame
        frame.write_parquet(path := str(folder / f"{next(numbers)}.parquet"))
        return {
            "pandas": lambda: pyarrow.parquet.read_table(path).to_pandas(),
            "arrow": lambda: pyarrow.parquet.read_table(path),
            "lazy": lambda: pl.scan_parquet(path),
            "duckdb": lambda: connection.read_parquet(path),
            "spark": lambda: request.getfixturevalue("spark").read.parquet(path),
        }[request.param]()

    open_in_engine.engine = request.param
    return open_in_engine


@pytest.fixture(scope="session", params=["pandas", "polars", "arrow", "lazy", "duckdb", "spark"])
def table(request, tmp_path_factory):
    """Makes columns into each kind of table."""
    return _opener(request, tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session", params=["lazy", "duckdb", "spark"])
def lazy(request, tmp_path_factory):
    """Makes columns into each kind of lazy table."""
    return _opener(request, tmp_path_factory.mktemp("tables"))


@pytest.fixture
def summarised(monkeypatch):
    """Even the smallest lazy table stays in its engine."""
    monkeypatch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 0)


@pytest.fixture
def binned(summarised, monkeypatch):
    """Even a few distinct scores are put into bins."""
    monkeypatch.setattr("seuil.tables.engines.summary.EXACT_ROWS", 0)
    monkeypatch.setattr("seuil.tables.engines.summary.EXACT_SCORES", 0)
