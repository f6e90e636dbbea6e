"""The study's page: the general one, with the sections that are particular to property sales."""

import polars as pl

from seuil.diagnosis.backtest import Backtest
from seuil.dvf import wording
from seuil.dvf.assessment import assess
from seuil.dvf.error_map import error_maps
from seuil.dvf.label import FEWEST_SALES
from seuil.dvf.studies import Study
from seuil.presentation.charts import draw
from seuil.presentation.charts.models import models_chart
from seuil.presentation.page import Bullets, Report, Section, Table
from seuil.presentation.sentences import sentence
from seuil.presentation.terminal import with_bounds
from seuil.presentation.words import Words

_SURFACES = (30, 50, 70, 100, 140)
_COMMUNES_SHOWN = 10


def study_report(study: Study, lang: str) -> Report:
    words = Words(lang)
    sections = [_audiences, _places, _baseline, _sources]
    return Report(
        assess(study, words),
        lang=lang,
        title=words("dvf.title-simulated" if study.sales.simulated else "dvf.title"),
        opening=wording.introduction(study, words),
        sections=[found for section in sections if (found := section(study, words))],
        noindex=True,
    )


def _audiences(study: Study, words: Words) -> Section:
    goals = [
        f"{words(f'dvf.{name}-wants')} "
        + (
            sentence(verdict.choice, words)
            if verdict.choice.threshold is None
            else words("dvf.flags-from", threshold=verdict.choice.threshold)
        )
        for name, verdict in study.audiences.items()
    ]
    met = {name: v.backtest for name, v in study.audiences.items() if v.backtest is not None}
    return Section(
        words("dvf.audiences"),
        [
            Bullets(goals),
            Table(*wording.audience_cells(study, words), words("dvf.in-test")),
            *(draw(backtest, words, backtest.goal.floors[0].metric) for backtest in met.values()),
            _monthly(met, words) if met else "",
        ],
    )


def _monthly(backtests: dict[str, Backtest], words: Words) -> Table:
    header, columns = [words("dvf.month")], []
    for name, backtest in backtests.items():
        metric = backtest.goal.floors[0].metric
        header.append(words(f"dvf.{name}-floor"))
        columns.append(
            [
                "—"
                if period.held is None
                else f"{with_bounds(period.intervals[metric], words, 2)} "
                + words("dvf.held" if period.held else "dvf.broken")
                for period in backtest.periods
            ]
        )
    months = [period.label for period in next(iter(backtests.values())).periods]
    return Table(header, list(zip(months, *columns, strict=True)), words("dvf.monthly"))


def _places(study: Study, words: Words) -> Section | None:
    if (threshold := study.verdict.choice.threshold) is None:
        return None
    tested, communes = study._tested, study.sales.communes

    def table(title: str, group: pl.Expr, names: dict[object, str]) -> Table:
        return _errors_by(tested, threshold, words(f"dvf.by-{title}"), group, names, words)

    band = pl.sum_horizontal(pl.col("surface") >= edge for edge in _SURFACES)
    bands = [
        words("dvf.under", surface=_SURFACES[0]),
        *(f"{low} – {high - 1}" for low, high in zip(_SURFACES, _SURFACES[1:], strict=False)),
        words("dvf.from", surface=_SURFACES[-1]),
    ]
    busiest = dict(list(communes.items())[:_COMMUNES_SHOWN])
    maps = error_maps(tested, threshold, communes, words)
    return Section(
        words("dvf.places"),
        [
            words("dvf.places-about" if maps else "dvf.no-map"),
            *maps,
            table("commune", pl.col("commune"), dict(busiest.items())),
            table("surface", band, dict(enumerate(bands))),
            table(
                "kind", pl.col("kind"), {kind: words(f"dvf.{kind}") for kind in ("flat", "house")}
            ),
        ],
    )


def _errors_by(
    tested: pl.DataFrame,
    threshold: float,
    title: str,
    group: pl.Expr,
    names: dict[object, str],
    words: Words,
) -> Table:
    below, flagged = pl.col("below_market"), pl.col("score") >= threshold

    def rate(wrong: pl.Expr, among: pl.Expr) -> pl.Expr:
        return pl.when(among.sum() >= FEWEST_SALES).then(wrong.filter(among).mean())

    groups = tested.group_by(group=group).agg(
        pl.len(), missed=rate(~flagged, below), false=rate(flagged, ~below)
    )
    found = groups.filter(pl.col("len") >= FEWEST_SALES).rows_by_key("group", unique=True)
    rows = [
        [name, words.count(count), *("—" if r is None else words.percent(r) for r in rates)]
        for key, name in names.items()
        if key in found
        for count, *rates in [found[key]]
    ]
    return Table([title, *(words(f"dvf.{name}") for name in ("sales", "missed", "false"))], rows)


def _baseline(study: Study, words: Words) -> Section | None:
    if study.baseline is None:
        return None
    models = {
        words("dvf.model-seuil"): study.evaluation,
        words("dvf.model-textbook"): study.baseline,
    }
    return Section(
        words("dvf.baseline"),
        [
            words("dvf.baseline-about"),
            models_chart(models, {}, words, "pr"),
            Table(*wording.curve_cells(study, words), words("dvf.curve")),
        ],
    )


def _sources(study: Study, words: Words) -> Section:
    credit = words("dvf.simulated" if study.sales.simulated else "dvf.credit")
    return Section(
        words("dvf.sources"), [credit, Table(*wording.set_aside_cells(study.sales, words))]
    )
