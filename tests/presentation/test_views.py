import subprocess
import sys
from pkgutil import resolve_name

import pytest

import seuil
from seuil.presentation import views
from seuil.presentation.charts import draw
from seuil.presentation.text.words import Words


@pytest.mark.parametrize("path", views.VIEWS)
def test_each_row_names_a_class_where_it_is_defined_and_its_functions(path):
    module, name = f"seuil.{path}".rsplit(".", 1)
    assert resolve_name(f"{module}:{name}").__module__ == module
    for package, function in zip(views.PACKAGES, views.VIEWS[path], strict=True):
        assert not function or callable(resolve_name(f"{package}.{function}"))


def test_a_missing_chart_module_is_not_hidden(monkeypatch):
    monkeypatch.setitem(views.VIEWS, "core.curves.PRCurve", views.View(chart="absent:chart"))
    with pytest.raises(ModuleNotFoundError, match="absent"):
        seuil.evaluate([0, 1], [0.2, 0.9]).pr_curve().plot()


def test_a_subclass_is_drawn_like_its_base():
    class Point(seuil.OperatingPoint):
        pass

    counts = {"tp": 1, "fp": 2, "fn": 3, "tn": 4}
    base = draw(seuil.OperatingPoint(0.5, **counts), Words())
    assert draw(Point(0.5, **counts), Words()) == base


def test_a_message_loads_no_chart_or_page():
    program = (
        "import sys, seuil; seuil.evaluate([0, 1] * 9, [0.2, 0.9] * 9).choose('f1').message;"
        "print([m for m in sys.modules if m.endswith(('.charts', '.page'))])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[]"
