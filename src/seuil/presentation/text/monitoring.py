"""A monitor in words: its answer, its alarms, what it cannot tell, its tables and its JSON."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from seuil.decision.goals import NoGoal
from seuil.monitoring.alarms import Alarm
from seuil.monitoring.feature_drift import FeatureDrift, FeatureShift
from seuil.monitoring.inspection import WatchedPeriod
from seuil.monitoring.psi import LARGE_PSI, MODERATE_PSI
from seuil.monitoring.watch import Watch
from seuil.presentation.text import periods
from seuil.presentation.text.dates import period_in_words, span_in_words
from seuil.presentation.text.sentences import goal_in_words, sentence
from seuil.presentation.text.words import TextTable, Words, abbreviations, phrases

if TYPE_CHECKING:
    from seuil.presentation.text.console import Printer

_SHARES = ("precision", "recall", "fpr", "specificity", "npv", "flagged_share")
#: The most alarms, periods or segments that are named in a list; and features in a table.
_LISTED, _FEATURES, _LONGEST_NAME = 6, 10, 40
#: A suggested threshold is no cure if it changes the number of alerts by less than this share.
_SAME_ALERTS = 0.1


def _metric_name(alarm: Alarm, words: Words) -> str:
    """The name of a share, or of the measure of any goal."""
    metric, weight_name = alarm.values["metric"], alarm.values.get("weight_name", "")
    if metric in _SHARES:
        return periods.metric_in_words(metric, weight_name, words)
    key = metric if f"measure-{metric}" in phrases("monitoring") else "value"
    name = words(f"monitoring.measure-{key}", name=periods.capitalised(metric))
    return periods.with_weight_name(name, weight_name, words)


def _segment_name(name: str, words: Words) -> str:
    if not name:
        return words("monitoring.no-segment")
    return words("findings.quoted", text=abbreviations([words.category(name)], _LONGEST_NAME)[0])


def _figures(alarm: Alarm, words: Words) -> dict[str, str]:
    """The fields of the phrases about an alarm."""
    values, is_share = alarm.values, alarm.values["metric"] in _SHARES
    show = words.percent if is_share else words.number
    figures = {name: show(values[name]) for name in ("value", "reference", "later")}
    if alarm.code == "floor-broken":
        figures["reference"] = words.bound(values["reference"])
        if words.percent(values["reference"]) == figures["value"]:  # 69.6% is not "70%"
            figures["value"] = words.number(100 * values["value"]) + words.percent(1)[3:]
    segment = alarm.segment is not None and _segment_name(alarm.segment, words)
    return figures | {
        "name": _metric_name(alarm, words),
        "flagged": words(f"monitoring.{'reached' if values.get('before_cap') else 'flagged'}"),
        "since": period_in_words(values["first"], words),
        "when": span_in_words(values["first"], values["last"], words),
        "side": words(f"monitoring.{'under' if values['value'] < values['reference'] else 'over'}"),
        "where": words("monitoring.in-segment", segment=segment) if segment else "",
    }


def _finding(alarm: Alarm, words: Words) -> str:
    """What was seen, in one sentence."""
    values = alarm.values
    key = "psi-shift" if values["metric"] == "psi" else alarm.code
    key += "-first" * bool(values.get("against_first"))
    return words(f"monitoring.{key}", **_figures(alarm, words))


def _cause(shift: FeatureShift, words: Words, *, in_segment: bool = False) -> str:
    value = shift.psi if shift.among == "all" else shift.psi_flagged
    among = words(f"monitoring.among-{shift.among}{'-segment' * in_segment}")
    found = words("monitoring.cause", column=shift.column, psi=words.decimal(value, 2), among=among)
    if shift.grew is None:
        return found
    shares = {"before": shift.share_before, "after": shift.share_after}
    return f"{found} {words('monitoring.grew', grew=sentence(shift.grew, words), **shares)}"


def _action(alarm: Alarm, words: Words) -> str:
    """The one thing to do about an alarm or a warning that goes on."""
    values = alarm.values
    if alarm.code == "score-shift":
        return words("monitoring.check-inputs")
    if values.get("is_warning"):
        return words("monitoring.look-again")
    if alarm.segment is not None:
        return words("monitoring.check-segment")
    if values["threshold"] is None:
        return words("monitoring.retrain" if values["searched"] else "monitoring.choose-again")
    change = abs(values["alerts"] - values["current_alerts"])
    if alarm.code != "floor-broken" and change < _SAME_ALERTS * values["current_alerts"]:
        return words("monitoring.same-threshold")
    since = period_in_words(values["first"], words)
    return words("monitoring.new-threshold", since=since, **values)


def alarm_sentence(alarm: Alarm, words: Words, *, with_action: bool = True) -> str:
    parts = [periods.capitalised(_finding(alarm, words))]
    if alarm.ended:
        parts.append(words("monitoring.ended", **_figures(alarm, words)))
    elif not alarm.values.get("is_warning"):
        parts.append(words("monitoring.not-ended"))
    if (cause := alarm.values.get("cause")) is not None:
        parts.append(_cause(cause, words, in_segment=alarm.segment is not None))
    if with_action and not alarm.ended:
        parts.append(_action(alarm, words))
    return " ".join(parts)


def headline(watch: Watch, words: Words) -> str:
    """Whether the threshold holds now, in one line."""
    if watch.status == "ok":
        ended = words("monitoring.all-ended", count=len(watch.alarms))
        history = ended if watch.alarms else words("monitoring.no-alarm", count=len(watch.periods))
        floors = watch.goal.floors
        unchecked = [f for f in floors if not any(f in p.judged for p in watch.periods)]
        answer = "ok-unchecked" if unchecked else "ok"
        if not any("precision" in period.intervals for period in watch.periods):
            answer = "ok-scores"
        return f"{words(f'monitoring.{answer}')} {history}"
    alarm = watch.current[0]
    if watch.status == "warning":
        return words("monitoring.warning", finding=_finding(alarm, words))
    return words(f"monitoring.now-{alarm.code}", **_figures(alarm, words))


def opening(watch: Watch, words: Words) -> list[str]:
    """The answer and, if something is wrong now, one action."""
    return [headline(watch, words), *(_action(alarm, words) for alarm in watch.current[:1])]


def alarm_lines(watch: Watch, words: Words) -> list[str]:
    """The alarms that go on, then the warnings, then the alarms that ended, latest first."""
    ongoing = watch.current if watch.status == "alarm" else ()
    ended = [alarm for alarm in reversed(watch.alarms) if alarm.ended]
    ended.sort(key=lambda alarm: alarm.segment is not None)
    lines = [alarm_sentence(alarm, words, with_action=False) for alarm in ongoing]
    for warning in watch.warnings:
        # The headline has said the first warning, though not its cause.
        if ongoing or warning is not watch.current[0] or warning.values.get("cause"):
            text = alarm_sentence(warning, words, with_action=False)
            lines.append(words("monitoring.also-warning", text=text))
    return lines + [alarm_sentence(alarm, words) for alarm in ended]


def _some(names: list[str], words: Words) -> str:
    """A list of names, cut short if it is long."""
    more = [words("monitoring.others", count=len(names) - _LISTED + 1)]
    return words.join(names if len(names) <= _LISTED else names[: _LISTED - 1] + more)


def facts(watch: Watch, words: Words) -> str:
    """What is watched, and on which rows."""
    totals = {n: sum(getattr(p, n) for p in watch.periods) for n in ("rows", "flagged", "labelled")}
    when = span_in_words(watch.periods[0].label, watch.periods[-1].label, words)
    rule = "monitoring.rule" if math.isfinite(watch.threshold) else "monitoring.rule-infinite"
    if isinstance(watch.goal, NoGoal):
        rule = "monitoring.rule-alone"
    rule = words(rule, threshold=watch.threshold, goal=goal_in_words(watch.goal, words))
    if watch.at_most is not None:
        rule += " " + words("monitoring.cap", count=watch.at_most)
    return f"{rule} {words('monitoring.rows', when=when, **totals)}"


def limits(watch: Watch, words: Words) -> list[str]:
    """What was done with the input, and what the rows cannot tell."""
    judged = [period for period in watch.periods if "precision" in period.intervals]
    counts = {
        "waiting": sum(not period.labelled for period in watch.periods),
        "alerts-only": sum(period.point is None for period in judged),
        "some-alerts": sum(
            0 < p.labelled_flagged < 0.9 * (p.flagged or 0)
            for p in judged
            if p.point is None and p.label not in watch.positives_only
        ),
    }
    if counts["waiting"] == len(watch.periods):
        counts = {"no-labels": True}
    counts["all-flagged"] = all(period.flagged == period.rows for period in watch.periods)
    counts["few-periods"] = not watch.knows_variation
    counts |= {name.replace("_", "-"): count for name, count in watch.input_counts.items()}
    lines = [words(f"monitoring.{key}", count=count) for key, count in counts.items() if count]
    if watch.positives_only:
        named = _some(list(watch.positives_only), words)
        lines.insert(0, words("monitoring.positives-only", periods=named))
    alarmed = {alarm.segment for alarm in watch.alarms if alarm.code == "floor-broken"}
    if always := [s.name for s in watch.segments if s.always_under_floor and s.name not in alarmed]:
        named = _some([_segment_name(name, words) for name in always], words)
        lines.append(words("monitoring.weak-segments", count=len(always), segments=named))
    return [*filter(None, [periods.missing_in_words(watch.missing_periods, words)]), *lines]


def legend(watch: Watch, words: Words) -> list[str]:
    """How to read the alarms and the table."""
    lines = [words("monitoring.validity")]
    if not math.isnan(watch.periods[0].psi):
        lines += [words("monitoring.psi", large=LARGE_PSI), words("monitoring.assumption")]
    return lines


def _shortened(lines: list[str], words: Words) -> list[str]:
    if len(lines) <= _LISTED:
        return lines
    return [*lines[: _LISTED - 1], words("monitoring.more-alarms", count=len(lines) - _LISTED + 1)]


def watch_sentence(watch: Watch, words: Words) -> str:
    alarms = _shortened(alarm_lines(watch, words), words)
    return "\n".join([*opening(watch, words), *alarms, *limits(watch, words)])


def feature_drift_sentence(drift: FeatureDrift, words: Words) -> str:
    when = span_in_words(drift.first, drift.last, words)
    compared = words(
        "monitoring.compared", when=when, after=drift.rows_after, before=drift.rows_before
    )
    if (cause := drift.likeliest_cause) is None:
        return f"{compared} {words('monitoring.no-drift', limit=MODERATE_PSI)}"
    return f"{compared} {_cause(cause, words)}"


def watch_cells(watch: Watch, words: Words) -> TextTable:
    """Each period's figures."""

    def implied(period: WatchedPeriod) -> str | None:
        shares = period.implied_precision, period.implied_recall
        return None if math.isnan(period.psi) else " / ".join(words.decimal(s, 2) for s in shares)

    columns: periods.Columns = {
        "flagged": lambda p: f"{words.count(p.flagged)} ({words.percent(p.flagged_share)})",
        "labelled": lambda p: words.count(p.labelled) if p.labelled else None,
        "psi": lambda p: None if math.isnan(p.psi) else words.decimal(p.psi, 2),
        "implied": implied,
    }
    return periods.period_cells(watch.periods, columns, words)


def segment_cells(watch: Watch, words: Words) -> TextTable:
    """Each segment's status, and its figures in its latest period that has most of its labels."""
    rows = []
    for segment in sorted(watch.segments, key=lambda s: ("alarm", "warning", "ok").index(s.status)):
        most = max(period.labelled_flagged for period in segment.periods)
        judged = [period for period in segment.periods if 2 * period.labelled_flagged >= most]
        found = (judged[-1].intervals.get(metric) for metric in ("precision", "recall"))
        rows.append(
            [
                words.category(segment.name) or words("monitoring.no-segment"),
                words(f"monitoring.status-{segment.status}"),
                *("—" if each is None else words.interval(each, 2) for each in found),
                judged[-1].label,
                words.count(judged[-1].rows),
            ]
        )
    header = [words(f"monitoring.column-{name}") for name in ("segment", "status")]
    shared = ("precision", "recall", "period", "rows")
    return header + [words(f"periods.column-{name}") for name in shared], rows


def drift_cells(drift: FeatureDrift, words: Words, most: int | None = None) -> TextTable:
    """The features that moved the most."""

    def row(shift: FeatureShift) -> list[str]:
        grew = "—"
        # Where nothing moved, the values that grew are noise.
        if shift.grew is not None and (shift.psi >= MODERATE_PSI or shift.among == "flagged"):
            grew = words(
                f"monitoring.cell-grew-{shift.among}",
                grew=sentence(shift.grew, words),
                before=shift.share_before,
                after=shift.share_after,
            )
        return [shift.column, *(words.decimal(v, 2) for v in (shift.psi, shift.psi_flagged)), grew]

    names = ("feature", "psi", "psi-flagged", "grew")
    return [words(f"monitoring.column-{n}") for n in names], list(map(row, drift.shifts[:most]))


def print_watch(watch: Watch, printer: Printer) -> None:
    """The summary on the terminal, which opens with the answer."""
    words = printer.words
    answer, *action = opening(watch, words)
    printer.say(answer, "bold")
    for line in action:
        printer.say(line)
    if lines := alarm_lines(watch, words):
        printer.heading(words("monitoring.alarms"))
        printer.bullets(_shortened(lines, words))
    printer.heading(words("periods.title"))
    printer.say(facts(watch, words))
    periods.print_periods(watch_cells(watch, words), watch.weight_name, printer)
    if watch.segments:
        printer.heading(words("monitoring.segments"))
        printer.table(*segment_cells(watch, words))
    if watch.has_drift:
        printer.heading(words("monitoring.drift"))
        printer.say(feature_drift_sentence(drift := watch.drift(), words))
        printer.table(*drift_cells(drift, words, _FEATURES))
    printer.heading(words("monitoring.reading"))
    printer.bullets([*limits(watch, words), *legend(watch, words)])


def watch_document(watch: Watch, words: Words) -> dict[str, Any]:
    """What `--json` prints."""
    document: dict[str, Any] = watch.to_dict() | {"message": sentence(watch, words)}
    for key in ("alarms", "warnings"):
        for alarm, plain in zip(getattr(watch, key), document[key], strict=True):
            plain["message"] = sentence(alarm, words)
    if watch.has_drift:
        document["drift"]["message"] = sentence(watch.drift(), words)
    if watch.weight_name:
        periods.round_weighted_cells(document)
    return document
