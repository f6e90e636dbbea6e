"""A chart for each result. `presentation.views` names the function that draws it."""

from typing import Any

from seuil.presentation.charts.render import render
from seuil.presentation.charts.theme import draw as draw
from seuil.presentation.text.words import Words


def plot(result: object, *args: Any, ax: Any = None, lang: str = "en", **options: Any) -> Any:
    """A result as an Altair chart, or on matplotlib axes."""
    words = Words(lang, getattr(result, "weight_name", ""))
    return render(draw(result, words, *args, **options), words, ax)
