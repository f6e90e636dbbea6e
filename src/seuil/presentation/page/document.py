"""The page as a whole: its parts in order, and its file."""

import base64
import hashlib
import html
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

import seuil
from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError, check_name
from seuil.core.types import PathName
from seuil.presentation.charts import draw, theme
from seuil.presentation.page import diagnosis, evidence
from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.page.decision import Decision
from seuil.presentation.page.explorer import Explorer
from seuil.presentation.page.figures import Figure
from seuil.presentation.text.summary import rows_in_words
from seuil.presentation.text.words import LANGUAGES, Words
from seuil.tables.io.outputs import check_page_name
from seuil.workflows.assessment import METRICS_SHOWN, Assessment, ModelAssessment

#: Models shown in full, if they fit. The others have a row in the comparison.
MOST_DETAILED = 4
MOST_BYTES = 2_000_000
MOST_MISTAKES = 50


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """An assessment as one HTML page. It shows in a notebook, and `save` writes it."""

    assessment: Assessment
    _: KW_ONLY
    lang: str = "en"
    title: str | None = None
    #: Paragraphs: the first stands under the title, and the others under the decision.
    opening: Sequence[str] = ()
    #: In the subject's own words, what follows each of the decision's two figures out of 100.
    headlines: tuple[str, str] | None = None
    #: Sections of your own, after the evidence.
    sections: Sequence[Section] = ()
    #: Whether to ask search engines to leave the page out.
    noindex: bool = False
    #: How many of the most confident false alarms, and of misses, to list with their features.
    mistakes: int = 0

    def __post_init__(self) -> None:
        check_name(self.lang, LANGUAGES, "language")
        if self.mistakes not in range(MOST_MISTAKES + 1):
            raise InputError(
                f"A page lists from 0 to {MOST_MISTAKES} mistakes of each kind, not "
                f"{self.mistakes!r}. For more, call ev.distribution(threshold).mistakes(k)."
            )

    def save(self, path: PathName) -> Path:
        """Write the page, whole or not at all, and return its path."""
        check_page_name(path)
        with atomic_path(path) as draft:
            draft.write_bytes(self.html.encode("utf-8", "replace"))
        return Path(path)

    @cached_property
    def html(self) -> str:
        """The page's text."""
        models = self.assessment.models
        best = sorted(models, key=lambda model: -model.evaluation.average_precision)
        for count in range(min(len(models), MOST_DETAILED), 0, -1):
            page = self._render([model for model in models if model in best[:count]])
            if len(page.encode("utf-8", "replace")) <= MOST_BYTES:
                break
        return page

    def _render(self, detailed: list[ModelAssessment]) -> str:
        words, assessment = Words(self.lang), self.assessment
        script = _asset("page.js")
        return (
            _templates()
            .get_template("page.html")
            .render(
                report=self,
                words=words,
                title=self.title or words("page.title"),
                facts=words("page.facts", rows=rows_in_words(assessment, words)),
                decisions=[Decision.of(model, words) for model in detailed],
                comparison=_laid_out([evidence.comparison_section(assessment, detailed, words)]),
                findings=diagnosis.findings(assessment, detailed, words),
                models=[self._model(model, words, f"m{i}") for i, model in enumerate(detailed)],
                sections=_laid_out(self.sections),
                style=_asset("page.css"),
                script=script,
                script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            )
        )

    def _model(self, model: ModelAssessment, words: Words, key: str) -> dict[str, Any]:
        sections = [
            evidence.scores_section(model, words),
            diagnosis.errors_section(model, words),
            evidence.segments_section(model, words),
            diagnosis.backtest_section(model, words),
            diagnosis.mistakes_section(model, int(self.mistakes), words),
        ]
        return {
            "key": key,
            "name": model.name,
            "weighted": model.evaluation._ranking.weighted,
            "explorer": Explorer(model, words, key),
            "calibration": Figure.of(draw(model.calibration, words)),
            "sections": _laid_out(sections),
        }

    def __repr__(self) -> str:
        names = ", ".join(str(model.name) for model in self.assessment.models)
        return f"Report on {names}: write it with .save(path)"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:80vh;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def _laid_out(sections: Iterable[Section | None]) -> list[Section]:
    """Sections whose blocks are runs of one kind, which the template sets side by side."""
    return [
        Section(each.title, [(kind, list(run)) for kind, run in groupby(_drawn(each), _kind)])
        for each in sections
        if each is not None
    ]


def _drawn(section: Section) -> Iterable[object]:
    for block in section.blocks:
        if not isinstance(block, str | Bullets | Table | Figure):
            yield Figure.of(block)
        elif block and getattr(block, "rows", True) and getattr(block, "items", True):
            yield block


def _kind(block: object) -> str:
    return "text" if isinstance(block, str) else type(block).__name__


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text("utf-8"))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.globals |= {
        "colours": theme.OUTCOMES,
        "metrics": METRICS_SHOWN,
        "version": seuil.__version__,
    }
    return templates
