"""Results as words, tables, charts and pages. Lower layers come through `core.result.present`."""

from importlib import import_module
from typing import Any

#: The module of each function that results call. It loads on first use, as charts are heavy.
_HOMES = {
    "balancing_verdict": "balancing",
    "describe": "sentences",
    "plot": "charts",
    "plot_balancing": "balancing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
