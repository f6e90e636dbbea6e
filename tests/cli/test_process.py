"""What every command shares: repeated options, signals, and the encoding of its output."""

import os
import signal
import subprocess
import sys

import pytest
import typer

from seuil.cli.app import app


def single_value_options(command, path=()):
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from single_value_options(subcommand, (*path, name))
    for option in command.params:
        if option.param_type_name == "option" and not (option.multiple or option.is_flag):
            yield [*path, option.opts[0], "1", f"{option.opts[0]}=2"]


def test_every_option_of_one_value_is_refused_when_repeated(run_cli):
    lines = list(single_value_options(typer.main.get_command(app)))
    assert len(lines) > 50
    # The last option of each command, and a sample of the others.
    for line in [*{tuple(x[:-3]): x for x in lines}.values(), *lines[::15]]:
        run = run_cli(*line)
        assert run.status == 2
        assert f"{line[-3]} takes one value" in run.err


def test_lists_flags_and_values_that_look_like_options_may_repeat(run_cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("--label,p,q\n0,0.1,0.2\n1,0.9,0.3\n")
    line = ["--label", "--label", "--score", "p", "--score", "q", "--json", "--json"]
    assert run_cli("evaluate", path, *line).status == 0


WRITES_AND_GETS_A_SIGNAL = """
import signal, sys
import seuil.cli.app
from seuil.core.atomic import atomic_path
from seuil.tables.io.local_file import LocalFile

def command(**options):
    copy = LocalFile.temporary("standard input", [b"rows"])
    with atomic_path("out.csv") as draft:
        draft.write_text("rows")
        signal.raise_signal(int(sys.argv[1]))

seuil.cli.app.app = command
seuil.cli.app.main()
"""


@pytest.mark.parametrize(
    ("number", "start", "status", "files"),
    [
        (signal.SIGTERM, "", 143, []),
        (signal.SIGHUP, "", 129, []),
        (signal.SIGHUP, "import signal; signal.signal(1, signal.SIG_IGN)", 0, ["out.csv"]),
    ],
    ids=["SIGTERM", "SIGHUP", "nohup"],
)
def test_a_signal_leaves_no_temporary_file(tmp_path, number, start, status, files):
    default = "import signal; signal.signal(1, signal.SIG_DFL)\n"
    line = [sys.executable, "-c", default + start + WRITES_AND_GETS_A_SIGNAL, str(int(number))]
    run = subprocess.run(line, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (run.returncode, [f.name for f in tmp_path.iterdir()]) == (status, files)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("cp1252", "20 000 é >= -1 ?"), ("ascii", "20 000 e >= -1 ?")],
)
def test_a_narrow_encoding_gets_the_nearest_characters_on_both_streams(encoding, expected):
    program = (
        "import sys, seuil.cli.app as cli\n"
        "text = '20\\u202f000 \\xe9 \\u2265 \\u22121 \\u6771'\n"
        "cli.app = lambda **_: [print(text, file=s) for s in (sys.stdout, sys.stderr)]\n"
        "cli.main()"
    )
    env = os.environ | {"PYTHONIOENCODING": encoding}
    run = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True)
    assert run.stdout.decode(encoding).strip() == run.stderr.decode(encoding).strip() == expected
