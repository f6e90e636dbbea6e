"""The notebook of the manual runs from top to bottom, and prints the outputs that it stores."""

import json

import seuil
from tests.manual import NOTEBOOK, run_notebook, same_output


def text_of(outputs):
    return "".join(line for output in outputs for line in output.get("text", []))


def test_the_notebook_shows_its_outputs_and_saves_a_choice_that_holds(tmp_path):
    notebook = json.loads(NOTEBOOK.read_text("utf-8"))
    checks = """
assert len(left.lines) >= 2
flags = seuil.Choice.load("fraud.json").flag(model.score_samples(X_test))
assert (y_test[flags] == "fraud").mean() >= 0.4
"""
    notebook["cells"].append({"cell_type": "code", "source": checks, "outputs": []})
    cure = f"If the new output is right: python -m tests.manual docs/{NOTEBOOK.name}"
    for cell, outputs in list(run_notebook(notebook, tmp_path)):
        stored = cell["outputs"]
        assert same_output(text_of(stored), text_of(outputs)), f"{text_of(outputs)}\n{cure}"
        assert [one["output_type"] for one in stored] == [one["output_type"] for one in outputs]
    assert seuil.Choice.load(tmp_path / "fraud.json").pos_label == "fraud"
