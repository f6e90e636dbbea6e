"""Time and peak memory at two sizes, ten times apart. Neither should grow much more than tenfold.

Words: `library`, `commands`; and `small`, for a tenth of the rows.
For the library, the memory is what Python and NumPy hold, inputs aside. For a command, it is that
of the process.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import seuil
from benchmarks.harness import SEUIL, duration, peak_megabytes, run_process, table, time_in_turns
from benchmarks.populations import scored

GOAL, THRESHOLD, CAP = "precision=0.5", 0.2, 50


def simulate(rows, first_day="2024-01-01"):
    """A year of scores from two models, with sampling rates, amounts and eight features."""
    rng = np.random.default_rng(rows)
    y, score = scored(rows, 0.03, seed=rows)
    seconds = np.sort(rng.integers(0, 365 * 86_400, rows)).astype("m8[s]")
    names = pl.Series(list("abcdefghijkl"))
    return pl.DataFrame(
        {
            "y": y,
            "score": score,
            "challenger": score ** rng.uniform(0.8, 1.2, rows),
            "rate": np.select([score > 0.1, score > 0.02], [1, 0.2], 0.05),
            "amount": rng.lognormal(4, 1, rows).round(2),
            "time": np.datetime64(first_day, "us") + seconds,
        }
        | {f"x{n}": rng.normal(size=rows).round(4) for n in range(6)}
        | {f"c{n}": names.gather(rng.integers(0, 12, rows)) for n in range(2)}
    )


def past_choice():
    past = simulate(100_000, "2023-01-01")
    return seuil.evaluate(past["y"], past["score"]).choose(GOAL)


def library(rows, _):
    frame, choice = simulate(rows), past_choice()
    y, score, time = frame["y"], frame["score"], frame["time"]
    features, models = frame.select(r"^[xc]\d$"), frame.select("score", "challenger").to_dict()

    def chosen(**weights):
        evaluation = seuil.evaluate(y, score, **weights)
        return evaluation.interval("roc_auc"), evaluation.choose(GOAL).to_dict()

    return {
        "`sampling_rate`": partial(chosen, sampling_rate=frame["rate"]),
        "`sample_weight`": partial(chosen, sample_weight=frame["amount"]),
        "A daily cap": lambda: seuil.evaluate(y, score).choose(at_most=CAP, per=time).to_dict(),
        "`compare(...).at`": lambda: seuil.compare(y, models).at(THRESHOLD).to_dict(),
        "`sample`": lambda: seuil.sample(score, 500, goal=GOAL, rng=0).frame(),
        "`monitor` with features": lambda: seuil.monitor(choice, score, time, y, features=features),
    }


def write_files(rows, folder):
    simulate(rows).write_parquet(folder / "rows.parquet")
    past_choice().save(folder / "choice.json")


def commands(rows, folder):
    # A child's peak memory starts at its parent's, so another process writes the files.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(write_files, rows, folder).result()
    evaluate = "evaluate rows.parquet --label y --score score --json"
    lines = {
        "`--sampling-rate`": f"{evaluate} --sampling-rate rate",
        "`--at-most`": f"{evaluate} --at-most {CAP} --per time",
        "Two models at `--threshold`": f"{evaluate} --score challenger --threshold {THRESHOLD}",
        "`seuil sample`": f"sample rows.parquet --score score --size 500 --goal {GOAL} "
        "--output sheet.csv",
        "`seuil monitor`": "monitor choice.json rows.parquet --score score --time time --label y",
    }

    def run(line):
        (folder / "sheet.csv").unlink(missing_ok=True)
        return run_process(SEUIL, *line.split(), cwd=folder)

    return {name: partial(run, line) for name, line in lines.items()}


def measure(make_jobs, rows):
    with tempfile.TemporaryDirectory() as folder:
        jobs = make_jobs(rows, Path(folder))
        return {
            name: (own.median, own.answer if make_jobs is commands else peak_megabytes(jobs[name]))
            for name, own in time_in_turns(jobs, seconds=0.3).items()
        }


def main(words):
    sizes = (30_000, 300_000) if "small" in words else (300_000, 3_000_000)
    parts, lines = (commands, library), []
    for part in [part for part in parts if part.__name__ in words] or parts:
        small, large = (measure(part, rows) for rows in sizes)
        for name in small:
            seconds, megabytes = zip(small[name], large[name], strict=True)
            times = f"{' and '.join(map(duration, seconds))}: {seconds[1] / seconds[0]:.1f}x"
            memory = f"{megabytes[0]:,.0f} and {megabytes[1]:,.0f} MB"
            lines.append((name, times, f"{memory}: {megabytes[1] / megabytes[0]:.1f}x"))
    table((f"{sizes[0]:,} and {sizes[1]:,} rows", "Time", "Peak memory"), lines)
