import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import seuil
from benchmarks.diagnosis import outcomes, sound_findings
from seuil.diagnosis.findings import CODES
from seuil.presentation.text.sentences import describe
from seuil.workflows.assessment import Assessment, AssessmentOptions
from tests.phrases import says

RNG = np.random.default_rng(0)
NOISE, LUCK, TIME = RNG.normal(size=20_000), RNG.random(20_000), np.arange(20_000) // 2000
SCORE = expit(2.5 * NOISE - 3.9)
Y = LUCK < SCORE
RARE, WEAK = expit(1.7 * NOISE - 6), expit(0.3 * NOISE - 1)
SIZE = RNG.uniform(10, 200, 20_000)


def findings(y, score, question=None, **options):
    evaluation = seuil.evaluate(y, score, **options)
    return Assessment({"model": evaluation}, question or AssessmentOptions()).findings


def codes(*args, **options):
    return [finding.code for finding in findings(*args, **options)]


FAULTS = {
    "one-class": (np.zeros(50), SCORE[:50]),
    "constant-scores": (Y, np.full(20_000, 0.3)),
    "predicted-class-confidence": (Y, np.maximum(SCORE, 1 - SCORE)),
    "inverted-scores": (Y, 1 - SCORE),
    "too-good": (Y, Y + SCORE),
    "floor-broken": (
        Y,
        np.where(TIME > 7, SCORE / 3, SCORE),
        AssessmentOptions(seuil.MinRecall(0.8), time=TIME),
    ),
    "weak-segment": (
        Y,
        np.where(SIZE < 25, SCORE / 9, SCORE),
        AssessmentOptions(features={"size": SIZE}),
    ),
    "hard-predictions": (Y, SCORE > 0.3),
    "no-signal": (Y, SIZE),
    "drift": (Y & ((TIME < 5) | (SIZE < 100)), SCORE, AssessmentOptions(time=TIME)),
    "few-positives": (Y[:400], SCORE[:400]),
    "few-negatives": (~Y[:400], 1 - SCORE[:400]),
    "poor-default-threshold": (Y, SCORE / 2),
    "miscalibration": (Y, expit(logit(SCORE) + 1)),
    "crowded-threshold": (LUCK < WEAK, WEAK),
    "flattering-roc-auc": (LUCK < RARE, RARE),
    "misleading-accuracy": (LUCK < RARE, RARE),
}


@pytest.mark.parametrize("code", FAULTS)
def test_each_fault_is_found_and_said_in_both_languages(code):
    found = next(finding for finding in findings(*FAULTS[code]) if finding.code == code)
    assert found.message == describe(found, "en") != describe(found, "fr")
    assert json.dumps(found.values, allow_nan=False)


def test_every_code_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "findings.md").read_text("utf-8")
    assert [code for code in CODES if f"`{code}`" not in page] == []


@pytest.mark.parametrize(("rows", "runs", "most"), [(2000, 40, 4), (300_000, 2, 0)])
def test_a_sound_model_gets_few_or_none(rows, runs, most):
    assert sum(bool(sound_findings(rows, seed)) for seed in range(runs)) <= most


def test_a_real_but_slight_miscalibration_is_not_reported():
    assert codes(Y, expit(logit(SCORE) + 0.1), counts=np.full(20_000, 1000)) == []


def test_a_miscalibration_that_cancels_out_is_located():
    score = expit(2 * logit(SCORE) + 0.7)
    (found,) = findings(Y, score)
    inside = (score >= found.values["low"]) & (score < found.values["high"])
    assert found.values["rows"] == inside.sum()
    assert found.values["expected"] == pytest.approx(score[inside].mean())
    assert found.values["observed"] == pytest.approx(Y[inside].mean())


def test_copies_of_a_row_do_not_make_a_miscalibration():
    groups, alone, together = np.arange(4000) // 20, 0, 0
    for start in range(0, 4000, 200):
        y, score = Y[start + groups], SCORE[start + groups]
        alone += "miscalibration" in codes(y, score)
        together += "miscalibration" in codes(y, score, groups=groups)
    assert alone >= 10
    assert together <= 1


def test_weights_and_groups_can_make_positives_few():
    weights = np.where(np.arange(20_000) < 200, 1000, 1)
    assert says(
        findings(Y, SCORE, sample_weight=weights)[0].message, "findings.few-positives-weighted"
    )
    assert "only 10 groups" in findings(Y, SCORE, groups=TIME)[0].message


def test_a_sound_model_gets_one_slice_of_hard_rows_at_most():
    x = np.random.default_rng(1).normal(size=(20_000, 4))
    score = expit(x.sum(axis=1) * 1.3 - 3.9)
    assert codes(score > LUCK, score, AssessmentOptions(features=x)) == ["weak-segment"]


def test_a_finding_about_the_rows_is_said_once():
    models = {"right": SCORE[:400], "wrong": -SCORE[:400]}
    assessment = Assessment(
        {n: seuil.evaluate(Y[:400], s) for n, s in models.items()}, AssessmentOptions()
    )
    assert [(finding.code, finding.model) for finding in assessment.findings] == [
        ("inverted-scores", "wrong"),
        ("few-positives", None),
    ]


def test_the_ranking_alone_gives_the_same_findings(in_engine):
    whole = seuil.evaluate(LUCK < RARE, RARE * 0.5)
    first, second = (
        Assessment({"m": e}, AssessmentOptions()).models[0]
        for e in (whole, in_engine(LUCK < RARE, RARE * 0.5))
    )
    assert [f.message for f in first.findings] == [f.message for f in second.findings] != []
    # An engine's narrow bins stand for their scores, so a mean of scores is only nearly equal.
    for one, other in zip(first.findings, second.findings, strict=True):
        assert other.values == pytest.approx(one.values, rel=1e-3)


@pytest.mark.parametrize(
    "score",
    [
        [1, 2, 3, 4],
        [-np.inf, 0, 1, np.inf],
        [np.inf] * 4,
        [0, 0, 0, 1],
        np.float32([0, 0.3, 0.7, 1]),
    ],
)
@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]])
def test_odd_inputs_still_get_their_findings(y, score):
    question = AssessmentOptions(time=np.arange(200) // 50, features={"x": np.arange(200) % 4})
    found = findings(np.tile(y, 50), np.tile(score, 50), question)
    assert all(finding.message for finding in found)
    assert (len(set(y)) == 1) == ("one-class" in [finding.code for finding in found])


def test_findings_speak_whatever_was_imported_and_load_nothing_heavy():
    program = """
import sys, seuil
from seuil.workflows.assessment import Assessment, AssessmentOptions
models = {"": seuil.evaluate([0, 1] * 9, range(18))}
print(Assessment(models, AssessmentOptions()).findings[-1].message)
assert not {"polars", "scipy.stats", "scipy.optimize"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout.startswith(b"With only 9 positives")


def test_the_command_ends_with_the_findings_of_periods(run_cli, tmp_path):
    y, score = outcomes(np.random.default_rng(0), np.where(TIME > 7, 0.4, 0.9))
    day = [f"15/{month + 1:02}/2023" for month in TIME]
    pl.DataFrame({"y": y, "s": score, "day": day}).write_csv(path := tmp_path / "scores.csv")
    command = ("evaluate", path, "--label", "y", "--score", "s", "--time", "day")
    document = json.loads(run_cli(*command, "--goal", "recall=0.8", "--json").out)
    assert document["findings"][0]["values"]["periods"] == ["2023-09", "2023-10"]


def test_amounts_do_not_make_calibrated_scores_miscalibrated():
    amount = SIZE * np.where(Y, 6, 1)
    assert "miscalibration" not in codes(Y, SCORE, sample_weight=amount)
    assert "miscalibration" in codes(Y, SCORE / 3, sample_weight=amount)


def test_weights_that_undo_a_sampling_clear_the_scores():
    kept = Y | (SIZE < 29)
    assert "miscalibration" in codes(Y[kept], SCORE[kept])
    assert "miscalibration" not in codes(
        Y[kept], SCORE[kept], sample_weight=np.where(Y, 1, 10)[kept]
    )


@pytest.mark.parametrize(("rows", "leaf"), [(150, 1), (1500, 1), (1500, 3)])
def test_a_forest_scored_on_its_training_rows_is_caught(rows, leaf):
    from sklearn.ensemble import RandomForestClassifier

    X = np.column_stack(
        [NOISE + np.random.default_rng(1).normal(size=20_000), SIZE, TIME, SIZE % 1]
    )
    forest = RandomForestClassifier(25, min_samples_leaf=leaf, random_state=0).fit(
        X[:rows], Y[:rows]
    )
    seen, new = (
        seuil.evaluate(Y[part], forest.predict_proba(X[part]))
        for part in (slice(rows), slice(-1500, None))
    )
    assert seen.findings[0].code == "too-good"
    assert says(seen.choose().message, "findings.too-good")
    assert "too-good" not in [finding.code for finding in new.findings]


def test_a_threshold_close_to_one_keeps_its_digits():
    evaluation = seuil.evaluate(Y, expit(logit(SCORE) + 15))
    (found,) = (f for f in evaluation.findings if f.code == "poor-default-threshold")
    assert 0.99999 < evaluation.choose().threshold < 1
    assert says(found.message, "findings.better-threshold", threshold=evaluation.choose().threshold)
