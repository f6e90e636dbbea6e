"""Every number in a finding or a title, read back from its text and counted on odd inputs."""

import math
import re
from decimal import Decimal

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import seuil
from seuil.presentation.charts import draw
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, AssessmentOptions

NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?:e-?\d+)?%?")


def reads(text, *expected):
    """Check that a text's numbers are these, each to its last printed digit."""
    found = NUMBER.findall(re.sub("“.*?”", "", text))
    assert len(found) == len(expected), text
    for printed, value in zip(found, expected, strict=True):
        digits = printed.rstrip("%,").replace(",", "")
        unit = 10.0 ** Decimal(digits).as_tuple().exponent
        scale = 100 if printed.endswith("%") else 1
        assert abs(float(digits) - scale * value) <= 0.501 * unit, (text, value)


class Case:
    """Simulated rows: weighted or not, tied or not, with few positives or many levels."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        rows = rng.choice([500, 6000])
        self.features = {
            "size": rng.lognormal(3, 1, rows).round(rng.integers(0, 2)),
            "shop": np.char.add("s", rng.zipf(1.3, rows).clip(max=rng.choice([4, 60])).astype(str)),
        }
        chance = expit(rng.choice([0.4, 1.6, 2.5]) * rng.normal(size=rows) - rng.choice([1.5, 4.5]))
        self.y = rng.random(rows) < chance
        bias = rng.choice([-2, 0, 1.5]) + rng.choice([-3, 2]) * (self.features["size"] < 12)
        self.score = expit(logit(chance) + bias).round(rng.choice([2, 12]))
        self.weighted = seed % 2
        self.weight = rng.lognormal(0, 1, rows) * (1 + self.y) if self.weighted else np.ones(rows)
        self.threshold = float(np.quantile(self.score, rng.choice([0.6, 0.9, 0.98])).round(3))
        self.flagged = self.score >= self.threshold
        weight = self.weight if self.weighted else None
        options = AssessmentOptions(
            given=[seuil.Choice.given(self.threshold)], features=self.features
        )
        evaluation = seuil.evaluate(self.y, self.score, sample_weight=weight)
        (self.model,) = Assessment({"m": evaluation}, options).models

    def share(self, marked, among=True):
        return (self.weight * (marked & among)).sum() / (self.weight * among).sum()

    def meets(self, condition, named=()):
        column = self.features[condition.feature]
        if condition.others:
            return ~np.isin(column, named)
        if condition.values:
            return np.isin(column, condition.values)
        low = -math.inf if condition.low is None else condition.low
        return (column >= low) & (condition.high is None or column < condition.high)

    def slice(self, weak):
        inside = np.all([self.meets(condition) for condition in weak.conditions], axis=0)
        among, wrong = self.y == (weak.error == "fn"), self.flagged != self.y
        rate, rest = (self.share(wrong, among & part) for part in (inside, ~inside))
        hits, rows = (wrong & among & inside).sum(), (among & inside).sum()
        text = weak.message
        for condition in weak.conditions:
            text = text.replace(str(condition), "")
        assert ("sample_weight" in text) == self.weighted
        if "times" in text:
            assert rate / rest >= 1.5
            reads(text, rate / rest, rate, rest, rows)
        elif rest:
            reads(text, rate, hits, rows, rest)
        else:
            reads(text, rate, *[hits] * self.weighted, rows)

    def profile(self, profile):
        named = [
            v
            for level in profile.levels
            for v in level.condition.values
            if not level.condition.others
        ]
        levels = [self.meets(level.condition, named) for level in profile.levels]
        wrong, numbers, counts = self.flagged != self.y, [], []
        for among in (self.y, ~self.y):
            drawn = [level & among for level in levels if (level & among).sum() >= 5]
            counts += [f"{(wrong & each).sum():,} / {each.sum():,}" for each in drawn]
            if rates := sorted(self.share(wrong, each) for each in drawn):
                ends = rates[0], rates[-1]
                numbers += ends[: len(set(map(Words().percent, ends)))]
                numbers += [self.share(wrong, among)] * int(np.sum(drawn) < among.sum())
        chart = draw(profile, Words())
        reads(" ".join(chart["title"]["text"]), *numbers)
        assert re.findall(r"[\d,]+ / [\d,]+", str(chart["hconcat"])) == counts

    def finding(self, found):
        y, score, values, options = self.y, self.score, found.values, {"sample_weight": self.weight}
        auc = roc_auc_score(y, score, **options)
        match found.code:
            case "miscalibration" if values["share"] == 1:
                return score.mean(), y.mean()
            case "miscalibration":
                top = values["high"] == 1
                inside = (score >= values["low"]) & (top | (score < values["high"]))
                ends = [values["low"], values["high"]][: 2 - top]
                return inside.sum(), *ends, score[inside].mean(), y[inside].mean()
            case "poor-default-threshold":
                half = score >= 0.5
                recall = [self.share(half, y)] * self.weighted
                return 0.5, f1_score(y, half, **options), (half & y).sum(), y.sum(), *recall
            case "crowded-threshold":
                near = (score >= values["low"]) & (score <= values["high"])
                return near.mean(), values["low"], values["high"], self.flagged.mean()
            case "flattering-roc-auc":
                return auc, average_precision_score(y, score, **options)
            case "misleading-accuracy":
                rows = [(self.flagged == y).sum(), len(y)] * self.weighted
                return self.share(self.flagged == y), *rows, self.share(~y)
            case "predicted-class-confidence":
                assert score.min() >= 0.5
                return (0.5,)
            case "inverted-scores":
                return auc, 1 - auc
            case "no-signal":
                return auc, 0.95, values["low"], values["high"], 0.5
            case "few-positives":
                effective = self.weight[y].sum() ** 2 / (self.weight[y] ** 2).sum()
                worth = [effective] * bool(effective < 0.9 * y.sum())
                return y.sum(), *worth, 98 / math.sqrt(effective + 3.84)
        raise AssertionError(f"{found.code} has no count to check it against")


@pytest.mark.parametrize("seed", range(40))
def test_each_number_is_what_the_rows_give(seed):
    case = Case(seed)
    for weak in case.model.errors.findings:
        case.slice(weak)
    for profile in case.model.errors.profiles:
        case.profile(profile)
    for found in case.model.findings:
        if found.code != "weak-segment":
            reads(found.message, *case.finding(found))
    low, high = (distribution := case.model.distribution).near
    near = (case.score >= low) & (case.score <= high)
    reads(
        distribution.message, case.share(near), *[near.sum()] * case.weighted, *sorted({low, high})
    )
