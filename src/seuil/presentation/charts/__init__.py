"""A chart for each result. Each module registers one family of them with `theme.draw`."""

from contextlib import suppress
from importlib import import_module
from typing import Any

from seuil.presentation.charts import backtest as backtest
from seuil.presentation.charts import calibration as calibration
from seuil.presentation.charts import distribution as distribution
from seuil.presentation.charts import errors as errors
from seuil.presentation.charts import models as models
from seuil.presentation.charts.theme import Spec
from seuil.presentation.charts.theme import draw as draw
from seuil.presentation.text.words import Words


def plot(result: object, *args: Any, ax: Any = None, lang: str = "en", **options: Any) -> Any:
    """A result as an Altair chart."""
    if type(result) not in draw.registry and (topic := getattr(result, "_topic", "")):
        with suppress(ModuleNotFoundError):
            import_module(f"{__name__}.{topic}")  # which registers its charts
    return as_altair(draw(result, Words(lang), *args, **options))


def as_altair(spec: Spec) -> Any:
    """A specification as the object that notebooks show, and that saves to PNG and SVG."""
    import altair as alt

    # Altair's own `from_dict` would spend a second looking up the schema of every row of data.
    kinds: dict[str, Any] = {
        "layer": alt.LayerChart,
        "hconcat": alt.HConcatChart,
        "concat": alt.ConcatChart,
    }
    for key, kind in kinds.items():
        if key in spec:
            return kind(**spec | {key: [as_altair(part) for part in spec[key]]})
    marks: Spec = spec | {"encoding": alt.FacetedEncoding(**spec["encoding"])}
    return alt.Chart(**marks)
