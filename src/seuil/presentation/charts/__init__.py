"""A chart for each result. Each module registers one family of them with `theme.draw`."""

from contextlib import suppress
from importlib import import_module
from typing import Any

from seuil.presentation.charts import distribution as distribution
from seuil.presentation.charts import errors as errors
from seuil.presentation.charts import overlay as overlay
from seuil.presentation.charts.render import render
from seuil.presentation.charts.theme import draw as draw
from seuil.presentation.text.words import Words


def plot(result: object, *args: Any, ax: Any = None, lang: str = "en", **options: Any) -> Any:
    """A result as an Altair chart, or on matplotlib axes."""
    if type(result) not in draw.registry and (topic := getattr(result, "_topic", "")):
        with suppress(ModuleNotFoundError):
            import_module(f"{__name__}.{topic}")  # which registers its charts
    words = Words(lang, getattr(result, "_weight_name", ""))
    return render(draw(result, words, *args, **options), words, ax)
