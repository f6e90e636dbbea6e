"""The page of sheets: one for each valued home, which an agent can print for a client."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import jinja2

from seuil.dvf.model.values import Evidence, Values
from seuil.dvf.report.listings import deal_cells, values_in_words
from seuil.dvf.report.sheet import sheet_contents
from seuil.presentation.page import Page
from seuil.presentation.text.words import Words


class _CachedWords(Words):
    """A thousand sheets ask for the same few thousand phrases, 90,000 times."""

    def __init__(self, lang: str) -> None:
        super().__init__(lang)
        self._phrase = cache(super().__call__)

    def __call__(self, key: str, /, **values: Any) -> str:
        return self._phrase(key, **values)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Sheets(Page):
    evidence: Evidence

    @cached_property
    def html(self) -> str:  # type: ignore[override]
        words = _CachedWords(self.lang)
        text = (files(__package__) / "sheets.html").read_text("utf-8")
        template: jinja2.Template = jinja2.Template(
            text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        return template.render(
            page=self,
            words=words,
            simulated=self.evidence.simulated,
            deals=deal_cells(self.evidence.homes.to_dicts(), words),
            sheets=sheet_contents(self.evidence, words),
        )


def sheets(values: Values, lang: str) -> Page:
    words, missing = Words(lang), len(values.frame()) - values.valued
    left_out = [words("listings.left-out", count=missing)] if missing else []
    facts = " ".join([values_in_words(values, words), *left_out, words("listings.printing")])
    return _Sheets(words("listings.title"), (), lang, facts, noindex=True, evidence=values.evidence)
