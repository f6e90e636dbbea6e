"""How to copy a user's estimator, and what to pass to its `fit`.

The rules read signatures, parameters and tags, so they do not depend on a particular library.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from seuil.core.errors import InputError
from seuil.core.forks import forked
from seuil.core.threads import workers
from seuil.core.types import Array, Ints
from seuil.evaluation.scoring import Scorer

OWN_METADATA = ("sample_weight", "groups", "time")
#: The scorers of scikit-learn that take 1 for the positive class.
_SCORES_OF_ONE = ("f1", "precision", "recall", "average_precision", "jaccard")
#: The only modules whose splitters and samplers a model file may name.
_STORABLE = (
    "sklearn.model_selection",
    "imblearn.over_sampling",
    "imblearn.under_sampling",
    "imblearn.combine",
)


def unfitted_copy(original: Any) -> Any:
    """As `clone`, which refuses an estimator that copies its own parameters, as CatBoost does."""
    try:
        return clone(original, safe=False)
    except RuntimeError:
        if isinstance(original, list | tuple):
            return type(original)(map(unfitted_copy, original))
        settings = original.get_params(deep=False)
        return type(original)(**{name: unfitted_copy(value) for name, value in settings.items()})


def seeded_copy(original: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy, with a seed wherever `random_state` is unset, in its parts too."""
    copy, seed = unfitted_copy(original), int(rng.integers(2**31))
    settings = parameters_of(copy)
    unset = [name for name in settings if name.endswith("random_state") and settings[name] is None]
    return copy.set_params(**dict.fromkeys(unset, seed)) if unset else copy


def parameter_to_json(value: Any) -> Any:
    """A parameter as plain data. It raises `TypeError` for code, and for lists of rows."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [parameter_to_json(item) for item in value]
    if isinstance(value, dict):
        return {"items": parameter_to_json(list(value.items()))}
    kind = type(value)
    if (module := next((m for m in _STORABLE if kind.__module__.startswith(m)), None)) is None:
        raise TypeError(kind)
    own = vars(value) | getattr(value, "cvargs", {})
    settings = {
        name: parameter_to_json(own[name]) for name in signature(kind).parameters if name in own
    }
    return {"module": module, "class": kind.__name__, "settings": settings}


def parameter_from_json(value: Any) -> Any:
    """The inverse. It builds splitters and samplers, and calls nothing else."""
    if isinstance(value, list):
        return [parameter_from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return dict(parameter_from_json(value["items"]))
    kind = value["module"] in _STORABLE and getattr(import_module(value["module"]), value["class"])
    if not (isinstance(kind, type) and (hasattr(kind, "split") or hasattr(kind, "fit_resample"))):
        raise TypeError(f"{value['class']} is no splitter or sampler")
    return kind(**{name: parameter_from_json(item) for name, item in value["settings"].items()})


def parameters_of(estimator: Any) -> dict[str, Any]:
    """The result of `get_params`, or nothing for an object that lacks it."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def nested_estimators(estimator: Any) -> Iterator[Any]:
    """The estimator, and every one inside it."""
    yield estimator
    yield from (part for part in parameters_of(estimator).values() if hasattr(part, "fit"))


def tags_of(estimator: Any) -> Any:
    """Its scikit-learn tags, if it has any."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return None
    try:
        return get_tags(estimator)
    except (AttributeError, TypeError):  # it does not derive from scikit-learn's classes
        return None


def reads_dicts(estimator: Any) -> bool:
    """Whether a part of the estimator, such as `DictVectorizer`, takes each row as a dict."""
    return any(
        (tags := tags_of(part)) and tags.input_tags.dict for part in nested_estimators(estimator)
    )


def scores_class_one(estimator: Any) -> bool:
    """Whether an inner search scores class 1, and no setting names the user's own labels.

    With other labels it would not fail: every score would be NaN, or that of the wrong class.
    """
    scorings = [getattr(part, "scoring", None) for part in nested_estimators(estimator)]
    named = any(
        name.endswith("class_weight") and isinstance(value, dict)
        for name, value in parameters_of(estimator).items()
    )
    return not named and any(
        scoring.pos_label is None if isinstance(scoring, Scorer) else scoring in _SCORES_OF_ONE
        for scoring in scorings
    )


def no_classifier(estimator: Any) -> InputError:
    """The error for a regressor, an anomaly detector or a booster's own object."""
    return InputError(
        f"{type(estimator).__name__} is no classifier. To set a threshold on its scores, call "
        "seuil.evaluate(y, scores).choose(goal), with higher scores for the positives. To train "
        "here, pass a classifier such as LogisticRegression(), or a Pipeline that ends in one."
    )


def check_classifier(estimator: Any) -> None:
    """Refuse an object that is clearly not a classifier."""
    if isinstance(estimator, type | str):
        raise InputError(
            f"The estimator must be a classifier, such as LogisticRegression(), not {estimator!r}."
        )
    kind = getattr(tags_of(estimator), "estimator_type", None)
    if not hasattr(estimator, "fit") or kind not in ("classifier", None):
        raise no_classifier(estimator)


def check_trainable(estimator: Any) -> None:
    """Refuse what cannot be trained on some of the rows."""
    check_classifier(estimator)
    if isinstance(estimator, FrozenEstimator):
        raise InputError("A frozen estimator cannot be trained again. Pass the one inside it.")
    if (tags := tags_of(estimator)) and tags.input_tags.pairwise:
        raise InputError(
            "A precomputed kernel or distance matrix cannot be split by rows. Pass the features "
            'and a callable kernel, or fit the estimator first and use cv="prefit".'
        )


def is_prefit(estimator: Any, cv: Any) -> bool:
    """Whether the estimator is to be used as it is."""
    return (isinstance(cv, str) and cv == "prefit") or isinstance(estimator, FrozenEstimator)


def routing_enabled() -> bool:
    """Whether scikit-learn's metadata routing is on."""
    return bool(sklearn.get_config()["enable_metadata_routing"])


def router(estimator: Any, cv: Any, own: Any = None) -> MetadataRouter:
    """Where `fit` sends metadata. Weights, groups and time are always requested."""
    if own is None:
        own = MetadataRequest(owner="ThresholdClassifier")
        for name in OWN_METADATA:
            own.fit.add_request(param=name, alias=True)
    routes = MetadataRouter(owner="ThresholdClassifier").add_self_request(own)
    fit, split = (MethodMapping().add(caller="fit", callee=name) for name in ("fit", "split"))
    estimator = None if is_prefit(estimator, cv) else estimator
    return routes.add(estimator=estimator, method_mapping=fit).add(
        splitter=cv, method_mapping=split
    )


def is_search(estimator: Any) -> bool:
    """Whether this is a hyperparameter search, such as `GridSearchCV`."""
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def steps_to_last(estimator: Any) -> list[tuple[str, Any]]:
    """Follow pipelines and searches to the last step, giving each one's prefix in `fit`."""
    chain = [("", estimator)]
    while True:
        prefix, last = chain[-1]
        if hasattr(last, "steps"):
            name, step = last.steps[-1]
            chain.append(("" if routing_enabled() else f"{prefix}{name}__", step))
        elif is_search(last):
            chain.append((prefix, last.estimator))
        else:
            return chain


def weight_argument(estimator: Any) -> str:
    """The name under which `fit` takes weights: a pipeline hands them to its last step."""
    prefix, final = steps_to_last(estimator)[-1]
    voters = [voter for _, voter in getattr(final, "estimators", ()) if voter != "drop"]
    if not all(has_fit_parameter(part, "sample_weight") for part in voters or [final]):
        raise InputError(
            f"{type(final).__name__} takes no sample_weight, so it can use neither your "
            'weights nor class weights. Use another estimator, or balance="over" or "under".'
        )
    return f"{prefix}sample_weight"


def _splits_by_group(cv: Any) -> bool:
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def keep_copies_together(copy: Any, y: Array, source_rows: Ints) -> None:
    """Make an inner cross-validation split the real rows, each with its over-sampled copies.

    A search would otherwise validate on copies of its training rows, and so favour overfitting.
    `source_rows` is the real row behind each training row. Copies already share their group.
    """
    for _, part in steps_to_last(copy):
        if "cv" not in parameters_of(part):
            continue
        if isinstance(part.cv, int | None) or (
            hasattr(part.cv, "get_n_splits") and not _splits_by_group(part.cv)
        ):
            _, first, codes = np.unique(source_rows, return_index=True, return_inverse=True)
            splits = check_cv(part.cv, y[first], classifier=True).split(first, y[first])
            part.cv = [tuple(np.flatnonzero(np.isin(codes, side)) for side in s) for s in splits]
        return  # whatever lies inside it is given only some of these rows


def group_arguments(estimator: Any) -> list[str]:
    """The names under which `fit` takes groups, for its own use or for that of a splitter."""

    def takes_groups(part: Any) -> bool:
        return _splits_by_group(getattr(part, "cv", None)) or has_fit_parameter(part, "groups")

    if takes_groups(estimator):
        return ["groups"]
    steps = getattr(estimator, "steps", ())
    return [f"{name}__{own}" for name, step in steps for own in group_arguments(step)]


def request(copy: Any, names: Any) -> None:
    """Under metadata routing, have a copy's last step accept the arguments that seuil adds."""
    final = steps_to_last(copy)[-1][1]
    if routing_enabled() and final is not copy and hasattr(final, "set_fit_request"):
        final.set_fit_request(**dict.fromkeys(names, True))


def native_threads(estimator: Any, n_jobs: int | None) -> AbstractContextManager[Any]:
    """Limit BLAS and OpenMP to the `n_jobs` in force; in a forked process, OpenMP to one thread."""
    if not forked():
        return nullcontext() if n_jobs is None else _thread_pools().limit(limits=workers())
    for part in nested_estimators(getattr(estimator, "best_estimator_", estimator)):
        # Outside scikit-learn, `n_jobs` counts OpenMP's threads and overrides any limit.
        if getattr(part, "n_jobs", 1) != 1 and not type(part).__module__.startswith("sklearn."):
            part.set_params(n_jobs=1)
    return _thread_pools().limit(limits=1, user_api="openmp")  # type: ignore[no-any-return]


def _thread_pools() -> Any:
    return _loaded_pools(len(sys.modules))


@cache
def _loaded_pools(modules: int) -> Any:
    """Finding the pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
