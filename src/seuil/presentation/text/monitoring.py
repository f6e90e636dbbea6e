"""A monitor in words: its alarms, what it cannot tell, its table and its JSON."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from seuil.monitoring.alarms import Alarm
from seuil.monitoring.score_shift import LARGE_PSI
from seuil.monitoring.watch import Watch, WatchedPeriod
from seuil.presentation.text import periods
from seuil.presentation.text.sentences import goal_in_words, sentence
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.presentation.text.console import Printer

_SHARES = ("precision", "recall", "fpr", "flagged_share")


def alarm_sentence(alarm: Alarm, words: Words) -> str:
    values, metric = alarm.values, alarm.values["metric"]
    show = words.percent if metric in _SHARES else words.number
    figures = {name: show(values[name]) for name in ("value", "reference", "later")}
    figures |= {"period": alarm.period, "name": _name(metric, values.get("weight_name", ""), words)}
    figures["when"] = periods.span_in_words(alarm.since, alarm.period, words)
    if alarm.code == "score-shift":
        key = f"{metric}-first" if values.get("against_first") else metric
        keys = [f"shift-{key}", "later-psi" if metric == "psi" else "later", "check-inputs"]
    else:
        keys = [alarm.code, "later", "retrain" if values["searched"] else "choose-again"]
        if alarm.code == "floor-broken":
            figures["floor"] = words(f"decision.floor-{metric}", bound=values["reference"])
        if values["recovered"]:
            keys[1:] = ["recovered", "restart"]
        elif values["threshold"] is not None:
            keys[2], figures["threshold"] = "new-threshold", words.exact(values["threshold"])
    if math.isnan(values["later"]):
        del keys[1]
    ends = {"since": alarm.since, "last": values.get("last")}
    return " ".join(words(f"monitoring.{key}", **figures, **ends) for key in keys)


def _name(metric: str, weight_name: str, words: Words) -> str:
    """That of a share, or of the measure of any goal."""
    if metric in _SHARES:
        return periods.metric_in_words(metric, weight_name, words)
    key = metric if metric in ("cost", "youden", "mcc", "psi") else "value"
    name = words(f"monitoring.measure-{key}", name=periods.capitalised(metric))
    return periods.with_weight_name(name, weight_name, words)


def headline(watch: Watch, words: Words) -> str:
    """How many alarms there are, in how many periods."""
    key = "monitoring.alarms" if watch.alarms else "monitoring.no-alarm"
    return words(key, alarms=len(watch.alarms), count=len(watch.periods))


def facts(watch: Watch, words: Words) -> str:
    """What is watched, and on which rows."""
    totals = {n: sum(getattr(p, n) for p in watch.periods) for n in ("rows", "flagged", "labelled")}
    when = periods.span_in_words(watch.periods[0].label, watch.periods[-1].label, words)
    rule = "monitoring.rule" if math.isfinite(watch.threshold) else "monitoring.rule-infinite"
    rule = words(rule, threshold=watch.threshold, goal=goal_in_words(watch.goal, words))
    return f"{rule} {words('monitoring.rows', when=when, **totals)}"


def limits(watch: Watch, words: Words) -> list[str]:
    """What the rows cannot tell."""
    counts = {
        "waiting": sum(not period.labelled for period in watch.periods),
        "alerts-only": sum(bool(p.labelled) and p.point is None for p in watch.periods),
        "some-alerts": sum(0 < p.labelled_flagged < 0.9 * (p.flagged or 0) for p in watch.periods),
        "no-forecast": not (watch.has_forecast or watch.goal.floors),
    }
    if counts["waiting"] == len(watch.periods):
        counts = {"no-labels": True}
    counts["all-flagged"] = all(period.flagged == period.rows for period in watch.periods)
    return [words(f"monitoring.{key}", count=count) for key, count in counts.items() if count]


def legend(watch: Watch, words: Words) -> list[str]:
    """How to read the alarms and the table."""
    lines = [words("monitoring.validity")]
    if not math.isnan(watch.periods[0].psi):
        lines += [words("monitoring.psi", large=LARGE_PSI), words("monitoring.assumption")]
    return lines


def watch_sentence(watch: Watch, words: Words) -> str:
    opening = f"{headline(watch, words)}. {periods.floors_in_words(watch.periods, words)}".strip()
    alarms = (sentence(alarm, words) for alarm in watch.alarms)
    return "\n".join([opening, *alarms, *limits(watch, words)])


def watch_cells(watch: Watch, words: Words) -> periods.Cells:
    """Each period's figures."""

    def implied(period: WatchedPeriod) -> str | None:
        shares = period.implied_precision, period.implied_recall
        return None if math.isnan(period.psi) else " / ".join(words.decimal(s, 2) for s in shares)

    columns: periods.Columns = {
        "flagged": lambda p: f"{words.count(p.flagged)} ({words.percent(p.flagged_share)})",
        "psi": lambda p: None if math.isnan(p.psi) else words.decimal(p.psi, 2),
        "implied": implied,
        "labelled": lambda p: words.count(p.labelled) if p.labelled else None,
        **periods.metric_columns(watch.periods, words),
    }
    return periods.period_cells(watch.periods, columns, words)


def print_watch(watch: Watch, printer: Printer) -> None:
    """The summary on the terminal, which ends on the alarms."""
    words = printer.words
    printer.say(facts(watch, words))
    printer.heading(words("periods.title"))
    periods.print_periods(watch_cells(watch, words), watch.weight_name, printer)
    for line in legend(watch, words):
        printer.note(line)
    printer.heading(headline(watch, words))
    printer.bullets(sentence(alarm, words) for alarm in watch.alarms)
    for line in filter(
        None, [periods.floors_in_words(watch.periods, words), *limits(watch, words)]
    ):
        printer.say(line)


def watch_document(watch: Watch, words: Words) -> dict[str, Any]:
    """What `--json` prints."""
    alarms = [alarm.to_dict() | {"message": sentence(alarm, words)} for alarm in watch.alarms]
    return watch.to_dict() | {"alarms": alarms, "message": sentence(watch, words)}
