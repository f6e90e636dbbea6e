"""A chart for each result. Each module registers one family of them with `theme.draw`."""

from typing import Any

from seuil.presentation.charts import curves, estimates, models, points
from seuil.presentation.charts.theme import draw
from seuil.presentation.words import Words

__all__ = ["curves", "draw", "estimates", "models", "plot", "points"]


def plot(result: object, *args: Any, lang: str = "en", **options: Any) -> Any:
    """A result as an Altair chart."""
    drawn = draw(result, Words(lang), *args, **options)
    if not isinstance(drawn, dict):
        return drawn
    import altair as alt

    return alt.LayerChart.from_dict(drawn, validate=False)
