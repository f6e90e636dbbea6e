"""A study on the terminal and as JSON, and the sentences and tables that its page shares."""

from typing import Any

import polars as pl

from seuil.core.thresholds import flag
from seuil.dvf.data.label import FEWEST_SALES
from seuil.dvf.model.listing_model import ListingModel
from seuil.dvf.model.studies import Study, Verdict
from seuil.dvf.report.wording import HeaderAndRows, coverage, label_rule, sales_document, spans
from seuil.presentation.text.balancing import method_name
from seuil.presentation.text.console import Printer
from seuil.presentation.text.json import assessment_document, choice_document
from seuil.presentation.text.sentences import goal_in_words, sentence
from seuil.presentation.text.terminal import print_assessment
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, AssessmentOptions

_MODEL = "score"
# From this ROC AUC on, surface alone goes half of the way from chance to perfection.
_MOSTLY_SURFACE = 0.75
# With fewer sales below the market, chance alone would put a commune among the worst.
_STEADY_SALES = 30
_WORST_COMMUNES = 15
#: For misses and for false alarms: the column that counts them, and the sales that they are among.
ERRORS = {"fn": ("missed", "below_market"), "fp": ("false_alarms", "others")}


def study_words(study: Study, lang: str) -> Words:
    """Words that speak of homes, and name the months on which the thresholds were sought."""
    plain = Words(lang)
    months = spans(study.periods.names(), plain)["threshold"]
    return Words(lang, noun="home", tuning_rows=plain("dvf.tuning-rows", months=months))


def assess(study: Study, words: Words) -> Assessment:
    """The test months, at the threshold that earlier ones chose."""
    choice, backtest = study.verdict.choice, study.verdict.backtest
    described = _described(study, words)
    options = AssessmentOptions(
        goal=choice.goal,
        given=[choice],
        rng=study.recipe.rng,
        features=described,
        show=described.columns,
        backtest=None if backtest is None else lambda _: backtest,
    )
    return Assessment({_MODEL: study.evaluation}, options)


def _described(study: Study, words: Words) -> pl.DataFrame:
    """The features for the error analysis. None of them can identify a home."""
    tested = study.tested_sales
    kinds = {kind: words(f"dvf.{kind}") for kind in ("house", "flat")}
    columns = {
        "surface": pl.col("surface"),
        "kind": pl.col("kind").replace_strict(kinds),
        "land": pl.col("land"),
    }
    if tested["department"].n_unique() > 1:
        columns["department"] = pl.col("department").cast(pl.String)
    else:
        columns["commune"] = pl.col("commune").replace_strict(study.sales.communes)
    table = tested.select(cells.alias(words(f"dvf.by-{name}")) for name, cells in columns.items())
    return table.select(column for column in table if column.n_unique() > 1)


def introduction(study: Study, words: Words) -> list[str]:
    """The label, the sales that it covers, and the method."""
    sales, lag = study.sales, study.lag
    simulated = words("dvf.simulated") if sales.simulated else ""
    goal = goal_in_words(study.verdict.choice.goal, words)
    paragraphs = [
        " ".join(filter(None, [simulated, label_rule(sales, words)])),
        coverage(sales, words),
        (words("dvf.calendar") if lag is None else words("dvf.lag", lag=lag))
        + " "
        + words("dvf.method", goal=goal, **spans(study.periods.names(), words)),
        words("dvf.balanced", method=method_name(study.balance, words))
        if study.balance != "none"
        else "",
    ]
    return list(filter(None, paragraphs))


def surface_warning(study: Study, words: Words) -> str:
    """A sentence if surface alone explains most of the label."""
    if study.sales.label.price == "per-m2" or study.surface_roc_auc < _MOSTLY_SURFACE:
        return ""
    return words("dvf.mostly-surface", roc_auc=words.decimal(study.surface_roc_auc, 2))


def audience_sentences(study: Study, words: Words) -> list[str]:
    """For the buyer and the agency: what each needs, and what the test months gave."""

    def outcome(verdict: Verdict) -> str:
        if (point := verdict.point) is None:
            return sentence(verdict.choice, words)
        counts = {"flagged": point.flagged, "right": point.tp, "below": point.positives}
        return words("dvf.outcome", threshold=point.threshold, **counts)

    return [f"{words(f'dvf.{name}-wants')} {outcome(v)}" for name, v in study.audiences.items()]


def audience_cells(study: Study, words: Words) -> HeaderAndRows:
    rows = ("flagged", "right", "forecast", "found", "forecast", "under", "broken")

    def column(verdict: Verdict) -> list[str]:
        choice, point, backtest = verdict.choice, verdict.point, verdict.backtest
        if point is None or backtest is None:
            return [words("dvf.unmet"), *["—"] * (len(rows) - 1)]
        cells = [words.count(point.flagged)]
        for metric in ("precision", "recall"):
            forecast = choice.interval(metric)
            shares = (getattr(point, metric), forecast.estimate, forecast.low, forecast.high)
            got, *expected = (words.percent(s, 1 if 0.01 < s < 0.99 else None) for s in shares)
            cells += [got, "{} [{} – {}]".format(*expected)]
        judged = [period for period in backtest.periods if period.judged]
        under, broken = sum(bool(p.under) for p in judged), sum(bool(p.broken) for p in judged)
        return cells + [words("dvf.out-of", count=n, of=len(judged)) for n in (under, broken)]

    titles = [words(f"dvf.row-{row}") for row in rows]
    header = ["", *(words(f"dvf.{name}") for name in study.audiences)]
    columns = map(column, study.audiences.values())
    return header, [list(row) for row in zip(titles, *columns, strict=True)]


def shown_threshold(study: Study, assessment: Assessment, words: Words) -> tuple[float, str] | None:
    """The one threshold at which every table and map counts errors, and its name in a sentence.

    It is the study's own. If that goal is not met, it is the threshold of the general diagnosis.
    """
    if (point := assessment.models[0].diagnosed) is None:
        return None
    whose = next((name for name, of in study.audiences.items() if of is study.verdict), "study")
    goal = goal_in_words(study.verdict.choice.goal, words)
    key = f"dvf.at-{whose if study.verdict.choice.met else 'diagnosis'}"
    return point.threshold, words(key, threshold=point.threshold, goal=goal)


def commune_errors(study: Study, threshold: float, error: str = "fn") -> pl.DataFrame:
    """Each commune's misses and false alarms in the test, the highest share of `error` first.

    What rests on fewer than five sales is left out.
    """
    below, flagged = pl.col("below_market"), pl.col("flagged")
    tested = study.tested_sales
    tested = tested.with_columns(flagged=flag(tested["score"].to_numpy(), threshold))
    counts = tested.group_by(pl.col("department", "commune").cast(pl.String)).agg(
        below_market=below.sum(),
        missed=(below & ~flagged).sum(),
        others=(~below).sum(),
        false_alarms=(~below & flagged).sum(),
    )
    wrong, among = map(pl.col, ERRORS[error])
    return (
        counts.filter(among >= FEWEST_SALES)
        .sort(-1.0 * wrong / among, -1.0 * among, "commune")
        .with_columns(
            *(pl.when(pl.col(n) >= FEWEST_SALES).then(pl.col(e, n)) for e, n in ERRORS.values()),
            name=pl.col("commune").replace_strict(study.sales.communes, return_dtype=pl.String),
        )
    )


def worst_communes(
    errors: pl.DataFrame, words: Words, error: str = "fn"
) -> tuple[pl.DataFrame, str]:
    """The head of `commune_errors` among the communes with enough sales, and its caption."""
    sales = pl.col(ERRORS[error][1])
    fewest = _STEADY_SALES if len(errors.filter(sales >= _STEADY_SALES)) > 1 else FEWEST_SALES
    among = errors.filter(sales >= fewest)
    worst = among.head(_WORST_COMMUNES)
    key = f"dvf.{'worst' if len(worst) < len(among) else 'all'}-communes-{error}"
    return worst, words(key, count=len(worst), of=len(among), fewest=fewest)


def commune_cells(errors: pl.DataFrame, words: Words, error: str) -> HeaderAndRows:
    header = [words(f"dvf.column-{name}") for name in ("commune", error, "share")]
    rows = errors.select("name", "department", *ERRORS[error]).rows()
    return header, [
        [
            f"{name} ({department})",
            words("dvf.out-of", count=wrong, of=sales),
            words.percent(wrong / sales),
        ]
        for name, department, wrong, sales in rows
    ]


def _curve_figures(study: Study) -> dict[str, dict[str, float]]:
    """The three figures by which models of this task are compared."""
    models = {"seuil": study.evaluation, "textbook": study.baseline}
    return {
        name: {
            "average_precision": model.average_precision,
            "precision_at_recall_0.7": model.precision_at_recall(0.7),
            "recall_at_precision_0.7": model.recall_at_precision(0.7),
        }
        for name, model in models.items()
        if model is not None
    }


def curve_cells(study: Study, words: Words) -> HeaderAndRows:
    models = _curve_figures(study)
    titles = ("summary.average_precision", "dvf.precision-at-recall", "dvf.recall-at-precision")
    columns = [map(words.decimal, figures.values()) for figures in models.values()]
    header = ["", *(words(f"dvf.model-{name}") for name in models)]
    return header, [list(row) for row in zip(map(words, titles), *columns, strict=True)]


def print_study(study: Study, printer: Printer) -> None:
    words = printer.words
    for paragraph in filter(None, [*introduction(study, words), surface_warning(study, words)]):
        printer.say(paragraph)
        printer.say("")
    printer.say(words("dvf.audiences"), "bold")
    printer.bullets(audience_sentences(study, words))
    printer.table(*audience_cells(study, words))
    printer.say("")
    print_assessment(assessment := assess(study, words), printer)
    if shown := shown_threshold(study, assessment, words):
        printer.heading(words("dvf.communes"))
        printer.say(words("dvf.errors-about", at=shown[1]))
        for error in ERRORS:
            worst, caption = worst_communes(commune_errors(study, shown[0], error), words, error)
            if len(worst):
                printer.say("")
                printer.say(f"{caption}.")
                printer.table(*commune_cells(worst, words, error))
    printer.heading(words("dvf.curve"))
    printer.table(*curve_cells(study, words))


def study_document(study: Study, words: Words, model: ListingModel | None) -> dict[str, Any]:
    """The output of `seuil evaluate` for the test months, then what is particular to a study."""

    def verdict(of: Verdict) -> dict[str, Any]:
        figures = ("tp", "fp", "fn", "tn", "precision", "recall")
        return {
            "chosen": choice_document(of.choice, words),
            "test": of.point and {name: getattr(of.point, name) for name in figures},
            "verdict": of.backtest and of.backtest.verdict,
            "months": of.backtest and of.backtest.frame().to_dicts(),
        }

    document = assessment_document(assessment := assess(study, words), words)
    if warning := surface_warning(study, words):
        values = {"roc_auc": study.surface_roc_auc}
        finding = {"code": "mostly-surface", "model": None, "message": warning, "values": values}
        document["findings"].append(finding)
    shown = shown_threshold(study, assessment, words)
    return document | {
        "communes": commune_errors(study, shown[0]).to_dicts() if shown else [],
        "sales": sales_document(study.sales),
        "lag": study.lag,
        "periods": study.periods.names(),
        "balance": study.balance,
        "curve": _curve_figures(study),
        "audiences": {name: verdict(each) for name, each in study.audiences.items()},
        "saved_model": model and {"periods": model.periods, "listings": model.frame().to_dicts()},
    }
