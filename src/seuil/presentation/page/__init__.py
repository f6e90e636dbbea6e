"""The whole evaluation in one HTML file."""

from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.page.document import Report
from seuil.presentation.page.entry import report

__all__ = ["Bullets", "Report", "Section", "Table", "report"]
