"""The study's page: the general one, with the sections that are particular to property sales."""

from seuil.diagnosis.backtest import Backtest
from seuil.dvf.model.studies import Study
from seuil.dvf.report import wording
from seuil.dvf.report.assessment import assess
from seuil.dvf.report.error_map import error_maps
from seuil.presentation.charts import draw, theme
from seuil.presentation.charts.models import models_chart
from seuil.presentation.page import Bullets, Report, Section, Table
from seuil.presentation.text.digits import with_bounds
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words


def study_report(study: Study, lang: str) -> Report:
    words = Words(lang)
    sections = [_audiences, _maps, _baseline, _sources]
    return Report(
        assess(study, words),
        lang=lang,
        title=words("dvf.title-simulated" if study.sales.simulated else "dvf.title"),
        opening=wording.introduction(study, words),
        headlines=(words("dvf.headline-right"), words("dvf.headline-missed")),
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
            *(_floor_chart(name, backtest, words) for name, backtest in met.items()),
            _monthly(met, words) if met else "",
        ],
    )


def _floor_chart(audience: str, backtest: Backtest, words: Words) -> theme.Spec:
    chart: theme.Spec = draw(backtest, words, backtest.goal.floors[0].metric)
    chart["title"]["text"] = [words(f"dvf.{audience}") + ".", *chart["title"]["text"]]
    return chart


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
    return Table(
        header, list(zip(months, *columns, strict=True)), words("dvf.monthly"), folded=True
    )


def _maps(study: Study, words: Words) -> Section | None:
    if (threshold := study.verdict.choice.threshold) is None:
        return None
    maps = error_maps(study._tested, threshold, study.sales.communes, words)
    return Section(words("dvf.maps"), [words("dvf.maps-about" if maps else "dvf.no-map"), *maps])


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
