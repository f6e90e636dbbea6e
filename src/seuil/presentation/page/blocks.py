"""What sections of a page are made of. All text is plain: the page escapes it."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from markupsafe import Markup

from seuil.presentation.charts.theme import FONT, WIDTH, Spec
from seuil.presentation.svg import start_svg
from seuil.presentation.text.words import abbreviations

_LONG_DECIMAL = re.compile(r"(\.\d)\d+(?![\de])")
_CLIP = re.compile(r'(?:(?<=id=")|(?<=url\(#))(?:clip|gradient_)\d+')
#: The figure's caption speaks for the picture, so its marks need no description each.
_UNUSED = ("aria-label", "aria-roledescription", "aria-hidden", "role", "pointer-events")
_DEFAULTS = {"font-family": FONT, "font-weight": "normal", "opacity": "1"}
#: The width that fills a column, axes included. Charts of one row then have text of one size.
_COLUMN = WIDTH + 120
#: The characters of the longest name in a table, and of the longest row that a sheet can hold.
_LONGEST_NAME, _PRINTED_ROW = 120, 105


@dataclass(frozen=True)
class Table:
    """Cells that are already in words. The first one of a row names it."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    #: Whether the reader must click to see it, as suits figures that a chart already shows.
    folded: bool = False

    @property
    def columns(self) -> list[str]:
        """The header, with very long names shortened."""
        return abbreviations(map(str, self.header), _LONGEST_NAME)

    @property
    def names(self) -> list[str]:
        """The first column, likewise."""
        return abbreviations((str(row[0]) for row in self.rows), _LONGEST_NAME)

    @property
    def too_wide_to_print(self) -> bool:
        """Whether the longest words of its columns would not fit across a sheet."""
        columns = list(zip(self.header, *self.rows, strict=True))[1:]
        words = (" ".join(map(str, column)).split(" ") for column in columns)
        return 12 + sum(max(map(len, own)) + 2 for own in words) > _PRINTED_ROW


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]
    #: The words to click to see them; empty if they always show.
    folded_under: str = ""


@dataclass(frozen=True)
class Section:
    """A heading over blocks: paragraphs (`str`), `Bullets`, `Table`s and charts.

    A chart is an Altair chart or a Vega-Lite specification. Consecutive ones stand side by side.
    """

    title: str
    blocks: Sequence[Any]
    #: Whether only its heading shows, until the reader clicks it.
    folded: bool = False

    def __post_init__(self) -> None:
        _ = self.runs  # background processes can draw its charts while the next section is made

    @cached_property
    def runs(self) -> list[tuple[str, list[Any]]]:
        """The blocks that hold something, with charts drawn, in runs of one kind."""
        kinds = groupby(
            self._drawn(), lambda block: "text" if isinstance(block, str) else type(block).__name__
        )
        return [(kind, list(run)) for kind, run in kinds]

    def _drawn(self) -> Iterable[object]:
        for block in self.blocks:
            if not isinstance(block, str | Bullets | Table | Figure):
                yield Figure.of(block)
            elif block and getattr(block, "rows", True) and getattr(block, "items", True):
                yield block


@dataclass(frozen=True)
class Figure:
    """A chart as inline SVG, which shows without a script, prints sharp and shrinks to a phone.

    Its title is the page's own text, so that it wraps.
    """

    title: str
    about: str
    #: Waits for the SVG. It is `None` when the chart is undefined, and its title says why.
    drawing: Callable[[], str] | None
    _overlays: list[str] = field(default_factory=list)
    _fills: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, chart: Any) -> "Figure":
        """Start to draw an Altair chart or a specification."""
        spec: Spec = dict(chart) if isinstance(chart, dict) else chart.to_dict()
        heading = spec.pop("title", "")
        heading = heading if isinstance(heading, dict) else {"text": heading}
        title, about = (_joined(heading.get(part, "")) for part in ("text", "subtitle"))
        if spec.get("usermeta", {}).get("undefined"):
            return cls(title, about, None)
        return cls(title, about, start_svg(spec | {"background": None}))

    def overlay(self, mark: str) -> None:
        """Add an SVG mark of the page's own, in pixels from the top left corner of the plot."""
        self._overlays.append(mark)

    def refill(self, fills: dict[str, str]) -> None:
        """Give other fills to the bars, and leave the legend as it is."""
        self._fills.update(fills)

    @cached_property
    def picture(self) -> Element | None:
        """The SVG's elements. Reading it waits for the drawing."""
        if self.drawing is None:
            return None
        picture = _lightened(self.drawing())
        width = float(picture.attrib["width"])
        picture.attrib |= {
            "role": "img",
            "font-family": FONT,
            "aria-label": self.title,
            "style": f"--width:{min(width / _COLUMN, 1):.1%};max-width:{1.1 * width:.0f}px",
        }
        return picture

    @property
    def wide(self) -> bool:
        return self.picture is not None and float(self.picture.attrib["width"]) > 1.6 * WIDTH

    @cached_property
    def svg(self) -> Markup:
        """The picture with its fills and overlays, to stand in HTML."""
        if (picture := self.picture) is None:
            return Markup()
        for group in picture.iter("g"):
            if "mark-rect" in group.get("class", ""):
                for bar in group:
                    bar.set("fill", self._fills.get(bar.attrib["fill"], bar.attrib["fill"]))
        for mark in self._overlays:
            picture.findall("g")[-1].append(ElementTree.fromstring(mark))
        return Markup(ElementTree.tostring(picture, "unicode"))


def _joined(lines: str | list[str]) -> str:
    return lines if isinstance(lines, str) else " ".join(lines)


def _lightened(svg: str) -> Element:
    """The picture without needless digits and attributes, and with identifiers of its own."""
    # Vega numbers clips and gradients from the start of the process, so a page would vary.
    clips: dict[str, int] = {}
    svg = _CLIP.sub(lambda clip: f"clip{clips.setdefault(clip[0], len(clips))}", svg)
    root, prefix = ElementTree.fromstring(svg), f"f{zlib.crc32(svg.encode()):x}-"
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        for name, value in list(element.attrib.items()):
            if name in _UNUSED or _DEFAULTS.get(name) == value:
                del element.attrib[name]
            elif name in ("d", "transform"):
                element.set(name, _LONG_DECIMAL.sub(r"\1", value))
            elif name == "id":
                element.set(name, prefix + value)
            elif value.startswith("url(#"):
                element.set(name, f"url(#{prefix}{value[5:]}")
    return root
