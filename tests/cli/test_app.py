import subprocess
import sys
import warnings

import pytest

from seuil import SeuilWarning

COMMANDS = ["demo", "evaluate", "train", "predict", "monitor"]
COMMANDS += [f"dvf {name}" for name in ("fetch", "prepare", "study", "predict")]


def run_after(preparation, *arguments):
    program = f"import sys\n{preparation}\nfrom seuil.cli.app import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(run_cli, command):
    assert f"Example:\n    seuil {command} " in run_cli(*command.split(), "--help").out


@pytest.mark.parametrize("arguments", [["--help"], ["dvf", "study", "--help"]])
def test_help_loads_no_data_library(arguments):
    run = run_after("", *arguments)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, "typer" in loaded) == (0, True)
    assert not loaded & {"numpy", "polars", "scipy", "sklearn", "altair", "httpx"}


def test_a_missing_openmp_is_named_with_its_cure(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{n % 7},{n % 2}\n" for n in range(99)))
    without_openmp = (
        "import ctypes\n"
        "def refuse(name): raise OSError('libgomp.so.1: cannot open shared object file')\n"
        "ctypes.cdll.LoadLibrary = refuse"
    )
    run = run_after(
        without_openmp,
        "train",
        str(tmp_path / "a.csv"),
        "--label",
        "y",
        "--model",
        str(tmp_path / "m.seuil"),
    )
    assert run.returncode == 2
    assert "apt install libgomp1" in run.stderr
    assert "Traceback" not in run.stderr


def test_a_warning_is_one_plain_line_said_once(run_cli, monkeypatch):
    def warn(**options):
        for _ in range(2):
            warnings.warn("A sheet\x1b is skipped.", SeuilWarning, stacklevel=1)
        sys.exit(0)

    monkeypatch.setattr("seuil.cli.app.app", warn)
    (line,) = run_cli().err.splitlines()
    assert line.startswith("Warning: A sheet")
    assert "\x1b" not in line
