"""Every number in the headline and in the charts' titles, against a direct count of odd rows."""

import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import seuil
from seuil.decision.parsing import as_goal
from seuil.presentation.charts import draw
from seuil.presentation.page.decision import Decision
from seuil.presentation.text.summary import f_choice_cells, rows_in_words
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, AssessmentOptions

NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?%?")
GOALS = (
    "f1",
    "f2",
    "precision=0.5",
    "recall=0.6",
    "top=7",
    "cost=1:4",
    "cost=500:1",
    "youden",
    "mcc",
)
SCORES = (
    lambda z: 1 / (1 + np.exp(2 - 2 * z)),
    lambda z: (1 / (1 + np.exp(2 - 2 * z))).astype(np.float32).round(1),
    lambda z: 1.0 * (z > 1),
    lambda z: np.rint(2 * z).astype(int),
    lambda z: 1 - 1e-6 / (1 + np.exp(z)),
)


def said(text, *values):
    """Whether a text's numbers are these values, each to the digits that it shows."""
    numbers = NUMBER.findall(text)
    assert len(numbers) == len(values), text
    for number, value in zip(numbers, values, strict=True):
        digits, exact = number.replace(",", "").rstrip("%"), value * (100 if "%" in number else 1)
        mantissa, _, exponent = digits.partition("e")
        step = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
        assert abs(float(digits) - exact) <= 0.5001 * step, (text, value)
        if "%" in number and 1e-6 < value < 1 - 1e-6:
            assert float(digits) not in (0, 100), text
    return True


def title(result, case, *arguments):
    return " ".join(draw(result, case.words, *arguments)["title"]["text"])


@pytest.fixture(scope="module", params=range(40))
def case(request):
    seed = request.param
    draws = np.random.default_rng(seed)
    rows = draws.choice([30, 200, 1500])
    y = np.arange(rows) < draws.choice([2, 12, rows // 4])
    scores = SCORES[seed % len(SCORES)](draws.normal(size=rows) + draws.uniform(0, 3) * y)
    weight, name = np.ones(rows), ""
    if seed % 3 == 0:
        weight, name = draws.lognormal(3 + y, 1.5) * (draws.random(rows) < 0.9), "amount"
        weight[0] = 40
    ev = seuil.evaluate(y, scores, sample_weight=pl.Series(name, weight) if name else None)
    scores = scores.astype(float)

    def count(threshold, among=True):
        flagged, w = scores >= threshold, weight * among
        with np.errstate(invalid="ignore"):
            return SimpleNamespace(
                precision=w[flagged & y].sum() / w[flagged].sum(),
                recall=w[flagged & y].sum() / w[y].sum(),
                fpr=w[flagged & ~y].sum() / w[~y].sum(),
                f1=2 * w[flagged & y].sum() / (w[flagged].sum() + w[y].sum()),
                share=w[flagged].sum() / w.sum(),
                prevalence=w[y].sum() / w.sum(),
            )

    return SimpleNamespace(
        y=y,
        scores=scores,
        weight=weight,
        ev=ev,
        count=count,
        words=Words("en", name),
        goal=as_goal(GOALS[seed % len(GOALS)]),
        threshold=draws.choice(scores[y]).item(),
        segments=draws.choice(list("abcdefghijklmnopqrstuvwxyz")[: draws.choice([2, 26])], rows),
    )


def test_the_headline_of_a_given_threshold_is_what_the_rows_count(case):
    y, flagged, seen = case.y, case.scores >= case.threshold, case.count(case.threshold)
    assessment = Assessment(
        {"s": case.ev}, AssessmentOptions(given=[seuil.Choice.given(case.threshold)])
    )
    weighted = [seen.prevalence] * bool(case.words.weight)
    assert said(rows_in_words(assessment, case.words), len(y), y.sum(), y.mean(), *weighted)
    decision = Decision.of(assessment.models[0], case.words)
    assert float(decision.rule[1]) == case.threshold
    assert said(decision.alerts, flagged.sum(), len(y), flagged.mean())
    scale = 1 if weighted else 100
    beside = [((flagged & y).sum(), flagged.sum()), ((~flagged & y).sum(), y.sum())]
    beside = beside if weighted else [(100 * y.mean(), 100), ()]
    shares = seen.precision, 1 - seen.recall
    for hundred, share, others in zip(
        decision.hundreds, shares, beside, strict=not np.isnan(shares[0])
    ):
        span, _, note = hundred.note.removeprefix("95% CI ").partition(". ")
        low, high = (float(end.rstrip("%")) for end in NUMBER.findall(span))
        assert said(hundred.figure, scale * share)
        assert said(note, *others)
        assert low - 0.5 <= 100 * share <= high + 0.5
        assert ("amount" in hundred.text) == bool(weighted) != ("out of 100" in hundred.text)


def test_a_chosen_threshold_is_one_number_with_one_forecast(case):
    (model,) = Assessment(
        {"s": case.ev}, AssessmentOptions(case.goal, suggest_thresholds=True)
    ).models
    decision, choice = Decision.of(model, case.words), model.choice
    assert not re.search(r"\binf\b|\bnan\b", repr(decision))
    forecasts = {}
    if choice and decision.rule[1]:
        flagged = case.scores >= float(decision.rule[1])
        assert (flagged == choice.flag(case.scores)).all()
        assert said(decision.alerts, flagged.sum(), len(flagged), flagged.mean())
        shown = (case.words.interval(choice.interval(m), 2) for m in ("precision", "recall"))
        forecasts[decision.rule[1]] = list(shown)
    if choice and choice.expected.point.flagged and choice.point.flagged:
        scale = 1 if case.words.weight else 100
        assert said(decision.hundreds[0].figure, scale * choice.expected.precision)
        assert said(decision.hundreds[1].figure, scale * (1 - choice.expected.recall))
    for _, threshold, *forecast, alerts in f_choice_cells(model, case.words)[1]:
        assert forecasts.setdefault(threshold, forecast) == forecast
        assert all("[" in figure for figure in forecast)
        assert said(alerts, (case.scores >= float(threshold)).sum())


def readings(seen):
    return {
        "pr": (seen.recall, seen.precision, seen.prevalence),
        "roc": (seen.recall, seen.fpr),
        "gain": (seen.share, seen.recall),
    }


def test_a_curve_is_titled_by_its_ring(case):
    seen = case.count(case.threshold)
    for kind, values in readings(seen).items():
        text = title(case.ev, case, kind, case.threshold)
        if seen.share in (0, 1):
            assert text.startswith("The threshold flags")
        else:
            assert said(text, *values)
            assert ("amount" in text) == bool(case.words.weight)


def test_a_curve_with_no_ring_is_read_at_a_threshold_that_leaves_rows_out(case):
    levels = np.unique(case.scores[case.weight > 0])[1:]
    seen = [case.count(level) for level in levels[::-1]]
    for kind, recall in {"pr": 0.5, "roc": 0.8, "gain": 0.5}.items():
        gaps = np.array([abs(each.recall - recall) for each in seen])
        text = title(case.ev, case, kind)
        quoted = float(NUMBER.findall(text)[kind == "gain"][:-1]) / 100
        # Two points may be as near as each other, one on either side.
        ties = (each for each, gap in zip(seen, gaps, strict=True) if gap < gaps.min() + 1e-12)
        nearest = min(ties, key=lambda each: abs(each.recall - quoted))
        assert said(text, *readings(nearest)[kind])


def test_the_peak_of_f1_is_where_the_title_says(case):
    text = title(case.ev, case, "thresholds")
    threshold = float(NUMBER.findall(text)[-1])
    best = max(case.count(level).f1 for level in np.unique(case.scores[case.y]))
    assert case.count(threshold).f1 == pytest.approx(best)
    assert said(text, best, threshold)


def test_the_range_of_the_segments_covers_those_that_are_not_drawn(case):
    recalls = {
        s: case.count(case.threshold, case.segments == s).recall
        for s in set(case.segments)
        if case.weight[case.segments == s].any()
    }
    defined = {name: value for name, value in recalls.items() if not np.isnan(value)}
    spec = draw(case.ev.by(case.segments, case.threshold), case.words)
    text = " ".join(spec["title"]["text"])
    assert said(text, *sorted({min(defined.values()), max(defined.values())}))
    drawn = {row["text"] for row in spec["layer"][-2]["data"]["values"]}
    hidden = [value for name, value in defined.items() if name not in drawn]
    assert min(hidden, default=1) >= max(defined[name] for name in drawn & set(defined))


def test_the_reviewers_charts_are_titled_by_what_the_rows_count(case):
    seen, deciles = case.count(case.threshold), case.ev.deciles()
    assert said(
        title(case.ev.summary(case.threshold), case), case.threshold, seen.recall, 1 - seen.fpr
    )
    top = case.count(deciles.min_score[0])
    values = top.share, top.precision, top.precision / top.prevalence
    assert said(title(deciles, case), *(values if top.share < 1 else ()))
    if case.scores.min() < 0 or case.scores.max() > 1:
        return
    ends = [int(end[:-1]) for end in NUMBER.findall(title(case.ev, case, "decision"))]
    useful = []
    for percent in range(1, 100):
        at, odds = case.count(percent / 100), percent / (100 - percent)
        benefit = at.recall * at.prevalence - at.fpr * (1 - at.prevalence) * odds
        useful += [percent] * bool(
            benefit > max(at.prevalence - (1 - at.prevalence) * odds, 0) + 1e-12
        )
    assert set(range(ends[0], ends[-1] + 1)) <= set(useful) if ends else not useful


def test_the_reliability_title_is_true_of_the_rows_of_one_step(case):
    if case.scores.min() < 0 or case.scores.max() > 1:
        assert "undefined" in title(case.ev, case, "reliability")
        return
    calibration = case.ev.calibration()
    text, steps = title(case.ev, case, "reliability", case.threshold), calibration.curve
    if (at := steps.high.searchsorted(case.threshold)) < len(steps.high):
        weight = case.weight if calibration.ranking.weight_name else 1
        inside = weight * ((steps.low[at] <= case.scores) & (case.scores <= steps.high[at]))
        assert said(text, *(np.average(v, weights=inside) for v in (case.scores, case.y)))


@pytest.mark.parametrize(
    ("threshold", "rule"), [(np.inf, "Flag nothing"), (-np.inf, "Flag every row")]
)
def test_an_infinite_threshold_is_said_in_words(threshold, rule):
    ev = seuil.evaluate([0, 1], [0.2, 0.9])
    (model,) = Assessment(
        {"s": ev}, AssessmentOptions(given=[seuil.Choice.given(threshold)])
    ).models
    assert "".join(Decision.of(model, Words()).rule) == rule
