"""The notebook of the manual runs from top to bottom, in an empty folder."""

import json
from pathlib import Path

import matplotlib as mpl

import seuil

NOTEBOOK = Path(__file__).parent.parent / "docs" / "xgboost.ipynb"


def test_the_notebook_ends_with_figures_and_a_choice_that_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    names = {}
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            exec("".join(cell["source"]), names)
    assert len(names["left"].lines) >= 2
    names["plt"].close("all")
    assert Path("fraud.png").exists()
    flags = seuil.Choice.load("fraud.json").flag(names["model"].score_samples(names["X_test"]))
    assert (names["y_test"][flags] == "fraud").mean() >= 0.4
