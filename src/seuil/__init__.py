"""Evaluate a rare-class classifier, choose its threshold, and know how far to trust it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seuil.core.confusion import OperatingPoint as OperatingPoint
    from seuil.core.errors import InputError as InputError
    from seuil.decision.floors import MaxFPR as MaxFPR
    from seuil.decision.floors import MinPrecision as MinPrecision
    from seuil.decision.floors import MinRecall as MinRecall
    from seuil.decision.goals import FBeta as FBeta
    from seuil.decision.goals import Goal as Goal
    from seuil.decision.goals import MinCost as MinCost
    from seuil.decision.goals import Top as Top
    from seuil.decision.goals import Youden as Youden
    from seuil.evaluation.comparison import compare as compare
    from seuil.evaluation.diagnostics import backtest as backtest
    from seuil.evaluation.diagnostics import explain_errors as explain_errors
    from seuil.evaluation.frames import evaluate_frame as evaluate_frame
    from seuil.evaluation.scores import Evaluation as Evaluation
    from seuil.evaluation.scores import evaluate as evaluate
    from seuil.evaluation.scoring import scorer as scorer
    from seuil.learning.classifier import ThresholdClassifier as ThresholdClassifier
    from seuil.learning.classifier import load as load
    from seuil.learning.comparison import compare_balancing as compare_balancing
    from seuil.presentation.page import report as report

#: Where each public name lives. Its module loads on first use, so that importing seuil is free.
_HOMES = {
    "Evaluation": "evaluation.scores",
    "FBeta": "decision.goals",
    "Goal": "decision.goals",
    "InputError": "core.errors",
    "MaxFPR": "decision.floors",
    "MinCost": "decision.goals",
    "MinPrecision": "decision.floors",
    "MinRecall": "decision.floors",
    "OperatingPoint": "core.confusion",
    "ThresholdClassifier": "learning.classifier",
    "Top": "decision.goals",
    "Youden": "decision.goals",
    "backtest": "evaluation.diagnostics",
    "compare": "evaluation.comparison",
    "compare_balancing": "learning.comparison",
    "evaluate": "evaluation.scores",
    "evaluate_frame": "evaluation.frames",
    "load": "learning.classifier",
    "report": "presentation.page",
    "explain_errors": "evaluation.diagnostics",
    "scorer": "evaluation.scoring",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        value = getattr(import_module(f"seuil.{_HOMES[name]}"), name)
    elif name == "dvf":
        value = import_module("seuil.dvf")
    elif name == "__version__":
        value = import_module("importlib.metadata").version("seuil")
    else:
        raise AttributeError(f"module 'seuil' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "dvf"]
