"""The monitor: `python -m benchmarks monitoring [JOB...]`.

The jobs are traffic, sound, falls, shares, others, segments, episodes, bank, peers and speed. All
but `bank` use simulated rows. For `peers` and `speed`, SEUIL_NANNYML_PYTHON names the Python of an
environment with nannyml and statsmodels, and SEUIL_EVIDENTLY_PYTHON that of one with evidently
0.7 and pandas 2.
Neither can share an environment with seuil, or with the other.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import seuil
from benchmarks.harness import duration, table

PERIODS, FLOOR, RUNS = 36, 0.7, 100
START = np.datetime64("2025-01-06")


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


def floor_run(rng, alerts, precisions, rises=1.0, unit=None, choice=None):
    """The watch of periods with these precisions. The choice has five periods' worth of rows.

    Periods are numbered or, with a `unit` of "M" or "D", are months or days of dated rows.
    """
    choice = choice or met_choice(rng, 50 * alerts)
    share = 1 - choice.threshold
    time = np.arange(len(precisions)).repeat(round(alerts / share))
    flagged = rng.random(len(time)) < share * np.broadcast_to(rises, len(precisions))[time]
    within = rng.random(len(time))
    scores = np.where(flagged, choice.threshold + share * within, choice.threshold * within)
    y = rng.random(len(time)) < np.where(flagged, np.asarray(precisions)[time], 0.02)
    if unit:
        days = rng.integers(0, 28 if unit == "M" else 1, len(time)).astype("m8[D]")
        time = START.astype(f"M8[{unit}]") + time.astype(f"m8[{unit}]") + days
    labels = y if np.ndim(rises) == 0 else None
    return seuil.monitor(choice, scores, time, labels, period={"M": "month", "D": "day"}.get(unit))


def delay(watch, code, start):
    """How many periods a change took to show, its first included; infinite if it was missed."""
    number = [period.label for period in watch.periods].index
    shown = [number(alarm.period) for alarm in watch.alarms if alarm.code == code]
    return min((period - start + 1 for period in shown if period >= start), default=np.inf)


def false_alarms(alerts, precision, runs, periods=PERIODS):
    rng = np.random.default_rng([alerts, round(100 * precision)])
    return np.mean(
        [bool(floor_run(rng, alerts, [precision] * periods).alarms) for _ in range(runs)]
    )


def fall_delays(before, after, start, runs, unit=None, length=8):
    rng, precisions = np.random.default_rng(start), [before] * start + [after] * length
    choice = met_choice(rng, 5000)  # the test of a floor does not depend on it
    runs = (floor_run(rng, 100, precisions, unit=unit, choice=choice) for _ in range(runs))
    return np.array([delay(watch, "floor-broken", start) for watch in runs])


def share_runs(start, runs, length=4):
    rng, rises = np.random.default_rng(start), np.array([1.0] * start + [1.5] * length)
    return [floor_run(rng, 200, [FLOOR] * len(rises), rises) for _ in range(runs)]


def share_delays(start, runs):
    return np.array([delay(watch, "score-shift", start) for watch in share_runs(start, runs)])


#: The daily noise in the prevalence, the weekend's extra positives, the daily noise in the scores.
TRAFFIC = {
    "Independent rows": (0, 0, 0),
    "Prevalence varies by 15% a day": (0.15, 0, 0),
    "Weekends have 50% more positives": (0, 0.5, 0),
    "Both, and scores move each day": (0.15, 0.5, 0.1),
}
REFERENCE_DAYS, DAYS, FALL_DAY = 28, 56, 28


def traffic_rows(rng, rows_a_day, noise, weekend, wobble, separation_after=1.5):
    """A choice made on 28 days, and the table of those and of the next 56.

    From the 29th monitored day, the positives score `separation_after` above the negatives.
    """
    count = REFERENCE_DAYS + DAYS
    day = np.arange(count).repeat(rows_a_day)
    share = 0.25 * np.exp(noise * rng.normal(size=count) - noise**2 / 2)
    share *= np.where(np.arange(count) % 7 >= 5, 1 + weekend, 1)
    y = rng.random(len(day)) < share[day]
    separation = np.where(np.arange(count) < REFERENCE_DAYS + FALL_DAY, 1.5, separation_after)
    score = rng.normal(size=len(day)) + separation[day] * y + wobble * rng.normal(size=count)[day]
    rows = pl.DataFrame(
        {"y": y, "score": expit(score).round(3), "date": START + day.astype("m8[D]")}
    )
    past = rows.head(REFERENCE_DAYS * rows_a_day)
    choice = seuil.evaluate(past["y"], past["score"]).choose(f"precision={FLOOR}")
    return choice, past, rows.tail(DAYS * rows_a_day)


def traffic():
    """Nothing is wrong. The dates are exact, then known to the week or to the month only."""
    lines = []
    for name, kind in TRAFFIC.items():
        for rows_a_day in (1000, 10_000):
            rng, alarms = np.random.default_rng(rows_a_day), []
            for _ in range(RUNS):
                choice, _, new = traffic_rows(rng, rows_a_day, *kind)
                times = (new["date"].dt.truncate(every) for every in ("1d", "1w", "1mo"))
                watches = (seuil.monitor(choice, new["score"], t, new["y"]) for t in times)
                alarms.append([bool(watch.alarms) for watch in watches])
            lines.append([name, rows_a_day, *np.mean(alarms, axis=0).tolist()])
    table(["Traffic", "Rows a day", "Any alarm: dates", "weeks only", "months only"], lines)


def segment_run(rng, count, fall):
    """12 months. With `fall`, half of the hits of segment 0 turn wrong from the 9th."""
    choice, month = met_choice(rng, 30_000), np.arange(12).repeat(6000)
    y, scores = population(rng, len(month))
    segment = rng.integers(0, count, len(y))
    y &= ~(fall & (segment == 0) & (month >= 8) & (rng.random(len(y)) < 0.5))
    return seuil.monitor(choice, scores, month, y, by=segment).alarms


def segments():
    lines = []
    for count in (3, 10, 30):
        rng = np.random.default_rng(count)
        sound = np.mean([bool(segment_run(rng, count, False)) for _ in range(RUNS)])
        runs = (segment_run(rng, count, True) for _ in range(RUNS // 4))
        lines.append([count, sound, np.mean([any(a.segment == "0" for a in run) for run in runs])])
    table(["Segments", "Any alarm, sound", "The fallen segment is named"], lines)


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
    factors = {"sample_weight": weights}
    if "audit" in case:
        labels = [np.where(flagged | (luck < 0.1), y, np.nan)]
        factors = {"sampling_rate": np.where(flagged, 1, 0.1)}
    elif "reviewed" in case:
        labels = [np.where(flagged, y, np.nan)]
    elif "late" in case:  # a label takes up to six periods, and one looks every six
        labels = [np.where(time + 6 * luck < now, y, np.nan) for now in range(6, PERIODS + 7, 6)]
    return any(seuil.monitor(choice, scores, time, y, **factors).alarms for y in labels)


def sound():
    """Independent rows, whose precision is exactly at the floor."""
    rows = [[n, PERIODS, false_alarms(n, FLOOR, 2 * RUNS)] for n in (30, 100, 1000)]
    rows.append([10, 1000, false_alarms(10, FLOOR, RUNS, 1000)])
    table(["Alerts a period", "Periods", "Any alarm"], rows)


def falls():
    rows = []
    for name, unit in {"Numbered": None, "Months": "M", "Days": "D"}.items():
        for start in (0, 4, 12, 30):
            steep = fall_delays(FLOOR, 0.5, start, 2 * RUNS, unit, length=2)
            mild = fall_delays(FLOOR, 0.6, start, RUNS // 2, unit, length=12)
            rows.append([name, start, np.mean(steep <= 2), f"{np.median(mild):g}"])
    table(["Periods", "Sound periods before", "To 0.5: within 2", "To 0.6: median periods"], rows)


def shares():
    rows = []
    for start in (0, 6, 12, 30):
        statuses = np.array([watch.status for watch in share_runs(start, RUNS, length=2)])
        rows.append([start, np.mean(statuses == "alarm"), np.mean(statuses != "ok")])
    table(["Sound periods before", "Alarm within 2", "Alarm or warning"], rows)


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


def run_peer(python, *words):
    """The answer of `benchmarks/monitoring_peers.py`, in a process of its own."""
    quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
    script = Path(__file__).with_name("monitoring_peers.py")
    output = subprocess.check_output([python, "-P", script, *map(str, words)], env=quiet)
    return json.loads(output.splitlines()[-1])


def peer_pythons():
    """The Python that runs each tool."""
    pythons = {t: os.environ.get(f"SEUIL_{t.upper()}_PYTHON") for t in ("NannyML", "Evidently")}
    return {"seuil": sys.executable} | {tool: python for tool, python in pythons.items() if python}


def write_run(folder, choice, past, new):
    folder.mkdir()
    choice.save(folder / "choice.json")
    for name, rows in (("past", past), ("new", new)):
        flagged = choice.flag(rows["score"]).astype(np.int64)
        rows = rows.with_columns(pl.col("y").cast(pl.Int64), flagged=flagged)
        rows.with_columns(pl.col("date").cast(pl.Datetime)).write_parquet(
            folder / f"{name}.parquet"
        )


def peers(runs=10):
    """Each tool checks each day's precision, recall and scores, with its default limits."""
    noisy = TRAFFIC["Both, and scores move each day"]
    cases = {name: (*kind, 1.5) for name, kind in TRAFFIC.items()}
    cases |= {"Noisy, precision falls to 0.6": (*noisy, 1.05), "Noisy, to 0.5": (*noisy, 0.65)}
    firsts = [0 if name in TRAFFIC else FALL_DAY for name in cases]
    lines = [[name] for name in cases]
    with tempfile.TemporaryDirectory() as root:
        words = []
        for number, (kind, first) in enumerate(zip(cases.values(), firsts, strict=True)):
            rng = np.random.default_rng(0)
            for run in range(runs):
                write_run(folder := Path(root) / f"{number}-{run}", *traffic_rows(rng, 1000, *kind))
                words += [folder, first]
        for tool, python in peer_pythons().items():
            days = np.array(run_peer(python, "first_alarms", tool, *words), float).reshape(-1, runs)
            for line, first, own in zip(lines, firsts, days, strict=True):
                delays = np.nan_to_num(own - first + 1, nan=np.inf)
                found = f"{np.isfinite(delays).sum()} of {runs}"
                line.append(f"{found}, day {np.median(delays):g}" if first else found)
            print(tool, [line[-1] for line in lines], file=sys.stderr)
    table(["Runs with an alarm, and median delay", *peer_pythons()], lines)


def speed():
    """1M rows and 30 features in 12 months. No tool is charged for reading its rows."""
    rng = np.random.default_rng(0)

    def rows(count, first):
        y, scores = population(rng, count)
        seconds = np.sort(rng.integers(0, 365 * 86_400, count))
        date = np.datetime64(first, "us") + seconds.astype("m8[s]")
        features = {f"x{n}": rng.normal(size=count) for n in range(25)}
        features["x0"] += seconds > 334 * 86_400
        names = pl.Series(list("abcdefghijkl"))
        features |= {f"c{n}": names.gather(rng.integers(0, 12, count)) for n in range(5)}
        return pl.DataFrame({"y": y, "score": scores, "date": date, **features})

    past, new = rows(100_000, "2021-01-01"), rows(1_000_000, "2022-01-01")
    choice, lines = seuil.evaluate(past["y"], past["score"]).choose(f"precision={FLOOR}"), []
    with tempfile.TemporaryDirectory() as root:
        write_run(Path(root) / "run", choice, past, new)
        for job in ("performance", "unlabelled", "features"):
            found = {
                tool: run_peer(python, "timed", tool, job, Path(root) / "run")
                for tool, python in peer_pythons().items()
                if (tool, job) != ("Evidently", "unlabelled")  # which it cannot do
            }
            ours = found["seuil"]
            for tool, own in found.items():
                gap = np.abs(np.subtract(own["precision"], ours["precision"])).max()
                times = duration(own["seconds"]), f"{own['seconds'] / ours['seconds']:.1f}x"
                memory = f"{own['megabytes']:,.0f} MB"
                lines.append([job, tool, *times, duration(own["cpu"]), memory, gap, own["top"]])
    header = ["Job", "Tool", "Time", "Ratio", "CPU time", "Process memory", "Gap in precision"]
    table([*header, "Most drifted"], lines)


def main(words):
    for job in (traffic, sound, falls, shares, others, segments, episodes, bank, peers, speed):
        if not words or job.__name__ in words:
            job()
