"""Run the examples of the manual, and write their outputs and pictures into it.

    python -m tests.manual docs/thresholds.md    # with no argument, every page and the notebook

The `python` and `sh` blocks of a page run in order, in an empty folder. An `output` block right
under one of them holds what it prints, and `output head=12` holds the first 12 lines.
`output varies` is written like the others, but the tests do not compare it.
"""

import base64
import contextlib
import io
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOK = ROOT / "docs" / "xgboost.ipynb"

EXAMPLE = re.compile(
    r"^(?P<block>```(?P<language>python|sh)\n(?P<code>.*?)^```$)"
    r"(?:\n+```output(?P<options>(?: varies| head=(?P<head>\d+))*)\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
NUMBER = re.compile(r"(\d+[.,]\d+(?:e[-+]?\d+)?|\d+(?=\s?%))")


@dataclass(frozen=True)
class Example:
    language: str
    code: str
    output: str | None = None
    head: int | None = None
    varies: bool = False

    @classmethod
    def from_match(cls, match):
        head = int(match["head"]) if match["head"] else None
        varies = "varies" in (match["options"] or "")
        return cls(match["language"], match["code"], match["output"], head, varies)

    def shows(self, printed):
        """Whether the page is right about what the example printed."""
        if self.output is None:
            return True
        return bool(self.output and printed) if self.varies else same_output(self.output, printed)


def examples(text):
    return [Example.from_match(match) for match in EXAMPLE.finditer(text)]


def links(text):
    """The relative paths that a page links to, pictures included."""
    return re.findall(r"\]\((?!https?:|#)([^)#]+)", text)


@contextlib.contextmanager
def session(folder):
    """Give a function that runs an example in `folder`, and returns what it printed."""
    names = {"__name__": "__main__"}

    def run(example):
        if example.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(example.code, names)
            printed = stream.getvalue()
        else:
            command = ["bash", "-e", "-c", example.code]
            process = subprocess.run(command, capture_output=True, encoding="utf-8")
            assert process.returncode == 0, f"{example.code}\n{process.stderr}"
            printed = process.stdout
        lines = printed.replace(f"{Path.cwd()}{os.sep}", "").strip("\n").splitlines()
        if example.head is not None and len(lines) > example.head:
            lines = [*lines[: example.head], "..."]
        return "".join(f"{_wrapped(line.rstrip())}\n" for line in lines)

    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "100",
        "NO_COLOR": "1",
        "PYTHONUTF8": "1",
        "SEUIL_CACHE_DIR": str(Path(folder, ".cache")),
    }
    with contextlib.chdir(folder), mock.patch.dict(os.environ, environment):
        yield run


def _wrapped(line):
    """Fold a long sentence, which GitHub would not. The row of a table stays on one line."""
    if re.search(r"[│┆|]|  ", line):
        return line
    return textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False)


def same_output(shown, printed):
    """Whether two outputs differ only as they can between processors.

    A decimal or a percentage may move by one unit of its last digit, or by one part in a million.
    Spaces and the rules of a table may then change in length. Words and counts must be equal.
    """
    first, second = (
        NUMBER.split(re.sub(r"([─━═╌-])\1+", r"\1", " ".join(text.split())))
        for text in (shown, printed)
    )
    return first[::2] == second[::2] and all(map(_same_number, first[1::2], second[1::2]))


def _same_number(shown, printed):
    if shown == printed:
        return True
    values, units = [], []
    for text in (shown, printed):
        digits, _, exponent = text.replace(",", ".").partition("e")
        values.append(float(text.replace(",", ".")))
        units.append(10.0 ** (int(exponent or 0) - len(digits.partition(".")[2])))
    return math.isclose(*values, rel_tol=1e-6, abs_tol=1.01 * min(units))


def _copy_picture(source, target):
    """A PNG file is stored with 256 colours, which is enough for a chart and much smaller."""
    if source.suffix == ".png":
        with Image.open(source) as picture:
            picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
                target, optimize=True
            )
    else:
        shutil.copyfile(source, target)


def update(page):
    """Rewrite the output blocks of a page, and the pictures that its examples save."""

    def with_output(match):
        example = Example.from_match(match)
        printed = run(example)
        # A command's output is long, so a page shows it only where it has a block for it.
        if not printed or (example.language == "sh" and example.output is None):
            return match["block"]
        return f"{match['block']}\n\n```output{match['options'] or ''}\n{printed}```"

    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, session(folder) as run:
        text = EXAMPLE.sub(with_output, text)
        for picture in map(Path, links(text)):
            if picture.suffix in {".png", ".svg"} and Path(picture.name).exists():
                _copy_picture(Path(picture.name), page.parent / picture)
    page.write_text(text, "utf-8")


def run_notebook(notebook, folder):
    """Run a notebook's cells, and give the outputs of each code cell in Jupyter's format."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    with session(folder) as run:
        for cell in notebook["cells"]:
            if cell["cell_type"] != "code":
                continue
            printed = run(Example("python", "".join(cell["source"])))
            text = {"output_type": "stream", "name": "stdout", "text": printed.splitlines(True)}
            outputs = [text] if printed else []
            for number in plt.get_fignums():
                plt.figure(number).savefig(picture := io.BytesIO(), format="png")
                data = {"image/png": base64.b64encode(picture.getvalue()).decode()}
                outputs.append({"output_type": "display_data", "data": data, "metadata": {}})
            plt.close("all")
            yield cell, outputs


def update_notebook(path):
    """Store what each cell prints and draws. A cell shows a value with `print`."""
    notebook = json.loads(path.read_text("utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        for count, (cell, outputs) in enumerate(run_notebook(notebook, folder), start=1):
            cell.update(execution_count=count, outputs=outputs)
    path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or [*PAGES, NOTEBOOK]:
        print(path.name, flush=True)
        (update_notebook if path.suffix == ".ipynb" else update)(path)
