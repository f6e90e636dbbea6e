"""What is said of one valued home, for its sheet and for the terminal.

No street number is shown, not even the home's own: beside it, a sale in the same street could be
recognised.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from seuil.dvf.data.addresses import readable
from seuil.dvf.report.listings import Home, euros, heading, month_in_words
from seuil.presentation.text.words import Words

if TYPE_CHECKING:
    from seuil.dvf.model.values import Evidence, Values
    from seuil.presentation.text.console import Printer

_ROUGH_KM = (0.3, 0.5, 1, 2, 3, 5, 10)


def print_sheet(values: Values, printer: Printer) -> None:
    """The answer for a single home."""
    words, evidence = printer.words, values.evidence
    (sheet,) = sheet_contents(evidence, words)
    if evidence.simulated:
        printer.say(words("dvf.simulated"))
    printer.say(" · ".join(filter(None, [sheet["heading"], sheet["facts"]])), "bold")
    printer.heading(words("listings.value-is", value=sheet["value"]))
    for sentence in (f"{sheet['basis']}.", *sheet["sentences"], *sheet["notes"]):
        printer.say(sentence)
    printer.heading(words("listings.comparables"))
    names = [name for name in sheet["columns"] if name != "type" or sheet["mixed_kinds"]]
    rows = [[row[name] or "—" for name in names] for row in sheet["rows"]]
    printer.table([words(f"listings.{name}") for name in names], rows)
    printer.say("")
    printer.say(f"{sheet['located']} {words('listings.unknown')}")


def sheet_contents(evidence: Evidence, words: Words) -> list[dict[str, Any]]:
    """The texts and tables of each home's sheet, best deals first."""
    sold = evidence.comparables.rows_by_key("row", named=True)
    trends = evidence.trends.rows_by_key(["commune", "kind"], named=True)
    sheets = []
    for home in evidence.homes.iter_rows(named=True):
        notes = [text for name, text in home.items() if text and name.startswith("note_")]
        sheets.append(
            _sheet(home, sold[home["row"]], words)
            | {
                "notes": [evidence.words.translate(text, words) for text in notes],
                "trend": _trend(home, trends.get((home["commune"], home["kind"]), []), words),
            }
        )
    return sheets


def _trend(home: Home, years: list[Home], words: Words) -> dict[str, Any] | None:
    """The commune's median price per m² year by year, if there are two years to compare."""
    if len(years) < 2:
        return None
    last_year, last_month = divmod(home["month"], 12)

    def label(year: int) -> str:
        if year < last_year or last_month == 11:
            return str(year)
        return words("listings.to-month", year=year, month=words("dvf.months").split()[last_month])

    return {
        "title": words(f"listings.trend-{home['kind']}", commune=home["commune_name"]),
        "years": [label(each["year"]) for each in years],
        "prices": [euros(round(each["per_m2"], -1), words) for each in years],
        "sales": [words.count(each["sales"]) for each in years],
    }


def _sheet(home: Home, sold: list[Home], words: Words) -> dict[str, Any]:
    house = home["kind"] == "house"
    facts = [
        home["street_name"] and readable(home["street_name"]),
        home["rooms"] and words("listings.rooms", count=home["rooms"]),
        house and home["land"] and words("listings.with-land", size=_area(home["land"], words)),
        home["outbuildings"] and words("listings.outbuildings", count=home["outbuildings"]),
    ]
    value, low, high = (euros(home[name], words) for name in ("value", "value_low", "value_high"))
    month, per_m2 = month_in_words(home["month"], words), round(home["value"] / home["surface"], -1)
    rows = [_comparable(sale, home, words) for sale in sold]
    # A flat has no land, and some files have no street or no position.
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    return {
        "name": words("listings.listing", name=home["reference"]),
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
        "mixed_kinds": any(sale["kind"] != home["kind"] for sale in sold),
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
    said = []
    if home["doubtful"]:
        said.append(words("listings.doubtful"))
    elif (gap := home["gap"]) is not None:
        side = "equal" if abs(gap) < 0.005 else "under" if gap < 0 else "over"
        above = home["asking_price"] > home["value_high"]
        where = "below" if home["asking_price"] < home["value_low"] else "above" if above else "in"
        said.append(
            words(
                "listings.asks",
                price=euros(home["asking_price"], words),
                fees=words(f"listings.fees-{home['fees']}") if home["fees"] else "",
                gap=words(f"listings.{side}", share=abs(gap)),
                where=words(f"listings.{where}-range"),
            )
        )
        # A duplicate, or a home whose district matters and is not known, has its note instead.
        if home["bargain"] or not (where == "below" or home["needs_address"]):
            verdict = {"below": "bargain", "in": "fair", "above": "expensive"}[where]
            said.append(words(f"listings.is-{verdict}"))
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
