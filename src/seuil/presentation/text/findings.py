"""The results of the diagnosis in words."""

from __future__ import annotations

import datetime as dt
import math
from typing import Any

import numpy as np

from seuil.diagnosis.calibration import FIGURES, Calibration
from seuil.diagnosis.distribution import Distribution
from seuil.diagnosis.findings import FEW_ROWS, Finding
from seuil.diagnosis.slices.analysis import ErrorAnalysis, Slice
from seuil.diagnosis.slices.binning import Condition
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words, abbreviations

_LISTED = 5
_LONGEST = 60


def findings_in_words(findings: list[Finding], words: Words, *, named: bool) -> list[str]:
    """A sentence for each finding; `named` starts it with its model's name."""
    return [
        words("findings.of-model", model=finding.model, text=sentence(finding, words))
        if named and finding.model is not None
        else sentence(finding, words)
        for finding in findings
    ]


@sentence.register
def _finding(finding: Finding, words: Words) -> str:
    if finding._slice is not None:
        return sentence(finding._slice, words)
    values, key = finding.values, finding.code
    words = words.weighted_by(values.get("weight_name", ""))
    match key:
        case "one-class":
            key = f"no-{values['absent']}"
        case "few-positives" | "few-negatives" if values["effective"] >= FEW_ROWS:
            key += "-groups"
        case "few-positives" | "few-negatives" if values["effective"] < 0.9 * values["rows"]:
            key += "-weighted"
        case "miscalibration" if values["share"] == 1:
            key += "-overall"
        case "miscalibration" if values["high"] == 1:
            key += "-top"
        case "crowded-threshold" | "hard-predictions":
            values = values | _ends(values["low"], values["high"], words)
        case "poor-default-threshold":
            # An output that has a threshold of its own offers no second one.
            cure = "better-threshold" if values["in_use"] is None else "own-threshold"
            values = values | {"cure": words(f"findings.{cure}", **values)}
    return words(f"findings.{key}", **values)


def _ends(low: float, high: float, words: Words) -> dict[str, str]:
    """The ends of a range, with enough digits to give its width to a hundredth."""
    size, width = max(abs(low), abs(high)), high - low
    digits = 3 + math.floor(math.log10(size / width)) if 0 < width < math.inf else 17
    ends = {"low": low, "high": high}
    return {name: _value(float(f"{end:.{max(digits, 3)}g}"), words) for name, end in ends.items()}


@sentence.register
def _slice(weak: Slice, words: Words) -> str:
    words, rate, elsewhere = words.weighted_by(weak.weight_name), weak.rate, weak.elsewhere
    where, *second = (sentence(condition, words) for condition in weak.conditions)
    if second:
        # After a list of values, a bare "and" would seem to go on with it.
        listed = len(weak.conditions[0].values) + weak.conditions[0].missing > 1
        where = words.join([where + "," * listed, *second])
    times = rate.estimate / elsewhere.estimate if elsewhere.estimate else math.inf
    # A ratio says little of rates that are both high, or when the other rests on a few rows.
    as_ratio = 1.5 <= times < 100 and not weak.weight_name
    shape = "only" if times == math.inf else "times" if as_ratio else "against"
    text = words(
        f"findings.slice-{shape}-{weak.error}",
        where=where,
        times=words.decimal(times, 1 if times < 9.95 else 0),
        rate=rate,
        elsewhere=elsewhere,
    )
    withheld = [condition.feature for condition in weak.conditions if condition.withheld]
    return f"{text} {words('findings.to-show', columns=words.join(withheld))}" if withheld else text


@sentence.register
def _condition(condition: Condition, words: Words) -> str:
    name = condition.feature
    if (span := _span(condition, words)) is not None:
        return words(f"findings.is-{span[0]}", feature=name, **span[1])
    quoted = condition.kind == "category"
    items = [
        words("findings.quoted", text=text) if quoted else text
        for text in abbreviations((_value(value, words) for value in condition.values), _LONGEST)
    ]
    if len(items) > _LISTED + 1:
        items[_LISTED:] = [words("findings.more-values", count=len(items) - _LISTED)]
    items += [words("findings.withheld", count=condition.withheld)] * (condition.withheld > 0)
    items += [words("findings.another")] * condition.others
    items += [words("findings.missing")] * condition.missing
    either = words("findings.either", first=", ".join(items[:-1]), last=items[-1])
    return words("findings.is", feature=name, value=either if len(items) > 1 else items[0])


def label(condition: Condition, words: Words) -> str:
    """A level's short name for an axis, without its feature: "< 25"."""
    if (span := _span(condition, words)) is not None:
        return words(f"findings.label-{span[0].removesuffix('-date')}", **span[1])
    if condition.missing:
        return words("summary.missing")
    if condition.withheld and not condition.others:
        return words("findings.label-withheld", count=condition.withheld)
    if condition.others or len(condition.values) > 1:
        return words("findings.label-others")
    return _value(condition.values[0], words)


def _span(condition: Condition, words: Words) -> tuple[str, dict[str, str]] | None:
    """The phrase for a range and its ends; `None` for a list of values."""
    if condition.values or condition.missing or condition.others or condition.withheld:
        return None
    low, high = condition.low, condition.high
    if low is None and high is None:
        return "known", {}
    shape = "under" if low is None else "from" if high is None else "between"
    if shape == "between" and condition.kind == "integer":
        shape, high = "through", high - 1
    ends = {name: _value(end, words) for name, end in (("low", low), ("high", high))}
    return shape + "-date" * (condition.kind == "date"), ends


def _value(value: Any, words: Words) -> str:
    if isinstance(value, bool):
        return words("findings.true" if value else "findings.false")
    if isinstance(value, dt.date):
        text = words("findings.date", year=value.year, month=f"{value:%m}", day=f"{value:%d}")
        return f"{text} {value:%H:%M:%S}".removesuffix(":00") if hasattr(value, "hour") else text
    if isinstance(value, int):
        # Years and postcodes take no separator.
        return str(value) if abs(value) < 100_000 else words.count(value)
    if isinstance(value, float):
        if not 1e-6 <= abs(value) < 1e15:
            return words.exact(value) if value else "0"
        return words.decimal(value, len(np.format_float_positional(value).partition(".")[2]))
    return str(value)


def left_out_in_words(analysis: ErrorAnalysis, words: Words) -> str:
    """The columns that were not searched, and why; empty if there are none."""
    left_out = analysis.left_out
    items = [f"{name} ({words(f'findings.{why}')})" for name, why in left_out.items()]
    parts = [words("findings.left-out", columns=words.join(items))] if items else []
    if optional := [name for name, why in left_out.items() if why in ("personal", "other-score")]:
        parts.append(words("findings.to-search", count=len(optional)))
    return " ".join(parts)


@sentence.register
def _analysis(analysis: ErrorAnalysis, words: Words) -> str:
    lines = [sentence(weak, words) for weak in analysis.findings]
    count = analysis.searched
    lines = lines or [words("findings.no-slice" if count else "findings.no-feature", count=count)]
    return "\n".join(filter(None, [*lines, left_out_in_words(analysis, words)]))


@sentence.register
def _calibration(calibration: Calibration, words: Words) -> str:
    words = words.weighted_by(calibration._ranking.weight_name)
    if "brier" in calibration.undefined:
        return words("findings.not-probabilities")
    figures = [
        words(f"findings.{name}", figure=words.interval(found, 2))
        for name in FIGURES
        if not math.isnan((found := calibration.interval(name)).estimate)
    ]
    return " ".join([words("findings.calibration", **calibration._fields()), *figures])


def near_in_words(distribution: Distribution, words: Words) -> str:
    """How much lies near the threshold, with no full stop."""
    figures = {"share": distribution.near_share, "rows": distribution.near_rows}
    ends = _ends(*distribution.near, words)
    return words.weighted_by(distribution.weight_name)("findings.near", **figures, **ends)


@sentence.register
def _distribution(distribution: Distribution, words: Words) -> str:
    return near_in_words(distribution, words) + "."
