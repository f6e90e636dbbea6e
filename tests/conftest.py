import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

NO_DATA = "needs real data from outside the repository: see SEUIL_TEST_DATA in CONTRIBUTING.md"


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which the project does not ship."""
    folder = os.environ.get("SEUIL_TEST_DATA")
    if not folder:
        pytest.skip(NO_DATA)
    return Path(folder).resolve()


@pytest.fixture
def in_engine(monkeypatch):
    """Like `seuil.evaluate`, but the rows stay in a lazy table and only their summary is held."""
    import polars as pl

    import seuil

    def evaluate(y, scores, sample_weight=None):
        weights = {} if sample_weight is None else {"weight": sample_weight}
        table = pl.LazyFrame({"y": y, "s": scores, **weights})
        with monkeypatch.context() as patch:
            patch.setattr("seuil.evaluation.frames.WHOLE_ROWS", 1)
            return seuil.evaluate_frame(table, "y", "s", sample_weight=next(iter(weights), None))

    return evaluate


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run `seuil` in this process, and give its `.status`, `.out` and `.err`."""
    from seuil.cli.app import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["seuil", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code or 0, out=out, err=err)

    return run


def pytest_sessionfinish(session):
    """With SEUIL_NO_SKIP set, as in CI, a skip fails the run, unless it is for want of the data."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("SEUIL_NO_SKIP") and reporter:
        skipped = reporter.stats.get("skipped", [])
        if any(NO_DATA not in report.longreprtext for report in skipped):
            reporter.write_line("\nSEUIL_NO_SKIP is set, so the skipped tests fail this run.")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
