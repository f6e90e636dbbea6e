"""French property sales (DVF): which homes sell below the market, predicted from earlier sales."""

from seuil.core.lazy import lazy_exports

# Each name in __init__.pyi loads on first use, so that preparing sales does not pay for the model.
__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
