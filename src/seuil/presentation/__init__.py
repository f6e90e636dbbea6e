"""Results as words, tables, charts and pages. Lower layers come through `core.result.present`."""

import lazy_loader

# Words must not wait for the charts' libraries to load.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "text.sentences": ["describe"],
        "charts": ["plot"],
        "views": ["page_of"],
    },
)
