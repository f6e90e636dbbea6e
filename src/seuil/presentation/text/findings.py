"""Findings, calibration and the distribution in words."""

from __future__ import annotations

import datetime as dt
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.rows import TimeGrouping
from seuil.diagnosis.calibration import FIGURES, Calibration
from seuil.diagnosis.distribution import Distribution
from seuil.diagnosis.findings import FEW_ROWS, Finding
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words

if TYPE_CHECKING:  # it loads Polars, which findings alone do not need
    from seuil.diagnosis.slices.analysis import ErrorAnalysis


def findings_in_words(findings: list[Finding], words: Words, *, named: bool) -> list[str]:
    """A sentence for each finding; `named` starts it with its model's name."""
    return [
        words("findings.of-model", model=finding.model, text=sentence(finding, words))
        if named and finding.model is not None
        else sentence(finding, words)
        for finding in findings
    ]


def finding_sentence(finding: Finding, words: Words) -> str:
    if finding.weak_slice is not None:
        return sentence(finding.weak_slice, words)
    values, key = finding.values, finding.code
    words = words.weighted_by(values.get("weight_name", ""))
    match key:
        case "repeated-identifier":
            return words("dependence.repeated-identifier", **values)
        case "one-class":
            key = f"no-{values['absent']}"
        case "few-positives" | "few-negatives" if values["effective"] >= FEW_ROWS:
            key += "-groups"
        case "few-positives" if "sampled" in values and values["effective"] < 0.9 * values["rows"]:
            return words("sampled.few-positives", **values)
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
    of_population = "sampled" in values and not words.weight and not key.startswith("few-")
    return words(f"{'sampled' if of_population else 'findings'}.{key}", **values)


def time_grouping_in_words(grouping: TimeGrouping | None, words: Words) -> str:
    """Whether the days of a time column were the groups; empty if the question does not arise."""
    if grouping is None:
        return ""
    key = f"{grouping.unit}-groups" if grouping.used else f"few-{grouping.unit}s"
    return words(f"dependence.{key}", count=grouping.number)


def _ends(low: float, high: float, words: Words) -> dict[str, str]:
    """The ends of a range, with enough digits to give its width to a hundredth."""
    size, width = max(abs(low), abs(high)), high - low
    digits = 3 + math.floor(math.log10(size / width)) if 0 < width < math.inf else 17
    ends = {"low": low, "high": high}
    return {
        name: value_in_words(float(f"{end:.{max(digits, 3)}g}"), words)
        for name, end in ends.items()
    }


def value_in_words(value: Any, words: Words) -> str:
    """A feature's value or a score, with all of its digits."""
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


def calibration_sentence(calibration: Calibration, words: Words) -> str:
    words = words.weighted_by(calibration.ranking.weight_name)
    if "brier" in calibration.undefined:
        return words("findings.not-probabilities")
    figures = [
        words(f"findings.{name}", figure=words.interval(found, 2))
        for name in FIGURES
        if not math.isnan((found := calibration.interval(name)).estimate)
    ]
    return " ".join([words("findings.calibration", **calibration.main_fields()), *figures])


def near_in_words(distribution: Distribution, words: Words) -> str:
    """How much lies near the threshold, with no full stop."""
    figures = {"share": distribution.near_share, "rows": distribution.near_rows}
    ends = _ends(*distribution.near, words)
    key = "findings.on-threshold" if ends["low"] == ends["high"] else "findings.near"
    return words.weighted_by(distribution.weight_name)(key, **figures, **ends)


def distribution_sentence(distribution: Distribution, words: Words) -> str:
    return near_in_words(distribution, words) + "."
