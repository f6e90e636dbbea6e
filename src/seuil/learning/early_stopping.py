"""Early stopping for a user's estimator, on rows that are held out before any balancing.

XGBoost, LightGBM and CatBoost need to be given validation rows. scikit-learn's estimators split
them off their training rows, which after over-sampling hold copies of each other: the validation
loss then keeps falling while the model overfits.
"""

import re
import sys
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, log_loss
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from seuil.core.errors import InputError
from seuil.core.types import Array, Floats
from seuil.learning.estimators import (
    is_search,
    nested_estimators,
    parameters_of,
    request,
    routing_enabled,
    steps_to_last,
    unfitted_copy,
)

_EARLY_STOPPING = re.compile("early_?stop|n_iter_no_change|^od_(type|wait)|use_best_model", re.I)
_VALIDATION_WEIGHTS = ("eval_sample_weight", "sample_weight_eval_set")
_CATBOOST_FEATURES = ("cat", "text", "embedding")
#: The share of a training fold that becomes a booster's `eval_set`.
_EVAL_SET_SHARE = 0.15
#: scikit-learn's early_stopping="auto" is on above this number of rows.
_AUTO_ROWS = 10_000


class ValidationRows(NamedTuple):
    """The rows on which training is stopped."""

    X: Any
    y: Array
    weights: Floats | None


def validation_share(
    copy: Any, params: Mapping[str, Any], n_rows: int, *, over_sampled: bool
) -> float | None:
    """The share of the training rows to hold out for early stopping; None if none are needed.

    This also settles early_stopping="auto" in `copy`, by the number of rows before over-sampling.
    """
    if _last_step_is_reachable(copy) and _needs_eval_set(steps_to_last(copy)[-1][1], params):
        return _EVAL_SET_SHARE
    if not over_sampled or any(name.endswith("X_val") for name in params):
        return None
    for part in _self_stopping(copy):
        if parameters_of(part).get("early_stopping") == "auto":
            part.set_params(early_stopping=n_rows > _AUTO_ROWS)
    if not (parts := _self_stopping(copy)):
        return None
    fraction = parts[0].validation_fraction
    return float(fraction if fraction < 1 else min(fraction / n_rows, 0.5))


def _self_stopping(estimator: Any) -> list[Any]:
    """The unfitted estimators in the last step that would split off their own validation rows."""
    return [
        part
        for part in nested_estimators(steps_to_last(estimator)[-1][1])
        if (own := parameters_of(part)).get("validation_fraction")
        and own.get("n_iter_no_change")
        and own.get("early_stopping", True)
        and own.get("solver") != "lbfgs"
        and not hasattr(part, "n_features_in_")
    ]


def fit_with_validation(
    copy: Any, X: Any, y: Array, validation: ValidationRows, params: Mapping[str, Any]
) -> Any:
    """Fit `copy`, or a copy of it, stopping on the validation rows, and return it."""
    last = steps_to_last(copy)[-1][1]
    takes_rows = has_fit_parameter(last, "eval_set") or has_fit_parameter(last, "X_val")
    if takes_rows and _last_step_is_reachable(copy):
        copy.fit(X, y, **_validation_arguments(copy, (X, y), validation, params) | dict(params))
        return copy
    return _fit_by_doubling(copy, lambda model: model.fit(X, y, **params), validation)


def _fit_by_doubling(copy: Any, fit: Callable[[Any], Any], validation: ValidationRows) -> Any:
    """Double the number of iterations for as long as the validation loss falls.

    This is for estimators that cannot be given validation rows, as inside a meta-estimator. As in
    scikit-learn, boosting is judged by its log loss, and the others by their accuracy.
    """
    parts, (X, y, weights) = _self_stopping(copy), validation
    is_boosting = hasattr(parts[0], "staged_predict_proba") and hasattr(copy, "predict_proba")
    best, lowest, iterations = None, np.inf, parts[0].n_iter_no_change
    while True:
        model = deepcopy(copy)
        at_limits = [_set_iterations(part, iterations) for part in _self_stopping(model)]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit(model)
        if is_boosting:
            loss = log_loss(y, model.predict_proba(X), sample_weight=weights)
        else:
            loss = 1 - accuracy_score(y, model.predict(X), sample_weight=weights)
        if best is not None and not loss < lowest - (parameters_of(parts[0]).get("tol") or 0):
            return best
        if all(at_limits):
            return model
        best, lowest, iterations = model, loss, 2 * iterations


def _set_iterations(estimator: Any, iterations: int) -> bool:
    """Turn early stopping off, and run so many iterations. True if its own limit is reached."""
    own = parameters_of(estimator)
    limit = "max_iter" if "max_iter" in own else "n_estimators"
    # With unlimited patience, the training loss does not stop it either.
    no_stopping = {"early_stopping": False, "n_iter_no_change": own[limit] + 1}
    estimator.set_params(**no_stopping if "early_stopping" in own else {"n_iter_no_change": None})
    estimator.set_params(**{limit: min(iterations, own[limit])})
    return bool(iterations >= own[limit])


def _booster_settings(booster: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's parameters, and the arguments of `fit` without their pipeline prefix."""
    return parameters_of(booster) | {name.rpartition("__")[2]: v for name, v in params.items()}


def _needs_eval_set(booster: Any, params: Mapping[str, Any]) -> bool:
    """Whether a parameter or a callback asks for early stopping, and no rows are given for it."""
    settings = _booster_settings(booster, params)
    if not has_fit_parameter(booster, "eval_set") or settings.keys() & {"eval_set", "eval_X"}:
        return False
    names = [name for name, value in settings.items() if np.isscalar(value) and value]
    names += [type(callback).__name__ for callback in settings.get("callbacks") or ()]
    return any(map(_EARLY_STOPPING.search, names))


def _last_step_is_reachable(estimator: Any) -> bool:
    """Whether validation rows can be passed to the last step."""
    chain = [part for _, part in steps_to_last(estimator)]
    searched = next((at for at, part in enumerate(chain) if is_search(part)), len(chain))
    # Each candidate of a search over a pipeline would need these rows transformed its own way.
    return not any(hasattr(part, "steps") for part in chain[searched:])


def _validation_arguments(
    copy: Any,
    train: tuple[Any, Array],
    validation: ValidationRows,
    params: Mapping[str, Any],
) -> dict[str, Any]:
    """The arguments of `fit` that hand validation rows to the last step, in the form it sees."""
    (X, y, weights), chain = validation, steps_to_last(copy)
    prefix, booster = chain[-1]
    if pipelines := [at for at, (_, part) in enumerate(chain) if hasattr(part, "steps")]:
        head = unfitted_copy(copy)
        steps = steps_to_last(head)[pipelines[-1]][1].steps
        steps[-1] = (steps[-1][0], "passthrough")
        if routing_enabled():
            names = get_routing_for_object(head).consumes("fit", params)
        else:
            names = [name for name in params if not name.startswith(prefix)]
        X = head.fit(*train, **{name: params[name] for name in names}).transform(X)
    known = signature(booster.fit).parameters
    arguments: dict[str, Any] = {"eval_set": [(X, y)]}
    if "X_val" in known:
        arguments = {"X_val": X, "y_val": y, "sample_weight_val": weights}
    elif "eval_X" in known:
        arguments = {"eval_X": (X,), "eval_y": (y,)}
    if weights is not None:
        arguments |= {name: [weights] for name in _VALIDATION_WEIGHTS if name in known}
        if (catboost := sys.modules.get("catboost")) and isinstance(booster, catboost.CatBoost):
            # CatBoost takes validation weights only inside a Pool.
            given = _booster_settings(booster, params)
            kinds = {f"{k}_features": given.get(f"{k}_features") for k in _CATBOOST_FEATURES}
            arguments["eval_set"] = catboost.Pool(X, y, weight=weights, **kinds)
    if "verbose" in known and known["verbose"].default is True:  # a line for each round
        arguments["verbose"] = False
    request(copy, arguments)
    return {prefix + name: value for name, value in arguments.items()}


def explain_failure(estimator: Any, params: Mapping[str, Any], error: Exception) -> None:
    """Raise an `InputError` if `fit` failed for a known reason, which has a cure."""
    outer = type(estimator).__name__
    cure = "Wrap the booster, or its Pipeline, directly, and put any search outside."
    if isinstance(error, RuntimeError) and "clone" in str(error):
        raise InputError(f"{outer} cannot copy an estimator inside it. {cure}") from error
    if "groups" in params and re.search("'groups'|enable_metadata_routing=True", str(error)):
        raise InputError(
            f"{outer} passes groups to its splitter only by metadata routing. Call "
            "sklearn.set_config(enable_metadata_routing=True) first."
        ) from error
    if isinstance(error, TypeError) and re.search("eval_set.*not routed", str(error)):
        raise InputError(
            f"Under metadata routing, {outer} cannot pass validation rows to a booster that has "
            "no set_fit_request. Turn routing off, or wrap the booster directly."
        ) from error
    last = steps_to_last(estimator)[-1][1]
    if not (_last_step_is_reachable(estimator) and _needs_eval_set(last, params)) and any(
        _needs_eval_set(part, params) for part in nested_estimators(estimator)
    ):
        raise InputError(
            f"Early stopping needs validation rows, which {outer} cannot pass on. {cure}"
        ) from error
