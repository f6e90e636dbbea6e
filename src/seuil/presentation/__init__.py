"""Results as words, tables, charts and pages. Lower layers come through `core.result.present`."""

from seuil.core.lazy import lazy_exports

# Words must not wait for the charts' libraries to load.
__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
