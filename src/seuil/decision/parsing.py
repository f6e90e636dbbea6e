"""Goals as text: `f0.5,precision=0.8`."""

import dataclasses
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from seuil.core.areas import AREAS
from seuil.core.confusion import METRICS, SYNONYMS, metric_name
from seuil.core.errors import InputError, check_confidence, check_share
from seuil.core.types import Floats
from seuil.decision.base import Floor, Goal
from seuil.decision.floors import MaxFPR, MinNPV, MinPrecision, MinRecall
from seuil.decision.goals import MCC, FBeta, MinCost, Top, Youden

_NUMBER = r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?%?)"


def _number(text: str) -> float:
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}%?", text):
        raise InputError(
            f'"{text}" reads two ways. Write {text.replace(",", "")} or {text.replace(",", ".")}.'
        )
    digits = text.replace(",", ".")
    return float(Decimal(digits[:-1]).scaleb(-2)) if digits.endswith("%") else float(digits)


def _top(text: str) -> Goal:
    if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}", text):  # rows are whole, so these are thousands
        return Top(int(text[:-4] + text[-3:]))
    try:
        return Top(share=_number(text)) if text.endswith("%") else Top(_number(text))
    except InputError:
        raise InputError(
            f"top={text} is no budget. Write a whole number of rows, as in top=100, or a share of "
            "them, as in top=5%."
        ) from None


def _specificity(text: str) -> Goal:
    check_share(bound := _number(text), "specificity")
    return MaxFPR(float(1 - Decimal(repr(bound))))


#: For each goal: an example, the pattern of its text, and how to build it from the numbers there.
_GOALS: dict[str, tuple[str, Callable[..., Goal]]] = {
    "f1": (f"f{_NUMBER}", lambda beta: FBeta(_number(beta))),
    "precision=0.7": (f"precision={_NUMBER}", lambda bound: MinPrecision(_number(bound))),
    "recall=0.9": (f"recall={_NUMBER}", lambda bound: MinRecall(_number(bound))),
    "fpr=0.01": (f"fpr={_NUMBER}", lambda bound: MaxFPR(_number(bound))),
    "specificity=0.9": (f"specificity={_NUMBER}", _specificity),
    "npv=0.99": (f"npv={_NUMBER}", lambda bound: MinNPV(_number(bound))),
    "cost=1:5": (f"cost={_NUMBER}:{_NUMBER}", lambda fp, fn: MinCost(_number(fp), _number(fn))),
    "top=100": (f"top={_NUMBER}", _top),
    "youden": ("youden", Youden),
    "mcc": ("mcc", MCC),
}


def parse_goal(text: str, confidence_level: float | None = 0.9) -> Goal:
    """The goal that a `--goal` option describes. `confidence_level` applies to its floors.

    >>> parse_goal("f0.5, precision=80%") == FBeta(0.5, floor=MinPrecision(0.8))
    True
    """
    if confidence_level is not None:
        check_confidence(confidence_level, "confidence")
    # A comma before a digit is a decimal comma.
    goals = [_parse_one(part) for part in re.split(r",(?!\d)", "".join(text.lower().split()))]
    aims = [goal for goal in goals if not isinstance(goal, Floor)]
    if len(aims) > 1:
        raise InputError(
            f'"{text}" names two goals. Keep one, and add a floor if you wish: f0.5,precision=0.8.'
        )
    whole: Any = None
    for goal in reversed(aims + [goal for goal in goals if isinstance(goal, Floor)]):
        level = {"confidence_level": confidence_level} if isinstance(goal, Floor) else {}
        whole = dataclasses.replace(goal, floor=whole, **level)  # type: ignore[type-var]
    return whole  # type: ignore[no-any-return]


def _parse_one(text: str) -> Goal:
    clinical = text.partition("=")[0] in ("sensitivity", "specificity", "ppv")
    text = re.sub(r"^[a-z]+(?==)", lambda name: metric_name(name[0]), text)
    for pattern, build in _GOALS.values():
        if match := re.fullmatch(pattern, text):
            goal: Any = build(*match.groups())
            return dataclasses.replace(goal, clinical=True) if clinical else goal  # type: ignore[no-any-return]
    from difflib import get_close_matches

    examples = {re.split(r"[=\d]", example)[0]: example for example in _GOALS}
    word = metric_name(re.split(r"[^\w]|\d", text)[0])
    examples |= {name: examples[own] for name, own in SYNONYMS.items() if own in examples}
    # The name of another metric is not a typo, so nothing is suggested.
    other = word not in examples and word in (*METRICS, *AREAS, "fnr", "fdr")
    near = [] if other else get_close_matches(word, examples, n=1, cutoff=0.5)
    hint = f" Did you mean {examples[near[0]]}?" if near else ""
    raise InputError(
        f'"{text}" is not a goal.{hint} Write f1, f0.5, f2, precision=0.7, recall=0.9, fpr=0.01, '
        "specificity=0.9, npv=0.99, cost=1:5, top=100, top=5%, youden or mcc; with a floor, "
        "f0.5,precision=0.8."
    )


def parse_confidence(text: str) -> float | None:
    """The level that `--confidence` spells: 0.9, 90%, or none."""
    text = "".join(text.lower().split())
    if text != "none" and not re.fullmatch(_NUMBER, text):
        raise InputError(f'"{text}" is not a confidence level. Write 0.9, 95% or none.')
    return None if text == "none" else _number(text)


def parse_threshold(text: str) -> float:
    """The threshold that `--threshold` spells, in either language. A whole number stays exact."""
    text = "".join(text.lower().split())
    if not re.fullmatch(f"{_NUMBER}|[-+]?inf(inity)?", text):
        raise InputError(f'"{text}" is not a threshold. Write a number, such as 0.5.')
    return int(text) if re.fullmatch(r"[-+]?\d{1,30}", text) else _number(text)


def with_amounts(goal: Goal, amounts: Floats) -> Goal:
    """The goal that `--cost-column` makes: a miss costs its price times the row's amount."""
    if not isinstance(goal, MinCost):
        raise InputError(
            "--cost-column goes with a cost goal. With --goal cost=5:1, a false alarm costs 5 and "
            "a miss once the row's amount. To measure another goal in amounts, use --weight."
        )
    return dataclasses.replace(goal, fn=goal.checked_costs()[1] * amounts)


def as_goal(goal: Goal | str | None) -> Goal:
    """A goal from itself or its text; by default, the best F1."""
    if goal is None or isinstance(goal, str):
        return FBeta() if goal is None else parse_goal(goal)
    if not isinstance(goal, Goal):
        raise InputError(
            f"{goal!r} is not a goal. Pass one such as seuil.FBeta(1) or seuil.MinPrecision(0.7)."
        )
    return goal
