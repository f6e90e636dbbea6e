"""French property sales (DVF): which homes sell below the market, told from the past alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seuil.dvf.download import fetch as fetch
    from seuil.dvf.label import Label as Label
    from seuil.dvf.listing_model import ListingModel as ListingModel
    from seuil.dvf.prediction import predict as predict
    from seuil.dvf.sales import Sales as Sales
    from seuil.dvf.sales import prepare as prepare
    from seuil.dvf.simulated import simulate as simulate
    from seuil.dvf.studies import Study as Study
    from seuil.dvf.studies import study as study

#: Each name's module loads on first use, so that preparing sales does not pay for the model.
_HOMES = {
    "Label": "label",
    "ListingModel": "listing_model",
    "Sales": "sales",
    "Study": "studies",
    "fetch": "download",
    "predict": "prediction",
    "prepare": "sales",
    "simulate": "simulated",
    "study": "studies",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
