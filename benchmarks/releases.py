"""Whole commands beside those of an older release: `releases OLD [NEW] [JOB...]`.

OLD and NEW are checkouts, each installed in its own `.venv` by `uv sync --no-dev`. Without NEW, it
is the seuil of this environment, whose development packages make some imports slower. The jobs
are `report`, `demo`, `value` and `json`. `value` reads the folder that SEUIL_TEST_DATA names.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.commands import SCRIPT, write_scores
from benchmarks.dvf import files
from benchmarks.harness import SEUIL, duration, run_process, table, time_in_turns
from benchmarks.page import simulate

TWELVE_FEATURES = [*(f"x{n}" for n in range(8)), *(f"c{n}" for n in range(1, 5))]
ONE_HOME = "commune,address,kind,surface,price\n44109,12 rue Crébillon,flat,65,250000\n"


def report(folder):
    for rows in (1_000_000, 3000):
        simulate(rows).select("y", "score", *TWELVE_FEATURES).write_csv(folder / "rows.csv")
        arguments = "evaluate", "rows.csv", "--label", "y", "--score", "score", "--report", "a.html"
        yield f"`evaluate --report`, {rows:,} rows and 12 features", arguments, None


def demo(_):
    yield "`demo`", ("demo",), None


def value(folder):
    (folder / "home.csv").write_text(ONE_HOME, encoding="utf-8")
    arguments = "dvf", "value", "home.csv", "--output", "values.csv", "--history", *files()
    yield "`dvf value`, one home", arguments, None


def json(folder):
    write_scores(folder / "scores.csv", 6_000_000)
    arguments = "evaluate", "scores.csv", "--label", "y", "--score", "s", "--json"
    yield "`evaluate --json`, 6M rows", arguments, (sys.executable, "-c", SCRIPT, "scores.csv")


def side_by_side(folder, old, new, arguments, script):
    """The first call of each release is timed apart: it fills the caches that later calls read."""
    commands = {"old": (old, *arguments), "new": (new, *arguments)}

    def run(command):
        # Each call has a folder of its own, since a command may refuse to replace its output.
        with tempfile.TemporaryDirectory() as own:
            for path in folder.glob("*.csv"):
                Path(own, path.name).symlink_to(path)
            run_process(*command, cwd=own)

    jobs = {name: partial(run, command) for name, command in commands.items()}
    first = time_in_turns(jobs, seconds=0, calls=1)["new"].first
    timings = time_in_turns(jobs | ({"script": partial(run, script)} if script else {}), seconds=8)
    medians = {name: timing.median for name, timing in timings.items()}
    others = [
        f"{duration(medians[name])} = {medians[name] / medians['new']:.2f}x"
        if name in medians
        else ""
        for name in ("old", "script")
    ]
    return duration(first), duration(medians["new"]), *others


def main(words):
    jobs = {job.__name__: job for job in (report, demo, value, json)}
    checkouts = [Path(word, ".venv/bin/seuil").absolute() for word in words if word not in jobs]
    if len(checkouts) not in (1, 2) or not all(map(Path.exists, checkouts)):
        sys.exit(__doc__)
    old, new = (*checkouts, SEUIL)[:2]
    lines = []
    with tempfile.TemporaryDirectory() as name:
        os.environ["SEUIL_CACHE_DIR"] = str((folder := Path(name)) / "cache")
        for job in [jobs[word] for word in words if word in jobs] or jobs.values():
            for title, arguments, script in job(folder):
                lines.append((title, *side_by_side(folder, old, new, arguments, script)))
    table(("Command", "First call", "Later calls", "Older release", "pandas script"), lines)
