import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

import seuil

draws = np.random.default_rng(0)
Y = draws.random(900) < 0.15
X = draws.normal(size=(900, 3)) + Y[:, np.newaxis] * [1.5, 0.7, 0]
WEIGHTS = draws.lognormal(0, 1.5, 900)


def test_models_that_miss_a_floor_rank_by_what_they_can_prove():
    def scores(goal):
        columns = (X[:, [column]] for column in range(3))
        return [seuil.scorer(goal)(LogisticRegression().fit(x, Y), x, Y) for x in columns]

    good, fair, useless = scores("precision=0.99")
    assert 0 > good > fair > useless > -1
    met, missed, _ = scores("precision=0.6")
    assert met > 0 > missed


def test_weights_are_routed_as_they_are_passed_without_routing():
    def best(model, scoring, **weights):
        search = GridSearchCV(model, {"C": [1]}, scoring=scoring, cv=3, error_score="raise")
        return search.fit(X, Y, **weights).best_score_

    plain = best(LogisticRegression(), seuil.scorer(), sample_weight=WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        asked, declined = (seuil.scorer().set_score_request(sample_weight=w) for w in (True, False))
        assert best(model, asked, sample_weight=WEIGHTS) == plain
        assert best(model, declined, sample_weight=WEIGHTS) != plain
        several = {"a": asked, "b": declined}
        found = cross_validate(
            model, X, Y, scoring=several, cv=3, params={"sample_weight": WEIGHTS}
        )
        assert found["test_a"].mean() == pytest.approx(plain)
        with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
            best(model, seuil.scorer(), sample_weight=WEIGHTS)


def test_the_positive_class_is_the_models_own():
    labels = np.where(Y, "fraud", "genuine")
    model = make_pipeline(seuil.ThresholdClassifier(LogisticRegression(), pos_label="fraud"))
    model.fit(X, labels)
    expected = seuil.evaluate(Y, model.predict_proba(X)[:, 0]).choose().value
    assert seuil.scorer()(model, X, labels) == expected
