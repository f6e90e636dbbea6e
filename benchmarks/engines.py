"""Large tables: `memory`, `spark` and `cluster`, on simulated scores. Needs 3 GB of disk.

Words can also pick a part of `memory` (`polars`, `duckdb`, `command`) or of `spark` (`summary`,
`evaluator`). The files are kept in the temporary folder for the next run.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import seuil
from benchmarks.harness import duration, table, usage

FOLDER = Path(tempfile.gettempdir()) / "seuil-benchmark-engines"
ROWS_A_FILE = 10_000_000

_REPORT = "ev = seuil.evaluate_frame(frame, 'y', 's'); ev.choose().expected; ev.roc_auc"
_PROGRAMS = {
    "polars": f"import polars, seuil, sys; frame = polars.scan_parquet(sys.argv[1:]); {_REPORT}",
    "duckdb": f"import duckdb, seuil, sys; frame = duckdb.read_parquet(sys.argv[1:]); {_REPORT}",
    "command": "import sys; from seuil.cli.app import main; "
    "sys.argv[1:1] = 'evaluate --label y --score s --json'.split(); main()",
}


def files(count):
    """Parquet files of probabilities, all distinct, with 2% of positives."""
    FOLDER.mkdir(exist_ok=True)
    paths = [FOLDER / f"{number}.parquet" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            draws = np.random.default_rng(number)
            y = draws.random(ROWS_A_FILE) < 0.02
            scores = expit(1.5 * draws.standard_normal(ROWS_A_FILE) + 2.5 * y - 4.5)
            frame = pl.DataFrame({"y": y.astype(np.int8), "s": scores})
            frame.write_parquet(draft := path.with_suffix(".draft"), compression="snappy")
            draft.rename(path)
    return list(map(str, paths))


def memory(names):
    """Time and peak memory of a whole process, at 30M rows and at 300M."""
    lines = []
    for name in names:
        for count in (3, 30):
            command = [sys.executable, "-c", _PROGRAMS[name], *files(count)]
            lines.append((name, f"{10 * count}M", *usage(*command)))
    table(("Route", "Rows", "Time", "Peak memory"), lines)


def _session(master, **settings):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings |= {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master(master).config(map=settings).getOrCreate()


def spark(sides):
    """Both areas, against ROC AUC from Spark ML's evaluator. Each first runs on a sample."""
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    (path,) = files(1)
    session = _session("local[2]")
    frame = session.read.parquet(path)
    sample = frame.sample(0.11, seed=0)
    exact, of_sample = (
        seuil.evaluate_frame(rows, "y", "s") for rows in (pl.read_parquet(path), sample.toArrow())
    )
    evaluator = BinaryClassificationEvaluator(rawPredictionCol="s", labelCol="y")
    lines, seconds = [], {}
    for side in sides:
        if side == "summary":
            pr_area = seuil.evaluate_frame(sample, "y", "s").pr_auc
            start = time.perf_counter()
            ev = seuil.evaluate_frame(frame, "y", "s")
            auc, precision = ev.roc_auc, ev.average_precision
            print(f"Error in average precision: {abs(precision - exact.average_precision):.1e}")
        else:
            pr_area = evaluator.evaluate(sample, {evaluator.metricName: "areaUnderPR"})
            start = time.perf_counter()
            auc = evaluator.evaluate(frame)
        seconds[side] = time.perf_counter() - start
        errors = abs(auc - exact.roc_auc), abs(pr_area - of_sample.pr_auc)
        lines.append((side, duration(seconds[side]), *(f"{error:.1e}" for error in errors)))
    table(("", "Time", "Error in ROC AUC", "Error in the sample's PR area"), lines)
    if len(seconds) == 2:
        print(f"{seconds['evaluator'] / seconds['summary']:.1f}x")
    session.stop()


def cluster():
    """Two executors in processes of their own, for which no Python exists."""
    import pyspark
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import array, col

    (path,) = files(1)
    os.environ["PYSPARK_PYTHON"] = "/no/python"
    os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    session = _session("local-cluster[2,1,2048]")
    sample = session.read.parquet(path).sample(0.15, seed=0)
    frame = sample.withColumns(
        {"probability": array_to_vector(array(1 - col("s"), col("s"))), "high": col("s") > 0.1}
    )
    ev = seuil.evaluate_frame(frame, "y", "probability")
    exact = seuil.evaluate_frame(sample.toArrow(), "y", "s")
    low, high = ev.area_bounds("average_precision")
    found = {
        "executors": session.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1,
        "bounds hold": low <= exact.average_precision <= high,
        "counts agree": ev.at(0.3) == exact.at(0.3),
        "segments": [segment.rows for segment in ev.by("high", 0.3).segments],
    }
    print(found, flush=True)
    session.stop()


def main(words):
    for job, parts in ((memory, [*_PROGRAMS]), (spark, ["summary", "evaluator"])):
        picked = [part for part in parts if part in words]
        if picked or not words or job.__name__ in words:
            job(picked or parts)
    if not words or "cluster" in words:
        cluster()
