"""The monitor: `python -m benchmarks monitoring [sound|falls|shares|others|episodes|bank|speed]`.

All but `bank` use simulated rows. `speed` needs SEUIL_NANNYML_PYTHON to name the Python of an
environment that has nannyml and statsmodels, since NannyML cannot share seuil's.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import seuil
from benchmarks.harness import best_times, duration, peak_megabytes, table

PERIODS, FLOOR, RUNS = 36, 0.7, 100


def population(rng, rows):
    """Uniform scores, of which about the top tenth has a precision of 0.7."""
    scores = rng.random(rows)
    return rng.random(rows) < expit(25 * (scores - 0.915)) + 0.005, scores


def met_choice(rng, rows, goal=f"precision={FLOOR}", weigh=None):
    while True:
        y, scores = population(rng, rows)
        weights = weigh and weigh(rng, y, scores)
        if choice := seuil.evaluate(y, scores, sample_weight=weights).choose(goal):
            return choice


def floor_run(rng, alerts, precisions, rises=1.0):
    """The alarms of periods with these precisions. The choice has five periods' worth of rows."""
    choice = met_choice(rng, 50 * alerts)
    share = 1 - choice.threshold
    time = np.arange(len(precisions)).repeat(round(alerts / share))
    flagged = rng.random(len(time)) < share * np.broadcast_to(rises, len(precisions))[time]
    within = rng.random(len(time))
    scores = np.where(flagged, choice.threshold + share * within, choice.threshold * within)
    y = rng.random(len(time)) < np.where(flagged, np.asarray(precisions)[time], 0.02)
    return seuil.monitor(choice, scores, time, y if np.ndim(rises) == 0 else None).alarms


def delay(alarms, code, start):
    """How many periods a change took to show, its first included; infinite if it was missed."""
    shown = [int(alarm.period) for alarm in alarms if alarm.code == code]
    return min((period - start + 1 for period in shown if period >= start), default=np.inf)


def false_alarms(alerts, precision, runs):
    rng = np.random.default_rng([alerts, round(100 * precision)])
    return np.mean([bool(floor_run(rng, alerts, [precision] * PERIODS)) for _ in range(runs)])


def fall_delays(before, after, start, runs):
    rng, precisions = np.random.default_rng(start), [before] * start + [after] * 8
    runs = (floor_run(rng, 100, precisions) for _ in range(runs))
    return np.array([delay(alarms, "floor-broken", start) for alarms in runs])


def share_delays(start, runs):
    rng, rises = np.random.default_rng(start), np.array([1.0] * start + [1.5] * 4)
    runs = (floor_run(rng, 200, [FLOOR] * len(rises), rises) for _ in range(runs))
    return np.array([delay(alarms, "score-shift", start) for alarms in runs])


def amounts(rng, y, scores):
    """Heavy-tailed, and larger for positives."""
    return rng.lognormal(1.0 * y, 1.5)


#: For each other case, its goal.
CASES = {
    "F1": "f1",
    "F2": "f2",
    "cost": "cost=1:5",
    "Youden": "youden",
    "F1, reviewed alerts only": "f1",
    "recall floor, audit of 10%": "recall=0.8",
    "precision floor, by amount": "precision=0.7",
    "precision floor, late labels": "precision=0.7",
}


def other_run(rng, case, fall=False):
    """Whether 36 periods of 1,000 rows get an alarm. A floor is kept with nothing to spare.

    With `fall`, half of the right alerts turn wrong in the last six.
    """
    weigh = amounts if "amount" in case else None
    choice, time = met_choice(rng, 5000, CASES[case], weigh), np.arange(PERIODS).repeat(1000)
    y, scores = population(rng, len(time))
    flagged, share, luck = scores >= choice.threshold, 1 - choice.threshold, rng.random(len(y))
    if "recall" in case:
        y = luck < np.where(flagged, 0.8, 0.2 * share / (1 - share))
    elif "precision" in case:  # the amounts of positives are e times larger on average
        y = np.where(flagged, luck < FLOOR / (FLOOR + (np.e if weigh else 1) * (1 - FLOOR)), y)
    if fall:
        y = y & ~(flagged & (time >= PERIODS - 6) & (rng.random(len(y)) < 0.5))
    weights, labels, luck = weigh and weigh(rng, y, scores), [y], rng.random(len(y))
    if "audit" in case:
        labels, weights = [np.where(flagged | (luck < 0.1), y, np.nan)], np.where(flagged, 1, 10)
    elif "reviewed" in case:
        labels = [np.where(flagged, y, np.nan)]
    elif "late" in case:  # a label takes up to six periods, and one looks every six
        labels = [np.where(time + 6 * luck < now, y, np.nan) for now in range(6, PERIODS + 7, 6)]
    return any(seuil.monitor(choice, scores, time, y, sample_weight=weights).alarms for y in labels)


def sound():
    precisions = (FLOOR, 0.75)
    rows = [
        [alerts, *(false_alarms(alerts, precision, 3 * RUNS) for precision in precisions)]
        for alerts in (30, 100, 300, 1000)
    ]
    table(["Alerts a period", *(f"Any alarm, precision {p}" for p in precisions)], rows)


def falls():
    rows = []
    for before in (FLOOR, 0.8):
        for start in (0, 12, 30):
            steep, mild = (fall_delays(before, after, start, 2 * RUNS) for after in (0.5, 0.6))
            rows.append([before, start, np.mean(steep <= 2), f"{np.median(mild):g}"])
    table(["From", "Sound periods before", "To 0.5: within 2", "To 0.6: median periods"], rows)


def shares():
    rows = [[start, np.mean(share_delays(start, RUNS) <= 2)] for start in (0, 12, 30)]
    table(["Sound periods before", "Half as many flags again: within 2"], rows)


def others():
    rows = []
    for case in CASES:
        rng = np.random.default_rng(0)
        plan = ((False, RUNS), (True, RUNS // 4))
        rows.append(
            [case, *(np.mean([other_run(rng, case, f) for _ in range(n)]) for f, n in plan)]
        )
    table(["Case", "Any alarm, sound", "Alarm after a fall"], rows)


def episodes():
    """A backtest's changes in recall, which is 69% but for 21% in the weak months."""
    rng, rows = np.random.default_rng(0), []
    for weak, expected in (
        ([], []),
        ([6], ["6-6"]),
        ([4, 5, 6], ["4-6"]),
        ([9, 10, 11, 12], ["9"]),
    ):
        right = 0
        for _ in range(RUNS):
            month, y = rng.integers(1, 13, 30_000), rng.random(30_000) < 0.04
            scores = rng.normal(size=len(y)) + y * (2.8 - 1.3 * np.isin(month, weak))
            result = seuil.backtest(y, scores, month, threshold=2.3)
            found = [d.since for d in result.drifts if d.metric == "recall" or not weak]
            found += [
                f"{e.first}-{e.last}" for e in result.episodes if e.metric == "recall" or not weak
            ]
            right += found == expected
        rows.append([weak or "none", right / RUNS])
    table(["Weak months", "Named exactly"], rows)


def bank_watch(folder):
    """bank_marketing in its order. A model and its threshold come from the first two months."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    calls = pl.read_csv(Path(folder) / "tabular" / "bank_marketing.csv.gz")
    # The file has no year: it starts in May 2008, and a new year begins when the month goes back.
    month = ("2008 1 " + calls["month"]).str.to_date("%Y %d %b").dt.month().cast(pl.Int32)
    date = pl.select(pl.date(2008 + (month.diff() < 0).fill_null(False).cum_sum(), month, 1))
    date, y = date.to_series(), calls[:, -1].to_numpy()
    X = calls[:, :-1].drop("month", "day").to_dummies(pl.selectors.string()).to_numpy()
    early = (date < date.unique().sort()[2]).to_numpy()
    trains = early & (np.random.default_rng(0).random(len(y)) < 0.5)
    model = HistGradientBoostingClassifier(max_iter=50, max_depth=3).fit(X[trains], y[trains])
    scores = model.predict_proba(X)[:, 1]
    choice = seuil.evaluate(y[early & ~trains], scores[early & ~trains]).choose("recall=0.7")
    return seuil.monitor(choice, scores[~early], date.filter(~early), y[~early], period="month")


def bank():
    watch = bank_watch(os.environ["SEUIL_TEST_DATA"])
    shown = [
        "period",
        "rows",
        "prevalence",
        "flagged_share",
        "psi",
        "precision",
        "recall",
        "verdict",
    ]
    table(shown, watch.frame().select(shown).rows())
    print(watch.message)


NANNYML = """
import json, sys, time, warnings
import nannyml, pandas
warnings.simplefilter("ignore")
reference, analysis = (pandas.read_parquet(path) for path in sys.argv[1:])
columns = dict(y_pred_proba="score", y_pred="flagged", y_true="y", timestamp_column_name="date")
options = dict(metrics=["precision", "recall"], chunk_period="M")
options["problem_type"] = "classification_binary"
found = {}
for name, method in ("PerformanceCalculator", "calculate"), ("CBPE", "estimate"):
    for _ in range(2):
        fitted = getattr(nannyml, name)(**columns, **options).fit(reference.copy())
        rows = analysis.copy()
        start = time.perf_counter()
        result = getattr(fitted, method)(rows)
        elapsed = time.perf_counter() - start
        values = result.filter(period="analysis").to_df()["precision"]["value"].tolist()
        found[name] = min(found.get(name, (elapsed, values)), (elapsed, values))
print(json.dumps(found))
"""


def speed():
    """1M rows in 36 months. Neither side is charged for learning from its reference rows."""
    rng = np.random.default_rng(0)

    def rows(count, first, days):
        y, scores = population(rng, count)
        date = np.sort(
            np.datetime64(first, "us")
            + rng.integers(0, days * 86_400 * 10**6, count).astype("m8[us]")
        )
        return pl.DataFrame({"y": y.astype(int), "score": scores, "date": date})

    old, new = rows(100_000, "2021-01-01", 365), rows(1_000_000, "2022-01-01", 1096)
    choice = seuil.evaluate(old["y"], old["score"]).choose(f"precision={FLOOR}")
    jobs = {
        "PerformanceCalculator": lambda: seuil.monitor(choice, new["score"], new["date"], new["y"]),
        "CBPE": lambda: seuil.monitor(choice, new["score"], new["date"]),
    }
    (times, answers), peers = best_times(jobs, 2), {}
    if python := os.environ.get("SEUIL_NANNYML_PYTHON"):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder) / name for name in ("old.parquet", "new.parquet")]
            for frame, path in zip((old, new), paths, strict=True):
                flagged = choice.flag(frame["score"]).astype(int)
                frame.with_columns(flagged=flagged).write_parquet(path)
            quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
            peers = json.loads(subprocess.check_output([python, "-c", NANNYML, *paths], env=quiet))
    lines = []
    for (name, job), column in zip(jobs.items(), ("precision", "implied_precision"), strict=True):
        lines.append([name, duration(times[name]), f"{peak_megabytes(job):.0f} MB"])
        if peers:
            seconds, values = peers[name]
            gap = np.abs(answers[name].frame()[column].to_numpy() - values).max()
            lines[-1] += [duration(seconds), f"{seconds / times[name]:.1f}x", gap]
    header = ["Job", "seuil", "Memory", "NannyML", "Ratio", "Largest gap in precision"]
    table(header[: len(lines[0])], lines)


def main(words):
    for job in (sound, falls, shares, others, episodes, bank, speed):
        if not words or job.__name__ in words:
            job()
