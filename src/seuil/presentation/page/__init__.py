"""The whole evaluation in one HTML file."""

from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.page.document import Page, Report, report

__all__ = ["Bullets", "Page", "Report", "Section", "Table", "report"]
