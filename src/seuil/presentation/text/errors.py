"""Weak slices and their conditions in words."""

import math

from seuil.diagnosis.slices.analysis import ErrorAnalysis, Slice
from seuil.diagnosis.slices.binning import Condition
from seuil.presentation.text.findings import left_out_in_words, value_in_words
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words, abbreviations

_LISTED, _LONGEST = 5, 60


def error_analysis_sentence(analysis: ErrorAnalysis, words: Words) -> str:
    lines = [sentence(weak, words) for weak in analysis.findings]
    count = analysis.searched
    lines = lines or [words("findings.no-slice" if count else "findings.no-feature", count=count)]
    lines += [words(f"dependence.{caveat.code}", **caveat.values) for caveat in analysis.caveats]
    return "\n".join(filter(None, [*lines, left_out_in_words(analysis, words)]))


def slice_sentence(weak: Slice, words: Words) -> str:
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
    is_sample = not weak.weight_name and (rate.is_weighted or elsewhere.is_weighted)
    text = words(
        f"sampled.slice-{weak.error}" if is_sample else f"findings.slice-{shape}-{weak.error}",
        where=where,
        times=words.decimal(times, 1 if times < 9.95 else 0),
        rate=rate,
        elsewhere=elsewhere,
    )
    withheld = [condition.feature for condition in weak.conditions if condition.withheld]
    return f"{text} {words('findings.to-show', columns=words.join(withheld))}" if withheld else text


def condition_sentence(condition: Condition, words: Words) -> str:
    name = condition.feature
    if (span := _span(condition, words)) is not None:
        return words(f"findings.is-{span[0]}", feature=name, **span[1])
    quoted = condition.kind == "category"
    items = [
        words("findings.quoted", text=text) if quoted else text
        for text in abbreviations(
            (value_in_words(value, words) for value in condition.values), _LONGEST
        )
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
    return value_in_words(condition.values[0], words)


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
    ends = {name: value_in_words(end, words) for name, end in (("low", low), ("high", high))}
    return shape + "-date" * (condition.kind == "date"), ends
