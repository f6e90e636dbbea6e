"""A threshold already in service, and what a choice file refuses. The rows are simulated."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import seuil
from tests import oracle

Y, S = oracle.simulated(3000)
FIXTURES = Path(__file__).parent / "fixtures"


def test_a_given_threshold_is_kept_and_measured():
    choice, flags = seuil.evaluate(Y, S).choose(threshold=0.4321), S >= 0.4321
    assert (choice.threshold, choice.chosen, choice.met, choice.proved) == (
        0.4321,
        False,
        True,
        None,
    )
    exact = stats.binomtest(int(Y[flags].sum()), int(flags.sum())).proportion_ci()
    found = choice.interval("precision")
    assert (found.estimate, found.low, found.high) == pytest.approx((Y[flags].mean(), *exact))


@pytest.mark.parametrize(
    ("margin", "verdict"), [(-0.1, "kept"), (0, "not shown broken"), (0.1, "broken")]
)
def test_the_file_says_whether_the_floor_was_proved(margin, verdict, run_cli, tmp_path):
    pl.DataFrame({"y": Y, "p": S}).write_csv(rows := tmp_path / "t.csv")
    goal, path = f"recall={(S[Y] >= 0.4).mean() + margin:.2f}", tmp_path / "c.json"
    options = "--label", "y", "--score", "p", "--threshold", 0.4, "--goal", goal, "--save", path
    assert run_cli("evaluate", rows, *options).status == (0 if verdict == "kept" else 3)
    document, choice = json.loads(path.read_text()), seuil.Choice.load(path)
    assert (document["proved"], document["floors"][0]["verdict"]) == (verdict == "kept", verdict)
    assert choice == seuil.evaluate(Y, S).choose(goal, threshold=0.4)
    assert choice.flag(S).tolist() == (S >= 0.4).tolist()
    assert ("With 90% confidence" in choice.message) == (verdict == "kept")


@pytest.mark.parametrize("threshold", [-np.inf, 2.5, 1000, np.inf])
def test_any_threshold_suits_whole_scores(threshold, tmp_path):
    scores = np.array([1, 2, 3, 4], dtype=np.int8)
    choice = seuil.evaluate([0, 1, 0, 1], scores).choose("cost=1:5", threshold=threshold)
    assert choice.point.flagged == (scores >= threshold).sum()
    choice.save(tmp_path / "c.json")
    assert seuil.Choice.load(tmp_path / "c.json") == choice


def test_a_choice_without_figures_is_saved_too(tmp_path):
    seuil.Choice.given(0.11, "precision=0.7").save(tmp_path / "c.json")
    choice = seuil.Choice.load(tmp_path / "c.json")
    assert (choice.threshold, choice.proved, choice.expected) == (0.11, False, None)


@pytest.mark.parametrize("fixture", ["version-1.json", "version-2.json"])
def test_an_edited_threshold_is_refused(fixture, tmp_path):
    document = json.loads((FIXTURES / fixture).read_text())
    edges = [edge for edge in document["scores"]["edges"] if edge != document["threshold"]]
    for threshold in ["-inf", "inf", 0.123456, *edges]:
        (tmp_path / "c.json").write_text(json.dumps(document | {"threshold": threshold}))
        with pytest.raises(seuil.InputError, match="threshold was changed"):
            seuil.Choice.load(tmp_path / "c.json")


@pytest.mark.parametrize("fixture", ["version-1.json", "version-2.json"])
@pytest.mark.parametrize("value", [[], {}, "", None, 0])
def test_a_value_of_the_wrong_shape_gives_no_traceback(fixture, value, tmp_path):
    document = json.loads((FIXTURES / fixture).read_text())
    for key in document:
        (tmp_path / "c.json").write_text(json.dumps(document | {key: value}))
        try:
            choice = seuil.Choice.load(tmp_path / "c.json")
        except seuil.InputError:
            continue
        assert choice.to_dict()["threshold"] == document["threshold"]


def test_a_version_2_file_opens_whole():
    document = json.loads((FIXTURES / "version-2.json").read_text())
    written = seuil.Choice.load(FIXTURES / "version-2.json").to_dict()
    derived = {"format", "version", "checksum", "message", "intervals", "expected_intervals"}
    assert all(written[key] == document[key] for key in document.keys() - derived)
    assert written["intervals"]["recall"] == pytest.approx(document["intervals"]["recall"])


@pytest.mark.parametrize("missed", [False, True])
def test_a_choice_file_holds_no_amount_of_one_row(missed, tmp_path):
    y, amounts = np.arange(200) >= 100, np.random.default_rng(0).lognormal(4, 1, 200).round(2)
    scores = np.arange(200.0)
    amounts[100], scores[100] = 48_213.57, -1 if missed else 100
    seuil.evaluate(y, scores, sample_weight=amounts).choose(threshold=100).save(tmp_path / "c.json")
    text = (tmp_path / "c.json").read_text()
    assert "48213" not in text
    assert f"{48_213.57**2:.0f}"[:6] not in text


def test_a_weighted_version_1_file_keeps_its_confidence_intervals():
    stored = json.loads((FIXTURES / "version-1-weighted.json").read_text())["intervals"]
    written = seuil.Choice.load(FIXTURES / "version-1-weighted.json").to_dict()["intervals"]
    assert all(written[metric] == pytest.approx(bounds) for metric, bounds in stored.items())


def test_the_guarantee_of_a_given_threshold_is_approximate_on_groups():
    y, scores = np.arange(400) % 2, np.arange(400) % 2 + 0.0
    exact = seuil.evaluate(y, scores).choose("precision=0.7", threshold=0.5)
    grouped = seuil.evaluate(y, scores, groups=np.arange(400) // 4)
    assert "With 90% confidence" in exact.message
    assert "With about 90% confidence" in grouped.choose("precision=0.7", threshold=0.5).message
