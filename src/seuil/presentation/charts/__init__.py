"""A chart for each result. Each module registers one family of them with `theme.draw`."""

from inspect import signature
from typing import Any

from seuil.core.errors import InputError
from seuil.presentation.charts import backtest as backtest
from seuil.presentation.charts import calibration as calibration
from seuil.presentation.charts import distribution as distribution
from seuil.presentation.charts import errors as errors
from seuil.presentation.charts import models as models
from seuil.presentation.charts.theme import Spec
from seuil.presentation.charts.theme import draw as draw
from seuil.presentation.words import Words


def plot(result: object, *args: Any, lang: str = "en", **options: Any) -> Any:
    """A result as an Altair chart."""
    accepted = signature(draw.dispatch(type(result)))
    try:
        accepted.bind(result, lang, *args, **options)
    except TypeError:
        names = ", ".join([*list(accepted.parameters)[2:], "lang"])
        raise InputError(
            f"{type(result).__name__}.plot takes only these options: {names}. For a title or a "
            'size, change the Altair chart: .plot().properties(title="...", width=600).'
        ) from None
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
