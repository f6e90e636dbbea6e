"""The study's page: the general one, with the sections that are particular to property sales."""

from seuil.dvf.data.label import FEWEST_SALES
from seuil.dvf.model.studies import Study
from seuil.dvf.report.error_map import error_maps
from seuil.dvf.report.study import (
    ERRORS,
    assess,
    audience_cells,
    audience_sentences,
    commune_cells,
    commune_errors,
    curve_cells,
    introduction,
    shown_threshold,
    study_words,
    surface_warning,
    worst_communes,
)
from seuil.dvf.report.wording import set_aside_cells
from seuil.monitoring.backtest import Backtest
from seuil.presentation.charts import draw, theme
from seuil.presentation.charts.overlay import models_chart
from seuil.presentation.page import Bullets, Report, Section, Table
from seuil.presentation.text.periods import verdict_in_words
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment

_MOST_COMMUNES = 1000  # all of France's would pass the page's limit of size


def study_report(study: Study, lang: str) -> Report:
    words = study_words(study, lang)
    assessment = assess(study, words)
    thresholds = {words(f"dvf.{name}"): of.choice.threshold for name, of in study.audiences.items()}
    return Report(
        assessment,
        lang=lang,
        words=words,
        title=words("dvf.title-simulated" if study.sales.simulated else "dvf.title"),
        opening=introduction(study, words),
        warning=surface_warning(study, words),
        headlines=(words("dvf.headline-right"), words("dvf.headline-missed")),
        lead=[_audiences(study, words), *_places(study, assessment, words)],
        presets={name: at for name, at in thresholds.items() if at is not None},
        sections=[
            *filter(None, [_months(study, words), _baseline(study, words)]),
            _sources(study, words),
        ],
        noindex=True,
    )


def _audiences(study: Study, words: Words) -> Section:
    table = Table(*audience_cells(study, words), words("dvf.in-test"))
    return Section(words("dvf.audiences"), [Bullets(audience_sentences(study, words)), table])


def _places(study: Study, assessment: Assessment, words: Words) -> list[Section]:
    """The tables of communes and the maps, if there is a threshold to count errors at."""
    if (shown := shown_threshold(study, assessment, words)) is None:
        return []
    threshold, at = shown
    heads, folded = [], []
    for error, (_, among) in ERRORS.items():
        errors = commune_errors(study, threshold, error)
        worst, caption = worst_communes(errors, words, error)
        if len(worst):
            heads.append(Table(*commune_cells(worst, words, error), caption))
        if len(errors) > len(worst):
            sizes = errors[among].sort(descending=True)
            fewest = sizes[_MOST_COMMUNES] + 1 if len(sizes) > _MOST_COMMUNES else FEWEST_SALES
            every = errors.filter(errors[among] >= fewest)
            caption = words(f"dvf.all-communes-{error}", fewest=fewest)
            folded.append(Table(*commune_cells(every, words, error), caption, folded=True))
    blocks = [words("dvf.errors-about", at=at), *heads, *folded]
    maps = error_maps(study.tested_sales, threshold, at, study.sales.communes, words)
    about = words("dvf.maps-about" if maps else "dvf.no-map")
    return [Section(words("dvf.communes"), [*blocks, about, *maps])]


def _months(study: Study, words: Words) -> Section | None:
    met = {name: v.backtest for name, v in study.audiences.items() if v.backtest is not None}
    if not met:
        return None
    charts = [_floor_chart(name, backtest, words) for name, backtest in met.items()]
    return Section(words("dvf.by-month"), [*charts, _monthly(met, words)])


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
                f"{words.interval(period.intervals[metric], 2)} {verdict_in_words(period, words)}"
                if period.judged
                else "—"
                for period in backtest.periods
            ]
        )
    months = [period.label for period in next(iter(backtests.values())).periods]
    return Table(
        header, list(zip(months, *columns, strict=True)), words("dvf.monthly"), folded=True
    )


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
            Table(*curve_cells(study, words), words("dvf.curve")),
        ],
    )


def _sources(study: Study, words: Words) -> Section:
    credit = words("dvf.simulated" if study.sales.simulated else "dvf.credit")
    return Section(words("dvf.sources"), [credit, Table(*set_aside_cells(study.sales, words))])
