"""Evaluate a rare-class classifier, choose its threshold, and know how far to trust it."""

from seuil.core.lazy import lazy_exports

# Each name in __init__.pyi loads on first use, so that importing seuil is free.
__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
__version__ = "0.3.0"
