"""What a sample to label can and cannot prove."""

from __future__ import annotations

from dataclasses import replace

from seuil.decision.base import Floor
from seuil.decision.floors import MinRecall
from seuil.labelling.allocation import floor_on, needs_uniform_sample
from seuil.labelling.sample import Sample
from seuil.labelling.sample_size import errors_allowed, rows_allowing, sample_size
from seuil.presentation.text.sentences import floor_in_words
from seuil.presentation.text.words import Words

#: The share of positives for which a number of labels is given, when no label suggests another.
_USUAL_PREVALENCE = 0.01


def sample_sentence(sample: Sample, words: Words) -> str:
    """A line on the draw, one on where its labels go, then what each floor takes."""
    size, goal = len(sample), sample.goal
    is_whole = size == sample.population
    key = "labelling.whole" if is_whole else "labelling.drawn"
    lines = [[words(key, size=size, population=sample.population)]]
    if sample.earlier_labels:
        left = int((~sample.labelled).sum())
        lines[0].append(words("labelling.earlier", earlier=sample.earlier_labels, left=left))
    is_uniform = is_whole or needs_uniform_sample(goal)
    if not is_uniform:
        lines.append(_placement(sample, words))
    lines += [_needs(sample, f, words) for f in (goal.floors if goal else ()) if f.confidence_level]
    if not is_uniform:
        fewest = rows_allowing(0, MinRecall(0.9))
        lines.append([_in_labels("labelling.recall-aside", sample, words, fewest=fewest)])
    return "\n".join(" ".join(line) for line in lines if line)


def is_first_round(sample: Sample) -> bool:
    """Whether the sample was drawn to find where a later one should go."""
    steerable = sample.goal is not None and not needs_uniform_sample(sample.goal)
    is_placed = sample.earlier_labels or sample.has_top_stratum or len(sample) == sample.population
    return steerable and not is_placed


def _placement(sample: Sample, words: Words) -> list[str]:
    if sample.goal is None:
        return [words("labelling.spread")]
    if not sample.has_top_stratum:
        return [words("labelling.first-round")] if is_first_round(sample) else []
    top = sample.strata[0]
    said = [
        words(
            "labelling.top", population=top.population, score=top.lowest_score, sampled=top.sampled
        )
    ]
    floor = floor_on("precision", sample.goal)
    if floor and sample.rough_prevalence is None:
        said.insert(0, words("labelling.no-positive"))
    if floor and floor.confidence_level and (errors := errors_allowed(top.sampled, floor)) >= 0:
        needed = {"floor": floor_in_words(floor, words), "positives": top.sampled - errors}
        said.append(words("labelling.top-proves", **needed))
    rest = {"population": sample.population - top.population, "sampled": len(sample) - top.sampled}
    return [*said, words("labelling.rest", **rest)]


def _needs(sample: Sample, floor: Floor, words: Words) -> list[str]:
    """The labels that a floor takes: with no error, and with half the errors that it allows."""
    named = floor_in_words(floor, words)
    expected = (1 + floor.bound) / 2 if floor.is_minimum else floor.bound / 2
    if expected == floor.bound:
        return [words("labelling.impossible", floor=named)]
    alone = replace(floor, floor=None)  # type: ignore[type-var]
    rows = {"fewest": rows_allowing(0, floor), "typical": sample_size(alone, expected)}
    level = floor.confidence_level
    said = [
        words(
            f"labelling.needs-{floor.metric}", floor=named, level=level, expected=expected, **rows
        )
    ]
    if floor.metric == "recall":
        said.append(_in_labels("labelling.recall-labels", sample, words, **rows))
    if floor.is_minimum and len(sample) < rows["fewest"]:
        said.append(words("labelling.too-few"))
    elif floor.metric == "recall" and _prevalence(sample) * len(sample) < rows["fewest"]:
        said.append(words("labelling.recall-enough", prevalence=rows["fewest"] / len(sample)))
    return said


def _in_labels(key: str, sample: Sample, words: Words, **positives: float) -> str:
    """A phrase in which numbers of positives are given as sizes of a uniform sample."""
    prevalence = _prevalence(sample)
    labels = {name: float(f"{count / prevalence:.2g}") for name, count in positives.items()}
    source = "" if sample.rough_prevalence is None else words("labelling.as-suggested")
    return words(key, prevalence=prevalence, source=source, **labels)


def _prevalence(sample: Sample) -> float:
    return float(f"{sample.rough_prevalence or _USUAL_PREVALENCE:.1g}")
