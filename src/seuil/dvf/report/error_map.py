"""Maps of error rates on a grid, drawn from the sales alone: no tile, no single position."""

import json
import math

import polars as pl

from seuil.dvf.data.label import FEWEST_SALES
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec
from seuil.presentation.text.words import Words

_CELL_KM = (1, 2, 3, 4, 5, 8, 10, 15, 20, 30, 40, 50, 100)
_MOST_CELLS_ACROSS = 28
_KM_PER_DEGREE = 111.0
_TOWNS_NAMED = 6
_PALEST = "#f4f1ea"


def error_maps(
    tested: pl.DataFrame, threshold: float, communes: dict[str, str], words: Words
) -> list[Spec]:
    """One map of misses and one of false alerts; none of a kind whose every cell is hidden."""
    longitude, latitude = pl.col("longitude"), pl.col("latitude")
    # Overseas sales would shrink the mainland to a dot.
    placed = tested.filter(
        (longitude - longitude.median()).abs() < 12, (latitude - latitude.median()).abs() < 12
    )
    if placed.is_empty():
        return []
    placed = placed.with_columns(
        x=longitude * latitude.median().round().radians().cos() * _KM_PER_DEGREE,
        y=latitude * _KM_PER_DEGREE,
    )
    extent = max(placed.select(pl.col("x", "y").max() - pl.col("x", "y").min()).row(0))
    km = next(km for km in _CELL_KM if extent / km <= _MOST_CELLS_ACROSS or km == _CELL_KM[-1])
    placed = placed.with_columns((pl.col("x", "y") / km).floor() + 0.5)
    cells = (
        placed.group_by("x", "y", "below_market")
        .agg(n=pl.len(), rate=((pl.col("score") >= threshold) != pl.col("below_market")).mean())
        .filter(pl.col("n") >= FEWEST_SALES)
        .sort("x", "y")
    )
    if cells.is_empty():
        return []
    frame = {axis: (min(cells[axis]) - 1, max(cells[axis]) + 2) for axis in "xy"}
    towns = _towns(placed, communes, frame)
    return [
        _map(shown, error, km, frame, towns, words)
        for error, truth in (("fn", True), ("fp", False))
        if len(shown := cells.filter(below_market=truth))
    ]


def _towns(
    placed: pl.DataFrame, communes: dict[str, str], frame: dict[str, tuple[float, float]]
) -> list[Spec]:
    """Names of the busiest communes, each at its middle cell and clear of the others."""
    span = max(high - low for low, high in frame.values())
    busiest = (
        placed.group_by("commune")
        .agg(pl.col("x", "y").median(), n=pl.len())
        .filter(pl.col("n") >= FEWEST_SALES, *(pl.col(a).is_between(*frame[a]) for a in "xy"))
        .sort("n", "commune", descending=True)
    )
    towns: list[Spec] = []
    for commune, x, y, _ in busiest.head(60).iter_rows():
        if all(abs(x - t["x"]) > 0.36 * span or abs(y - t["y"]) > 0.12 * span for t in towns):
            towns += theme.records(x=x, y=y, text=communes[commune])
    return towns[:_TOWNS_NAMED]


def _map(
    cells: pl.DataFrame,
    error: str,
    km: int,
    frame: dict[str, tuple[float, float]],
    towns: list[Spec],
    words: Words,
) -> Spec:
    width, height = (high - low for low, high in frame.values())
    side = theme.WIDTH / max(width, height)
    # A cell with few sales says little, so it takes less ink.
    area = (0.94 * side) ** 2 * (cells["n"] / 30).clip(0.3, 1)
    overall = cells.select((pl.col("rate") * pl.col("n")).sum() / pl.sum("n")).item()
    top = min(1, max(0.1, math.ceil(20 * overall) / 10))
    # Rates beyond the top of the scale take its colour.
    ticks = [words.bound(0), words.bound(top / 2), ("≥ " if top < 1 else "") + words.bound(top)]
    legend = {
        "title": None,
        "orient": "bottom",
        "values": [0, top / 2, top],
        "labelExpr": f"{json.dumps(ticks)}[datum.index]",
        "labelFont": theme.FONT,
        "labelFontSize": 12,
        "labelColor": theme.MUTED,
        "gradientThickness": 10,
    }
    scale = {"domain": [0, top], "range": [_PALEST, theme.OUTCOMES[error]], "clamp": True}
    squares = theme.layer(
        {"type": "square", "opacity": 1, "stroke": theme.FAINT, "strokeWidth": 0.4},
        theme.records(x=cells["x"], y=cells["y"], rate=cells["rate"].round(2), area=area.round()),
        color={"field": "rate", "type": "quantitative", "scale": scale, "legend": legend},
        size={"field": "area", "type": "quantitative", "scale": None},
    )
    halo = theme.text(
        towns, dy=-side, stroke="white", strokeWidth=3, strokeJoin="round", opacity=0.85
    )
    return theme.chart(
        words(f"dvf.map-{error}", rate=overall),
        words("dvf.map-about", km=km),
        [squares, halo, theme.text(towns, dy=-side, color=theme.INK)],
        height=side * height,
        # The chart keeps its full width, and the map sits in its middle.
        x=theme.bare_axis("x", _centred(frame["x"], max(width, height))),
        y=theme.bare_axis("y", frame["y"]),
    )


def _centred(bounds: tuple[float, float], span: float) -> tuple[float, float]:
    middle = sum(bounds) / 2
    return middle - span / 2, middle + span / 2
