import json
import re

import numpy as np
import polars as pl
import pytest

import seuil
from seuil.inference.interval import Interval
from seuil.presentation.text.sentences import describe
from seuil.presentation.text.words import Words
from tests.phrases import says

RNG = np.random.default_rng(0)
Y = RNG.random(3000) < 0.1
SCORE = 1 / (1 + np.exp(4.5 - 1.3 * RNG.normal(2.2 * Y)))
NOISE = np.where(Y, 0.5 * RNG.random(len(Y)), RNG.random(len(Y)))
EV = seuil.evaluate(Y, SCORE)
EXPECTED = re.compile(r"Expected ([\w -]+): ([\d.]+)% \(95% CI ([\d.]+)% to ([\d.]+)%\)")
CLINICAL = {"sensitivity": "recall", "specificity": "specificity"}
USUAL = {"precision": "precision", "recall": "recall"}


@pytest.mark.parametrize(
    ("goal", "metrics"),
    [
        ("f1", USUAL),
        ("recall=0.8", USUAL),
        ("fpr=0.05", USUAL | {"false-positive rate": "fpr"}),
        ("sensitivity=0.8", CLINICAL),
        ("specificity=0.95", CLINICAL),
        ("ppv=0.6", CLINICAL | {"positive predictive value": "precision"}),
        ("npv=0.98", CLINICAL | {"negative predictive value": "npv"}),
    ],
)
def test_a_choice_gives_its_expected_metrics_in_the_terms_of_the_goal(goal, metrics):
    choice = EV.choose(goal)
    said = {name: list(map(float, ends)) for name, *ends in EXPECTED.findall(choice.message)}
    assert list(said) == list(metrics)
    for name, metric in metrics.items():
        found = choice.interval(metric)
        shares = np.array([found.estimate, found.low, found.high])
        assert said[name] == pytest.approx(100 * shares, abs=0.5)


def test_clinical_terms_change_the_words_and_not_the_goal():
    clinical, usual = EV.choose("specificity=0.95"), EV.choose("fpr=0.05")
    assert (clinical.goal, clinical.threshold) == (usual.goal, usual.threshold)
    assert says(clinical.message, "decision.floor-fpr-clinical", complement=0.95)


@pytest.mark.parametrize(
    "goal", ["sensitivity=0.8", "recall=0.8", "npv=0.98", "f1,fpr=0.1,sensitivity=0.5", "ppv=0.6"]
)
def test_a_saved_choice_keeps_the_terms_of_its_goal(goal, tmp_path):
    choice = EV.choose(goal)
    choice.save(path := tmp_path / "choice.json")
    loaded = seuil.Choice.load(path)
    clinical = [floor.clinical for floor in choice.goal.floors]
    assert [floor.clinical for floor in loaded.goal.floors] == clinical
    assert ["clinical" in floor for floor in json.loads(path.read_text())["floors"]] == clinical
    assert loaded.message == choice.message


def test_chart_axes_follow_the_terms_of_the_goal():
    for goal, key in {"sensitivity=0.8": "axis-tpr-clinical", "recall=0.8": "axis-tpr"}.items():
        assert says(str(EV.choose(goal).plot("roc").to_dict()), f"charts.{key}")


def test_the_rule_each_metric_and_the_guarantee_have_their_own_lines(run_cli, tmp_path):
    choice = EV.choose("recall=0.8")
    rule, precision, recall, guarantee, *_ = lines = choice.message.splitlines()
    assert says(rule, "decision.rule", threshold=choice.threshold)
    assert says(precision, "decision.expected-precision")
    assert says(recall, "decision.expected-recall")
    assert says(guarantee, "decision.guarantee", confidence=0.9)
    pl.DataFrame({"y": Y, "p": SCORE}).write_csv(path := tmp_path / "scores.csv")
    printed = run_cli("evaluate", path, "--label", "y", "--score", "p", "--goal", "recall=0.8").out
    assert len({lines[0], lines[3]} & set(printed.splitlines())) == 2


@pytest.mark.parametrize(
    ("evaluation", "cap", "cause"),
    [
        (EV, {}, None),
        (EV, {"at_most": 50, "per": np.arange(3000) // 100}, "groups"),
        (seuil.evaluate(Y, SCORE, groups=np.arange(3000) // 3), {}, "groups"),
        (seuil.evaluate(Y, SCORE, sample_weight=1 + np.arange(3000) % 3), {}, "weighted"),
        (seuil.evaluate(Y, SCORE, sampling_rate=np.where(SCORE > 0.1, 1, 0.5)), {}, "reweighted"),
        (EV.with_prevalence(0.05), {}, "reweighted"),
    ],
)
def test_an_approximate_guarantee_names_its_own_cause(evaluation, cap, cause, tmp_path):
    choice = evaluation.choose("recall=0.6", **cap)
    choice.save(path := tmp_path / "choice.json")
    for message in (choice.message, seuil.Choice.load(path).message):
        causes = ("groups", "weighted", "reweighted")
        said = [each for each in causes if says(message, f"decision.approximate-{each}")]
        assert said == ([cause] if cause else [])


def test_boolean_segments_are_translated(run_cli, tmp_path):
    pl.DataFrame({"y": Y, "p": SCORE, "web": NOISE > 0.3}).write_csv(path := tmp_path / "s.csv")
    printed = run_cli("evaluate", path, "--label", "y", "--score", "p", "--by", "web", "--lang=fr")
    assert not re.search(r"\b(true|false)\b", printed.out)


@pytest.mark.parametrize(
    "goal", ["precision=0.5", "precision=0.7", "recall=0.8", "fpr=0.05", "f1,recall=0.1"]
)
def test_a_guarantee_is_explained_only_beside_an_interval_that_crosses_it(goal):
    choice = EV.choose(goal)
    (floor,) = choice.goal.floors
    found = choice.interval(floor.metric)
    assert says(choice.message, "decision.wider-interval") == (found.low < floor.bound < found.high)


@pytest.mark.parametrize("bound", [0.3, 0.9, 1])
@pytest.mark.parametrize("score", [SCORE, NOISE])
def test_a_goal_that_cannot_be_proved_is_told_from_one_that_does_not_hold(score, bound):
    y, score = Y[:200], score[:200]
    choice = seuil.evaluate(y, score).choose(seuil.MinPrecision(bound))
    reached = any(y[score >= threshold].mean() >= bound for threshold in score)
    assert says(choice.message, "decision.not-reached") == (not reached)
    assert says(choice.message, "decision.not-proved") == (reached and not choice.met)
    assert "precision=" not in describe(choice, "fr")


def test_an_estimate_has_no_digits_far_below_the_width_of_its_interval():
    found = Interval("mcc", 3.1e-9, -0.2455890237, 0.25, 0.95, "")
    assert Words().interval(found) == "0.000 [-0.246, 0.250]"


@pytest.mark.parametrize("options", [(), ("--goal", "f1"), ("--threshold", "0.1")])
def test_thresholds_are_suggested_only_to_a_user_without_a_goal(options, run_cli, tmp_path):
    pl.DataFrame({"y": Y, "p": SCORE}).write_csv(path := tmp_path / "scores.csv")
    command = "evaluate", path, "--label", "y", "--score", "p", *options
    summary, findings = run_cli(*command).out, json.loads(run_cli(*command, "--json").out)
    (advice,) = (f for f in findings["findings"] if f["code"] == "poor-default-threshold")
    assert (advice["message"] in summary) == (not options)
    assert (Words()("summary.f-choices") in summary) == (not options)


def test_a_page_says_why_a_model_shows_a_dash_and_which_threshold_its_charts_describe():
    page = seuil.report(Y, {"good": SCORE, "bad": NOISE}, goal="precision=0.6").html
    assert Words()("page.dash-unmet", names="bad") in page
    assert Words()("summary.f-choices") not in page
    threshold = EV.choose("precision=0.6").threshold
    assert page.count(f"(at a threshold of {threshold})</strong>") == 4
