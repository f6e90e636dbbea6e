"""One tool's side of `monitoring peers` and `monitoring speed`. It runs in that tool's own Python.

Each folder holds past.parquet (the reference), new.parquet and seuil's choice.json.
"""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path

NANNYML_METRICS = {
    "y_pred_proba": "score",
    "y_pred": "flagged",
    "y_true": "y",
    "metrics": ["precision", "recall"],
    "problem_type": "classification_binary",
}


def read(tool, folder, columns=None):
    if tool == "seuil":
        import polars as pl

        import seuil

        new = pl.read_parquet(Path(folder) / "new.parquet", columns=columns)
        return seuil.Choice.load(Path(folder) / "choice.json"), new
    import pandas as pd

    return [
        pd.read_parquet(Path(folder) / f"{n}.parquet", columns=columns) for n in ("past", "new")
    ]


def seuil_watch(choice, new, period, features):
    import seuil

    watch = seuil.monitor(choice, "score", "date", "y", features=features, period=period, data=new)
    return watch, watch.drift().shifts[0].column if features else ""


def nannyml_calculators(past, period, drifting):
    """Its realized precision and recall, and its drift of some columns, fitted on the reference."""
    import nannyml

    common = {"timestamp_column_name": "date", "chunk_period": period}
    performance = nannyml.PerformanceCalculator(**NANNYML_METRICS, **common)
    drift = nannyml.UnivariateDriftCalculator(column_names=drifting, **common)
    return [calculator.fit(past.copy()) for calculator in (performance, drift)]


def nannyml_results(calculators, new):
    return [c.calculate(new).filter(period="analysis").to_df() for c in calculators]


def evidently_dataset(rows, drifting):
    from evidently import BinaryClassification, DataDefinition, Dataset

    definition = DataDefinition(
        classification=[BinaryClassification(target="y", prediction_labels="flagged")],
        numerical_columns=[name for name in drifting if name[0] != "c"],
        categorical_columns=["y", "flagged", *(name for name in drifting if name[0] == "c")],
    )
    return Dataset.from_pandas(rows, data_definition=definition)


def evidently_reports(reference, new, period, drifting):
    """One report a period: precision, recall, and each column's drift, with the default tests."""
    from evidently import Report
    from evidently.metrics import Precision, Recall, ValueDrift

    for _, rows in new.groupby(new["date"].dt.to_period(period)):
        metrics = [Precision(), Recall(), *(ValueDrift(column=name) for name in drifting)]
        current = evidently_dataset(rows.reset_index(drop=True), drifting)
        yield Report(metrics, include_tests=True).run(current, reference).dict()


def first_alarms(tool, *words):
    """For each folder and day: the first day from that one on that raises an alarm, or None."""

    def alarm_days(past, new, first):
        if tool == "seuil":
            watch, _ = seuil_watch(past, new, "day", None)
            labels = [period.label for period in watch.periods]
            return (labels.index(alarm.period) for alarm in watch.alarms)
        if tool == "NannyML":
            results = nannyml_results(nannyml_calculators(past, "D", ["score"]), new)
            alerts = (r.xs("alert", axis=1, level=-1).any(axis=1).to_numpy() for r in results)
            return (day for day, raised in enumerate(sum(alerts)) if raised)
        later = new[new["date"] >= sorted(new["date"].unique())[first]]
        reports = evidently_reports(evidently_dataset(past, ["score"]), later, "D", ["score"])
        failed = (any(test["status"].value == "FAIL" for test in r["tests"]) for r in reports)
        return (day for day, raised in enumerate(failed, first) if raised)

    runs = zip(words[::2], map(int, words[1::2]), strict=True)
    found = ((alarm_days(*read(tool, folder), first), first) for folder, first in runs)
    return [next((day for day in days if day >= first), None) for days, first in found]


def timed(tool, job, folder):
    """Monthly precision and recall, and the drift of the scores or of every feature as well.

    The job "unlabelled" estimates precision and recall from the scores alone.
    """
    past, new = read(tool, folder, ["y", "score", "date", "flagged"] if job != "features" else None)
    features = [name for name in new.columns if name[0] in "xc"]
    drifting = ["score", *features]
    if tool == "NannyML" and job == "unlabelled":
        import nannyml

        past = nannyml.CBPE(**NANNYML_METRICS, timestamp_column_name="date", chunk_period="M").fit(
            past
        )
    elif tool == "NannyML":
        past = nannyml_calculators(past, "M", drifting)
    elif tool == "Evidently":
        past = evidently_dataset(past, drifting)

    def run():
        """Each month's precision, and the column that moved the most in the last month."""
        if job == "unlabelled" and tool == "seuil":
            import seuil

            watch = seuil.monitor(past, "score", "date", data=new)
            return watch.frame()["implied_precision"].to_list(), ""
        if job == "unlabelled":
            estimates = past.estimate(new).filter(period="analysis").to_df()
            return estimates["precision"]["value"].tolist(), ""
        if tool == "seuil":
            watch, top = seuil_watch(past, new, "month", features)
            return watch.frame()["precision"].to_list(), top
        if tool == "NannyML":
            performance, drift = nannyml_results(past, new)
            top = drift.xs("value", axis=1, level=-1).iloc[-1].idxmax()[0]
            return performance["precision"]["value"].tolist(), top
        values = [
            [m["value"] for m in r["metrics"]] for r in evidently_reports(past, new, "M", drifting)
        ]
        return [each[0] for each in values], max(zip(values[-1][2:], drifting, strict=True))[1]

    times = []
    while len(times) < 5 and sum(wall for wall, _ in times) < 15:
        start = time.perf_counter(), time.process_time()
        precision, top = run()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    seconds, cpu = map(statistics.median, zip(*times, strict=True))
    # Unlike getrusage, this peak leaves out the memory of the parent process.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return {
        "seconds": seconds,
        "cpu": cpu,
        "megabytes": int(peak) / 1000,
        "precision": precision,
        "top": top if features else "",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({"first_alarms": first_alarms, "timed": timed}[sys.argv[1]](*sys.argv[2:])))
