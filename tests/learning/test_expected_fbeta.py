import numpy as np
import pytest

import seuil
from seuil.learning.expected_fbeta import expected_fbeta_choice


@pytest.mark.parametrize("beta", [0.5, 1, 2])
def test_smoothing_halves_what_a_threshold_loses_to_luck(simulate, beta):
    chance = np.sort(simulate(50_000, seed=999)[2])[::-1]
    true = (1 + beta**2) * chance.cumsum() / (beta**2 * chance.sum() + np.arange(1, 50_001))
    goal, regrets = seuil.FBeta(beta), []
    for seed in range(40):
        _, y, scores = simulate(400, seed)
        evaluation = seuil.evaluate(y, scores)
        choices = expected_fbeta_choice(evaluation, goal, 0), evaluation.choose(goal)
        regrets.append([true.max() - true[(chance >= c.threshold).sum() - 1] for c in choices])
    smoothed, counted = np.mean(regrets, axis=0)
    assert smoothed < counted / 2


def test_the_default_model_takes_the_smoothed_threshold_and_counted_figures(simulate):
    goal, moved = seuil.FBeta(), []
    for seed in range(4):
        model = seuil.ThresholdClassifier(cv=2).fit(*simulate(300, seed, strength=0.5, base=-2)[:2])
        held_out = model.held_out_
        assert model.threshold_ == expected_fbeta_choice(held_out, goal, 0).threshold
        assert model.choice_.value == pytest.approx(held_out.at(model.threshold_).f1)
        moved.append(model.threshold_ != held_out.choose(goal).threshold)
    assert any(moved)


def test_smoothing_keeps_to_a_floor(simulate):
    evaluation = seuil.evaluate(*simulate(4000)[1:])
    floored = seuil.FBeta(floor=seuil.MinPrecision(0.7))
    free, kept = (expected_fbeta_choice(evaluation, goal, 0) for goal in (seuil.FBeta(), floored))
    assert free.point.precision < 0.7 < kept.point.precision
