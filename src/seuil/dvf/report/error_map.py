"""Maps of error rates on a grid, drawn from the sales alone: no tile, no single position."""

import json
import math
from string import ascii_uppercase

import polars as pl

from seuil.core.thresholds import flag
from seuil.dvf.data.label import FEWEST_SALES
from seuil.dvf.data.layouts import KM_PER_DEGREE
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec
from seuil.presentation.page import Table
from seuil.presentation.text.words import Words

_CELL_KM = (1, 2, 3, 4, 5, 8, 10, 15, 20, 30, 40, 50, 100)
_MOST_CELLS_ACROSS = 24  # so that each column has a letter
# In degrees. Real files hold a few positions that are hundreds of km off, and overseas sales would
# shrink the mainland to a dot.
_FARTHEST_FROM_COMMUNE, _FARTHEST_FROM_CENTRE = 0.5, 10
_TOWNS_NAMED = 6
_PALEST = "#f4f1ea"

MapBounds = dict[str, tuple[float, float]]
"""On `x` and on `y`, the middles of the squares just outside the map."""


def error_maps(
    tested: pl.DataFrame, threshold: float, at: str, communes: dict[str, str], words: Words
) -> list[Spec | Table]:
    """A map of misses and one of false alarms, then the list of their squares.

    `at` names the threshold. A map whose every square is hidden is left out.
    """
    placed = _placed(tested.with_columns(flagged=flag(tested["score"].to_numpy(), threshold)))
    if len(placed) < FEWEST_SALES:
        return []
    # A square needs five sales, so the four farthest on each side cannot widen the map.
    axes = pl.col("x", "y")
    spans = placed.select(axes.top_k(FEWEST_SALES).min() - axes.bottom_k(FEWEST_SALES).max())
    km = next((km for km in _CELL_KM if max(spans.row(0)) / km <= _MOST_CELLS_ACROSS), _CELL_KM[-1])
    placed = placed.with_columns((axes / km).floor() + 0.5)
    wrong = pl.col("flagged") != pl.col("below_market")
    cells = (
        placed.group_by("x", "y", "below_market")
        .agg(n=pl.len(), errors=wrong.sum())
        .filter(pl.col("n") >= FEWEST_SALES)
        .with_columns(rate=pl.col("errors") / pl.col("n"))
        .sort("x", "y")
    )
    if cells.is_empty():
        return []
    frame = {axis: (min(cells[axis]) - 1, max(cells[axis]) + 1) for axis in "xy"}
    towns = _towns(placed, communes, frame)
    main = placed.group_by("x", "y").agg(pl.col("commune").mode().min())
    cells = cells.join(main, on=["x", "y"], maintain_order="left")
    about = words("dvf.map-about", km=km, at=at)
    maps, tables = [], []
    for error, truth in (("fn", True), ("fp", False)):
        if len(shown := cells.filter(below_market=truth)):
            maps.append(_map(shown, error, about, frame, towns, words))
            tables.append(_squares(shown, error, frame, communes, words))
    return [*maps, *tables]


def _placed(tested: pl.DataFrame) -> pl.DataFrame:
    """The sales that belong on one map, with `x` and `y` in km."""
    position, latitude = pl.col("longitude", "latitude"), pl.col("latitude")
    astray = (position - position.median().over("commune")).abs() > _FARTHEST_FROM_COMMUNE
    overseas = (position - position.median()).abs() > _FARTHEST_FROM_CENTRE
    return tested.filter(~pl.any_horizontal(astray, overseas), latitude.is_not_null()).select(
        "below_market",
        "flagged",
        pl.col("commune").cast(pl.String),
        x=pl.col("longitude") * latitude.median().round().radians().cos() * KM_PER_DEGREE,
        y=latitude * KM_PER_DEGREE,
    )


def _references(frame: MapBounds) -> tuple[dict[float, str], dict[float, str]]:
    """The letter of each column of squares from the west, and each row's number from the north."""
    (west, east), (south, north) = frame.values()
    return (
        {west + i: ascii_uppercase[i - 1] for i in range(1, int(east - west))},
        {north - i: str(i) for i in range(1, int(north - south))},
    )


def _squares(
    cells: pl.DataFrame, error: str, frame: MapBounds, communes: dict[str, str], words: Words
) -> Table:
    letters, numbers = _references(frame)
    rows = [
        [
            f"{letters[cell['x']]}{numbers[cell['y']]} · {communes[cell['commune']]}",
            words("dvf.out-of", count=cell["errors"], of=cell["n"]),
            words.percent(cell["rate"]),
        ]
        for cell in cells.iter_rows(named=True)
    ]
    header = [words(f"dvf.column-{name}") for name in ("square", error, "share")]
    return Table(header, rows, words(f"dvf.squares-{error}"), folded=True)


def _towns(placed: pl.DataFrame, communes: dict[str, str], frame: MapBounds) -> list[Spec]:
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
        y = min(y, frame["y"][1] - 2)  # clear of the letters
        if all(abs(x - t["x"]) > 0.36 * span or abs(y - t["y"]) > 0.12 * span for t in towns):
            towns += theme.records(x=x, y=y, text=communes[commune])
    return towns[:_TOWNS_NAMED]


def _map(
    cells: pl.DataFrame,
    error: str,
    about: str,
    frame: MapBounds,
    towns: list[Spec],
    words: Words,
) -> Spec:
    (west, east), (south, north) = frame.values()
    width, height = east - west + 1, north - south + 1
    side = theme.WIDTH / max(width, height)
    # A cell with few sales says little, so it takes less ink.
    area = (0.94 * side) ** 2 * (cells["n"] / 30).clip(0.3, 1)
    overall = cells.select(pl.sum("errors") / pl.sum("n")).item()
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
    lift = min(side / 2, 10)
    halo = theme.text(
        towns, dy=-lift, stroke="white", strokeWidth=3, strokeJoin="round", opacity=0.85
    )
    letters, numbers = _references(frame)
    rules = [
        *theme.records(x=list(letters), y=south, x2=list(letters), y2=north - 0.5),
        *theme.records(x=west + 0.5, y=list(numbers), x2=east, y2=list(numbers)),
    ]
    grid = theme.layer({"type": "rule", "color": theme.GRID}, rules, x2="x2", y2="y2")
    references = [
        *theme.records(x=list(letters), y=north, text=list(letters.values())),
        *theme.records(x=west, y=list(numbers), text=list(numbers.values())),
    ]
    names = [halo, theme.text(towns, dy=-lift, color=theme.INK)]
    return theme.chart(
        words(f"dvf.map-{error}", rate=overall),
        about,
        [grid, squares, theme.text(references, fontSize=10), *names],
        height=side * height,
        # The chart keeps its full width, and the map sits in its middle.
        x=theme.bare_axis("x", _centred(frame["x"], max(width, height))),
        y=theme.bare_axis("y", _centred(frame["y"], height)),
    )


def _centred(bounds: tuple[float, float], span: float) -> tuple[float, float]:
    middle = sum(bounds) / 2
    return middle - span / 2, middle + span / 2
