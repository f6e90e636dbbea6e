"""A sheet for each valued home, which an agent can print and hand to a client.

No street number is shown, not even the home's own: beside it, a sale in the same street could be
recognised.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import jinja2

from seuil.dvf.data.addresses import readable
from seuil.dvf.model.values import Values
from seuil.dvf.report.listings import (
    Home,
    deal_cells,
    euros,
    heading,
    month_in_words,
    reference,
    values_in_words,
)
from seuil.presentation.page import Page
from seuil.presentation.text.words import Words

_ROUGH_KM = (0.3, 0.5, 1, 2, 3, 5, 10)


class _CachedWords(Words):
    """A thousand sheets ask for the same few thousand phrases, 90,000 times."""

    def __init__(self, lang: str) -> None:
        super().__init__(lang)
        self._phrase = cache(super().__call__)

    def __call__(self, key: str, /, **values: Any) -> str:
        return self._phrase(key, **values)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Sheets(Page):
    values: Values

    @cached_property
    def html(self) -> str:  # type: ignore[override]
        words, homes = _CachedWords(self.lang), self.values._homes.to_dicts()
        sold = self.values._comparables.rows_by_key("row", named=True)
        text = (files(__package__) / "sheets.html").read_text("utf-8")
        template: jinja2.Template = jinja2.Template(
            text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        return template.render(
            page=self,
            words=words,
            simulated=self.values._simulated,
            deals=deal_cells(homes, words),
            sheets=[_sheet(home, sold[home["row"]], words) for home in homes],
        )


def sheets(values: Values, lang: str) -> Page:
    words, missing = Words(lang), len(values.frame()) - values.valued
    left_out = [words("listings.left-out", count=missing)] if missing else []
    facts = " ".join([values_in_words(values, words), *left_out, words("listings.printing")])
    return _Sheets(words("listings.title"), (), lang, facts, noindex=True, values=values)


def _sheet(home: Home, sold: list[Home], words: Words) -> dict[str, Any]:
    house = home["kind"] == "house"
    facts = [
        home["street_name"] and readable(home["street_name"]),
        home["rooms"] and words("listings.rooms", count=home["rooms"]),
        house and home["land"] and words("listings.with-land", size=_area(home["land"], words)),
    ]
    value, low, high = (euros(home[name], words) for name in ("value", "value_low", "value_high"))
    month, per_m2 = month_in_words(home["month"], words), round(home["value"] / home["surface"], -1)
    rows = [_comparable(sale, home, words) for sale in sold]
    # A flat has no land, and some files have no street or no position.
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    return {
        "name": words("listings.listing", name=reference(home)),
        "heading": heading(home, words),
        "facts": " · ".join(filter(None, facts)),
        "value": value,
        "low": low,
        "high": high,
        "basis": words("listings.basis", per_m2=euros(per_m2, words), month=month),
        "marks": _marks(home),
        "bargain": home["bargain"],
        "sentences": [words("listings.coverage", low=low, high=high), *_remarks(home, words)],
        "columns": columns,
        "rows": rows,
        "located": words(f"listings.by-{home['located_by']}"),
    }


def _marks(home: Home) -> dict[str, float]:
    """Where each price stands along the drawn range, from 0 to 100."""
    prices = {name: home[name] for name in ("value_low", "value", "value_high")}
    if home["gap"] is not None:
        # One that is far out stands at the end, and leaves the range readable.
        low, high = home["value_low"], home["value_high"]
        prices["asking"] = min(max(home["asking_price"], 2 * low - high), 2 * high - low)
    first, last = min(prices.values()), max(prices.values())
    return {
        name: round(10 + 80 * (p - first) / (last - first or 1), 1) for name, p in prices.items()
    }


def _remarks(home: Home, words: Words) -> list[str]:
    said = [words("listings.unusual")] if home["unusual"] else []
    if home["doubtful"]:
        said.append(words("listings.doubtful"))
    elif (gap := home["gap"]) is not None:
        side = "equal" if abs(gap) < 0.005 else "under" if gap < 0 else "over"
        above = home["asking_price"] > home["value_high"]
        where = "below" if home["bargain"] else "above" if above else "in"
        said.append(
            words(
                "listings.asks",
                price=euros(home["asking_price"], words),
                fees=words(f"listings.fees-{home['fees']}") if home["fees"] else "",
                gap=words(f"listings.{side}", share=abs(gap)),
                where=words(f"listings.{where}-range"),
            )
        )
    return said


def _comparable(sale: Home, home: Home, words: Words) -> dict[str, str]:
    elsewhere = sale["commune_name"] != home["commune_name"] and sale["commune_name"]
    where = [sale["street_name"] and readable(sale["street_name"]), elsewhere]
    km = sale["km"]
    rough = km is not None and next(
        (most for most in _ROUGH_KM if km < most), math.floor(km or 0) + 1
    )
    return {
        "sold": month_in_words(sale["month"], words),
        "type": words(f"listings.{sale['kind']}"),
        "size": _area(sale["surface"], words),
        "land": _area(sale["land"], words) if sale["kind"] == "house" and sale["land"] else "",
        "price": euros(sale["price"], words),
        "per-m2": euros(round(sale["price"] / sale["surface"], -1), words),
        "where": ", ".join(filter(None, where)),
        "distance": words("listings.within", km=rough) if rough else "",
    }


def _area(size: float, words: Words) -> str:
    return words("listings.area", size=size)
