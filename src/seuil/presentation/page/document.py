"""Whole pages: any sections under a title, and the report of an assessment."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

import seuil
from seuil.core.arrays import has_index
from seuil.core.atomic import atomic_path
from seuil.core.errors import InputError, check_name
from seuil.core.thresholds import one_threshold
from seuil.core.types import ArrayLike, PathName, Seed
from seuil.decision.base import Goal
from seuil.decision.choice import Choice
from seuil.decision.goals import NoGoal
from seuil.decision.parsing import as_goal
from seuil.evaluation.comparison import Comparison, compare
from seuil.evaluation.evaluation import Evaluation, evaluate
from seuil.evaluation.segments import segment_columns
from seuil.presentation.charts import theme
from seuil.presentation.page import sections as parts
from seuil.presentation.page.blocks import Section
from seuil.presentation.page.decision import Decision
from seuil.presentation.page.explorer import Explorer
from seuil.presentation.page.threshold_comparison import threshold_comparison_section
from seuil.presentation.text.sentences import in_terms_of
from seuil.presentation.text.summary import best_in_words, rows_in_words
from seuil.presentation.text.words import LANGUAGES, Words, abbreviations
from seuil.tables.columns import as_table, column_names
from seuil.tables.identifiers import repeated_identifiers
from seuil.tables.io.paths import check_page_name
from seuil.workflows.assessment import METRICS_SHOWN, Assessment, AssessmentOptions, ModelAssessment

#: Models shown in full, if they fit. The others have a row in the comparison.
MOST_DETAILED = 4
MOST_BYTES = 2_000_000
MOST_MISTAKES = 50


class _Document:
    """What every page does with its text."""

    html: str

    def save(self, path: PathName) -> Path:
        """Write the page, whole or not at all.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ".html".

        Returns
        -------
        pathlib.Path
            The file that was written.

        Examples
        --------
        >>> import seuil
        >>> seuil.report([0, 1], [0.2, 0.9]).save("report.html").name
        'report.html'
        """
        check_page_name(path)
        with atomic_path(path) as draft:
            draft.write_bytes(self.html.encode("utf-8", "replace"))
        return Path(path)

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:80vh;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


@dataclass(frozen=True, eq=False, repr=False)
class Page(_Document):
    """Sections under a title, as one HTML page. It shows in a notebook, and `save` writes it.

    Attributes
    ----------
    title : str
        The heading.
    sections : sequence of Section
        Paragraphs, tables and charts.
    lang : {"en", "fr"}
        The language of the page's own words.
    facts : str
        A line under the title, on the rows at hand.
    opening : sequence of str
        Paragraphs before the sections.
    noindex : bool
        Whether to ask search engines to leave the page out.

    Examples
    --------
    >>> from seuil.presentation.page import Page, Section
    >>> "All is well." in Page("March", [Section("Alarms", ["All is well."])]).html
    True
    """

    title: str
    sections: Sequence[Section]
    lang: str = "en"
    facts: str = ""
    opening: Sequence[str] = ()
    noindex: bool = False

    @cached_property
    def html(self) -> str:  # type: ignore[override]
        """The page's text."""
        shown = {"title": self.title, "facts": self.facts, "opening": self.opening}
        return _render("page.html", page=self, words=Words(self.lang), **shown)

    def __repr__(self) -> str:
        return f"{self.title}: write this page with .save(path)"


@dataclass(frozen=True, eq=False, repr=False)
class Report(_Document):
    """An HTML report of an evaluation. A notebook displays it, and `save` writes it to a file.

    See Also
    --------
    report : Write an HTML report of an evaluation.

    Examples
    --------
    >>> import seuil
    >>> seuil.report([0, 1], [0.2, 0.9]).html.startswith("<!doctype html>")
    True
    """

    assessment: Assessment
    _: KW_ONLY
    lang: str = "en"
    title: str | None = None
    #: Paragraphs: the first stands under the title, and the others under the decision.
    opening: Sequence[str] = ()
    #: What the reader must know before the decision.
    warning: str = ""
    #: In the subject's own words, what follows each of the decision's two figures out of 100.
    headlines: tuple[str, str] | None = None
    #: Sections of your own, before the decision and after the evidence.
    lead: Sequence[Section] = ()
    sections: Sequence[Section] = ()
    #: Thresholds by label, for the control's buttons in place of those of F0.5, F1 and F2.
    presets: Mapping[str, float] = field(default_factory=dict)
    #: What speaks `lang`, if the subject has words of its own.
    words: Words | None = None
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

    @cached_property
    def html(self) -> str:  # type: ignore[override]
        """The page's text."""
        models = self.assessment.standings.models
        for count in range(min(len(models), MOST_DETAILED), 0, -1):
            page = self._render(models[:count])
            if len(page.encode("utf-8", "replace")) <= MOST_BYTES:
                break
        return page

    def _render(self, detailed: list[ModelAssessment]) -> str:
        assessment = self.assessment
        words = (self.words or Words(self.lang)).weighted_by(assessment.weight_name)
        words = in_terms_of(assessment.options.goal, words)
        return _render(
            "report.html",
            page=self,
            words=words,
            title=self.title or words("page.title"),
            facts=words("page.facts", rows=rows_in_words(assessment, words)),
            opening=self.opening[:1],
            best=best_in_words(assessment, words) if len(assessment.models) > 1 else "",
            challengers=threshold_comparison_section(assessment.at_thresholds, words),
            comparison=parts.comparison_section(assessment, detailed, words),
            models=[
                {
                    "key": f"m{number}",
                    "decision": Decision.of(model, words),
                    "explorer": Explorer(model, words, f"m{number}", self.presets),
                    "sections": parts.model_sections(model, int(self.mistakes), words),
                }
                for number, model in enumerate(detailed)
            ],
            # Last, so that the charts can be drawn during its search for slices.
            findings=parts.findings(assessment, detailed, words),
        )

    def __repr__(self) -> str:
        names = ", ".join(str(model.name) for model in self.assessment.models)
        return f"Report on {names}: write it with .save(path)"


def report(
    y_true: ArrayLike | Evaluation | Comparison,
    y_score: ArrayLike | Mapping[str, ArrayLike] | None = None,
    features: Any = None,
    goal: Goal | str | None = None,
    *,
    threshold: float | Mapping[str, float] | None = None,
    at_most: int | None = None,
    per: ArrayLike | None = None,
    time: ArrayLike | None = None,
    by: ArrayLike | None = None,
    drop: str | Sequence[str] = (),
    show: str | Sequence[str] = (),
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sampling_rate: ArrayLike | None = None,
    lang: str = "en",
    title: str | None = None,
    mistakes: int = 0,
    rng: Seed = None,
) -> Report:
    """Make an HTML report of a classifier's evaluation and threshold, as one offline page.

    Parameters
    ----------
    y_true : array-like, Evaluation or Comparison
        The labels. An `Evaluation` or a `Comparison` takes the place of the scores as well.
    y_score : array-like or dict
        One model's scores, or those of several by name.
    features : table, optional
        Columns of the same rows, in which to look for weak slices.
    goal : Goal or str, default="f1"
        What to choose the threshold for. With `threshold`, the floors to test it against.
    threshold : float or dict, optional
        A threshold that was set on other rows, or one for each model by name. The later models
        are then compared with the first, as by `Comparison.at`.
    at_most, per : optional
        A cap on the rows flagged each day, as for `Evaluation.choose`.
    time : array-like, optional
        Each row's date, for a backtest. Without `groups`, the rows of one day form a group.
    by : array-like, table or list of columns, optional
        Each row's segment; several columns are crossed.
    drop : str or list of str, optional
        Features to keep off the page.
    show : str or list of str, optional
        Features whose values may be printed. Otherwise none is that could name a person.
    pos_label, sample_weight, counts, groups, sampling_rate : optional
        As for `evaluate`.
    lang : {"en", "fr"}, default="en"
        The language of the words and numbers.
    title : str, optional
        The page's heading.
    mistakes : int, default=0
        How many of the most confident false alarms, and of misses, to list; 50 at most. The page
        holds no other row.
    rng : int or numpy.random.Generator, optional
        Changes the random draws.

    Returns
    -------
    Report
        It shows in a notebook, and `.save(path)` writes it.

    See Also
    --------
    evaluate : Evaluate a classifier from its labels and scores.
    Report : The HTML page, which can be saved or shown in a notebook.

    Examples
    --------
    >>> import seuil
    >>> page = seuil.report([0, 0, 1, 1], [0.1, 0.31, 0.68, 0.9], goal="f2")
    >>> "<mark>0.5</mark>" in page.html
    True
    """
    row_options = {
        "pos_label": pos_label,
        "sample_weight": sample_weight,
        "counts": counts,
        "groups": groups,
        "sampling_rate": sampling_rate,
    }
    models = _models(y_true, y_score, row_options)
    thresholds = _thresholds(threshold, models)
    models = {name: models[name] for name in thresholds or models}
    drop, show = ([names] if isinstance(names, str) else list(names) for names in (drop, show))
    if drop or show:
        features = _without(features, drop, show, next(iter(models.values())))
    columns = {} if by is None else segment_columns(by, True, next(iter(models.values())).rows)
    segmented = [name for title, (name, _) in columns.items() if name != title]
    known = (features is not None and column_names(features, "features")) or ()
    has_groups = next(iter(models.values())).ranking.grouped
    options = AssessmentOptions(
        goal=NoGoal() if goal is None and thresholds else as_goal(goal),
        suggest_thresholds=goal is None and not thresholds,
        given=[Choice.given(own) for own in thresholds.values()],
        at_most=at_most,
        per=per,
        rng=rng,
        segments=None if by is None else lambda model, at: model.by(by, at),
        segments_name=", ".join(segmented) or None,
        features=features,
        show=[*show, *(name for name in segmented if name in known)],
        time=time,
        repeated_identifiers=[]
        if features is None or has_groups
        else repeated_identifiers(as_table(features, "features")),
    )
    page = Report(Assessment(models, options), lang=lang, title=title, mistakes=mistakes)
    _ = page.html  # so that bad input is refused here, and later changes to it count for nothing
    return page


def _thresholds(
    threshold: float | Mapping[str, float] | None, models: Mapping[str, Evaluation]
) -> dict[str, float]:
    """Each model's given threshold, in the order of the user's dict if there is one."""
    if not isinstance(threshold, Mapping):
        return {} if threshold is None else dict.fromkeys(models, one_threshold(threshold))
    for name in threshold:
        check_name(name, models, "model")
    if missing := [name for name in models if name not in threshold]:
        raise InputError(f"The model {missing[0]!r} has no threshold. Give one to each model.")
    return {name: one_threshold(own) for name, own in threshold.items()}


def _without(features: Any, drop: list[str], show: list[str], model: Evaluation) -> Any:
    """The features, but those to `drop`. A misspelt name must not leave a column on the page."""
    if features is None:
        raise InputError("drop and show name columns of features. Pass features= with them.")
    table = as_table(features, "features")
    for name in (*drop, *show):
        check_name(name, table.columns, "feature")
    if both := set(drop) & set(show):
        raise InputError(f"{both.pop()!r} is in both drop and show. Keep it in one.")
    if has_index(features):  # which `table` has lost
        model.source.rows("Explaining errors").check_aligned(features=features)
    columns = features if isinstance(features, Mapping) else table.to_dict()
    return {name: cells for name, cells in columns.items() if str(name) not in drop} or None


def _name(column: ArrayLike) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _models(y_true: Any, y_score: Any, row_options: dict[str, Any]) -> Mapping[str, Evaluation]:
    if isinstance(y_true, Evaluation | Comparison):
        for name, value in {"y_score": y_score, **row_options}.items():
            if value is not None:
                raise InputError(
                    f"The {type(y_true).__name__} already holds its rows, so {name} cannot apply. "
                    "Leave it out, and name the other arguments: report(evaluation, goal=...)."
                )
        return y_true.models if isinstance(y_true, Comparison) else {"score": y_true}
    if y_score is None:
        raise InputError("Pass the scores too, as in report(y_true, y_score), or an Evaluation.")
    if not isinstance(y_score, Mapping):
        y_score = {_name(y_score) or "score": y_score}
    if len(y_score) == 1:
        return {name: evaluate(y_true, scores, **row_options) for name, scores in y_score.items()}
    return compare(y_true, y_score, **row_options).models


def _render(template: str, **shown: Any) -> str:
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _templates().get_template(template)
    return page.render(
        style=_asset("page.css"), script=script, script_hash=digest, **shown
    ).lstrip()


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
        "abbreviations": abbreviations,
        "metrics": METRICS_SHOWN,
        "version": seuil.__version__,
    }
    return templates
