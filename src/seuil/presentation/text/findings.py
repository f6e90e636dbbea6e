"""The results of the diagnosis in words."""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np

from seuil.diagnosis.calibration import Calibration
from seuil.diagnosis.distribution import Distribution
from seuil.diagnosis.findings import Finding
from seuil.diagnosis.slices.analysis import ErrorAnalysis, Slice
from seuil.diagnosis.slices.binning import Condition
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words

_LISTED = 5
_LONGEST = 40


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
    if isinstance(finding._slice, Slice):
        return sentence(finding._slice, words)
    values, key = finding.values, finding.code
    match key:
        case "one-class":
            key = f"no-{values['absent']}"
        case "few-positives" | "few-negatives" if values["effective"] >= 100:
            key += "-groups"
        case "few-positives" | "few-negatives" if values["effective"] < 0.9 * values["rows"]:
            key += "-weighted"
        case "miscalibration" if values["share"] == 1:
            key += "-overall"
    return words(f"findings.{key}", **values)


@sentence.register
def _slice(weak: Slice, words: Words) -> str:
    rate, elsewhere = weak.rate.estimate, weak.elsewhere.estimate
    where, *second = (sentence(condition, words) for condition in weak.conditions)
    if second:
        # After a list of values, a bare "and" would seem to go on with it.
        listed = len(weak.conditions[0].values) + weak.conditions[0].missing > 1
        where = words.join([where + "," * listed, *second])
    if elsewhere:
        times = words.decimal(rate / elsewhere, 1 if rate < 9.95 * elsewhere else 0)
        return words(
            f"findings.slice-{weak.error}",
            where=where,
            times=times,
            rate=rate,
            elsewhere=elsewhere,
            rows=weak.rate.rows,
        )
    return words(f"findings.slice-only-{weak.error}", where=where, rate=rate, rows=weak.rate.rows)


@sentence.register
def _condition(condition: Condition, words: Words) -> str:
    name = _short(condition.feature)
    if (span := _span(condition, words)) is not None:
        return words(f"findings.is-{span[0]}", feature=name, **span[1])
    quoted = condition.kind == "category"
    items = [
        words("findings.quoted", text=text) if quoted else text
        for text in (_value(value, words) for value in condition.values)
    ]
    if len(items) > _LISTED + 1:
        items[_LISTED:] = [words("findings.more-values", count=len(items) - _LISTED)]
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
    if condition.others or len(condition.values) > 1:
        return words("findings.label-others")
    return _value(condition.values[0], words)


def _span(condition: Condition, words: Words) -> tuple[str, dict[str, str]] | None:
    """The phrase for a range and its ends; `None` for a list of values."""
    if condition.values or condition.missing or condition.others:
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
    return _short(str(value))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def left_out_in_words(analysis: ErrorAnalysis, words: Words) -> str:
    """The columns that were not searched, and why; empty if there are none."""
    items = [
        f"{_short(name)} ({words(f'findings.{why}')})" for name, why in analysis.left_out.items()
    ]
    return words("findings.left-out", columns=words.join(items)) if items else ""


@sentence.register
def _analysis(analysis: ErrorAnalysis, words: Words) -> str:
    lines = [sentence(weak, words) for weak in analysis.findings]
    count = len(analysis.profiles)
    lines = lines or [words("findings.no-slice" if count else "findings.no-feature", count=count)]
    return "\n".join(filter(None, [*lines, left_out_in_words(analysis, words)]))


@sentence.register
def _calibration(calibration: Calibration, words: Words) -> str:
    if calibration.undefined:
        why = words("summary.not-probabilities")
        return words("summary.undefined", metric=words("charts.calibration-name"), why=why)
    return words("findings.calibration", **calibration._fields())


@sentence.register
def _distribution(distribution: Distribution, words: Words) -> str:
    low, high = distribution.near
    return words("charts.near", share=distribution.near_share, low=low, high=high) + "."
