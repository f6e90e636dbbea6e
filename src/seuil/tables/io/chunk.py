"""Former home of `as_text`."""

from seuil.tables.columns import as_text as as_text
