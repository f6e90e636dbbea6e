"""Slices and findings when the labelled rows were drawn by their score."""

import numpy as np
import pytest
from scipy import special, stats

import seuil
from benchmarks import dependence
from seuil.core.rows import check_rows
from seuil.inference.contingency import Trials
from tests.phrases import says

ARGUMENTS = ("sampling_rate", "sample_weight")


def audit(tp, fp, fn, tn, argument="sampling_rate", rate=0.01):
    """All the alerts score 0.9; the audited rows score 0.1."""
    y = np.repeat([1, 0, 1, 0], [tp, fp, fn, tn])
    s = np.repeat([0.9, 0.1], [tp + fp, fn + tn])
    rates = np.where(s > 0.5, 1, rate)
    return y, s, {argument: rates if argument == "sampling_rate" else 1 / rates}


@pytest.mark.parametrize("argument", ARGUMENTS)
def test_an_audit_with_no_positive_does_not_show_that_none_is_missed(argument):
    y, s, weights = audit(300, 100, 0, 500, argument)
    rate = seuil.explain_errors(y, s, {"even": np.arange(900) % 2 == 0}, 0.5, **weights).miss_rate
    # Three positives among the 500 would be no surprise, and they stand for 300.
    assert rate.estimate == 0
    assert 0.5 < rate.high < 0.6


@pytest.mark.parametrize("argument", ARGUMENTS)
def test_two_audited_positives_make_no_slice(argument):
    y, s, weights = audit(300, 100, 2, 500, argument)
    web = (np.arange(902) % 4 == 0) | ((y == 1) & (s < 0.5))
    assert not seuil.explain_errors(y, s, {"web": web}, 0.5, **weights).findings


def test_the_test_of_an_audit_is_fishers_on_the_labelled_rows():
    y, s, weights = audit(300, 200, 2, 500)
    trials, _ = Trials.of_cells(check_rows(y, s, **weights), 0.5, "fp", "tn")
    inside = np.concatenate([np.arange(200) < 80, np.arange(500) < 100])
    exact = stats.fisher_exact([[80, 120], [100, 400]], alternative="greater").pvalue
    found = trials.rescaled_by_outcome().neg_log_p(inside, 5)
    assert found == pytest.approx(-np.log(exact), abs=0.05)


def test_a_slice_gives_the_rates_of_the_population_and_the_counts_of_labelled_rows():
    y, s, weights = audit(300, 200, 2, 500)
    web = np.concatenate([np.arange(300) < 60, np.arange(200) < 100, [0, 1], np.arange(500) < 99])
    (found,) = seuil.explain_errors(y, s, {"web": web == 1}, 0.5, **weights).findings
    assert found.rate.estimate == pytest.approx(100 / 10_000)
    assert says(
        found.message, "sampled.slice-fp", rate__estimate=0.01, rate__rows=199, rate__hits=100
    )


@pytest.mark.parametrize("argument", ARGUMENTS)
def test_many_alerts_do_not_hide_that_recall_is_unknown(argument):
    y, s, weights = audit(300, 100, 0, 500, argument)
    findings = {f.code: f for f in seuil.evaluate(y, s, **weights).findings}
    assert findings["few-positives"].values["effective"] == round(400**2 / (300 + 100**2))
    assert says(findings["few-positives"].message, "sampled.few-positives", rows=300)


def test_findings_on_a_sample_are_true_of_the_population():
    rng = np.random.default_rng(0)
    logit = rng.normal(-4, 2, 200_000)
    y, s = rng.random(len(logit)) < special.expit(logit), special.expit(logit - 3)
    rates = np.where(s > 0.05, 1, 0.05)
    kept = rng.random(len(y)) < rates
    ev = seuil.evaluate(y[kept], s[kept], sampling_rate=rates[kept])
    findings = {finding.code: finding for finding in ev.findings}
    default, wrong = findings["poor-default-threshold"], findings["miscalibration"]
    assert default.values["recall"] == pytest.approx(np.mean(s[y] >= 0.5), rel=0.15)
    inside = (s >= wrong.values["low"]) & (s < wrong.values["high"])
    assert wrong.values["observed"] == pytest.approx(y[inside].mean(), rel=0.15)
    assert wrong.values["rows"] == np.count_nonzero(inside & kept)
    assert says(default.message, "sampled.poor-default-threshold")
    assert any(
        says(wrong.message, f"sampled.miscalibration{top}") for top in ("", "-top", "-overall")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "argument"), [("audit of 1%", "sample_weight"), ("5 strata", "sampling_rate")]
)
def test_false_slices_are_rare_and_rates_are_covered(design, argument):
    found = dependence.on_sample(design, 60, argument)
    assert found["slice"] <= 0.05
    assert min(found["miss_rate"], found["false_alarm_rate"]) >= 0.93
    assert dependence.on_sample(design, 10, argument, planted=True)["slice"] >= 0.7
