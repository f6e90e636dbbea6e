"""From files of labels and scores to an assessment."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.messages import message
from seuil.core.rows import check_amounts, check_rows
from seuil.decision.parsing import with_amounts
from seuil.evaluation.evaluation import Evaluation
from seuil.tables.identifiers import repeated_identifiers_in_file
from seuil.tables.io.read import open_sources, read_table
from seuil.tables.io.scan import STREAMED, scan_table
from seuil.tables.io.source import OpenedFile
from seuil.tables.io.table import FileTable
from seuil.tables.labels import as_label, parse_truths
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.tables.per_column import PerColumn
from seuil.workflows import sheet
from seuil.workflows.assessment import Assessment, AssessmentOptions

#: Files with more rows are summarised as they stream by, unless something asked needs each row.
STREAMED_ROWS = 20_000_000


@dataclass(frozen=True)
class Roles:
    """Which column plays which part."""

    label: str
    scores: Sequence[str]
    positive: str | None = None
    weight: str | None = None
    counts: str | None = None
    cost: str | None = None
    group: str | None = None
    time: str | None = None
    #: The columns that are crossed to make segments.
    by: Sequence[str] = ()
    #: Columns to leave out of the features, and features whose values may be printed.
    drop: Sequence[str] = ()
    show: Sequence[str] = ()
    sampling_rate: str | None = None
    #: The column that a cap applies by.
    per: str | None = None

    @property
    def numbers(self) -> list[str]:
        """The columns that are only read as numbers."""
        optional = self.weight, self.counts, self.cost, self.sampling_rate
        return [*self.scores, *filter(None, optional)]

    @property
    def required(self) -> list[str]:
        """The columns in which every row needs a value."""
        return [self.label, *self.numbers, *filter(None, (self.group, self.time, self.per))]


def assess_files(
    files: Sequence[str],
    roles: Roles,
    options: AssessmentOptions,
    *,
    reading: ReadOptions = DEFAULTS,
    drop_missing: bool = False,
    with_features: bool = False,
) -> Assessment:
    """Read the files and evaluate each score. `with_features` reads the other columns as well."""
    wanted = [*roles.required, *roles.by]
    sources = open_sources(files, columns=wanted, options=reading)
    names_rate = roles.sampling_rate is not None
    if not names_rate and any(map(sheet.is_sheet, sources)):
        sheet.check_one_sheet(sources)
        roles = dataclasses.replace(roles, sampling_rate=sheet.SAMPLING_RATE)
        wanted.append(sheet.SAMPLING_RATE)
    counts_rows = all(sheet.is_sheet(s) and sheet.has_column(s, sheet.SAMPLE_SIZE) for s in sources)
    wanted += [sheet.SAMPLE_SIZE] * counts_rows
    _check_roles(roles, sources[0])
    negated = [path.name for path in map(sources[0].path_of, roles.scores) if path.negated]
    options = dataclasses.replace(options, negated=negated)
    if roles.group is None:
        ignored = set(map(sources[0].find, (*wanted, *roles.drop)))
        total_rows = sum(source.about_rows() for source in sources)
        identifiers = repeated_identifiers_in_file(sources[0], ignored, total_rows)
        options = dataclasses.replace(options, repeated_identifiers=identifiers)
    needs_rows = any(name is not None for name in (roles.cost, roles.group, roles.time, roles.per))
    if not needs_rows and sum(source.about_rows() for source in sources) > STREAMED_ROWS:
        return _stream(sources, roles, options, reading, drop_missing)
    as_text = {roles.group, roles.time, roles.per, *roles.by}
    table = read_table(
        sources,
        columns=wanted,
        numbers=[name for name in (roles.label, *roles.numbers) if name not in as_text],
        others=with_features,
        options=reading,
    )
    if sheet.is_sheet(sources[0]):
        sheet.check_filled(table, roles.label)
    if counts_rows:
        sheet.check_no_row_deleted(table, several_sheets=names_rate)
    table = table.complete(roles.required, drop=drop_missing)
    if roles.cost is not None:
        origin = file_origin(table, roles)
        amounts = check_amounts(
            table.numbers(roles.cost), message("column", name=roles.cost), origin
        )
        options = dataclasses.replace(options, goal=with_amounts(options.goal, amounts))
    options = _by_segments(options, {table.find(name): table.categories(name) for name in roles.by})
    if roles.time is not None:
        options = dataclasses.replace(options, time=table.times(roles.time))
    if roles.per is not None:
        options = dataclasses.replace(options, per=PerColumn(roles.per).read(table))
    if with_features:
        kept = {roles.cost, *roles.show} - {roles.label, *roles.scores}
        used = [name for name in roles.required if name not in kept]
        used += [name for name in sheet.added_columns(sources[0]) if name not in kept]
        features = table.features([*used, *roles.drop], strict=False)
        named = set(map(table.find, (*roles.show, *roles.by)))
        show = [name for name in features.columns if name in named]
        options = dataclasses.replace(options, features=features, show=show)
    models = _evaluate(table, roles)
    positives = table.dropped_positives(roles.label, roles.positive)
    return Assessment(models, options, table.dropped, positives)


def _check_roles(roles: Roles, source: OpenedFile) -> None:
    for option, names in (("--score", roles.scores), ("--by", roles.by)):
        if len(set(map(source.find, names))) < len(names):
            raise InputError(message("column-twice", option=option))
    used = set(map(source.find, (*roles.required, *roles.by, *roles.show)))
    for name in map(source.find, roles.drop):
        if name in used:
            raise InputError(message("dropped-and-used", name=name))


def _by_segments(options: AssessmentOptions, columns: Mapping[str, Any]) -> AssessmentOptions:
    if not columns:
        return options
    return dataclasses.replace(
        options,
        segments=lambda model, threshold: model.by(columns, threshold),
        segments_name=", ".join(columns),
    )


def _stream(
    sources: Sequence[OpenedFile],
    roles: Roles,
    options: AssessmentOptions,
    reading: ReadOptions,
    drop: bool,
) -> Assessment:
    from seuil.evaluation.frames import evaluate_columns

    find, cleanup = sources[0].find, ExitStack()
    label, by = find(roles.label), [find(name) for name in roles.by]
    scan = cleanup.enter_context(
        scan_table(
            sources,
            label=label,
            numbers=[find(name) for name in roles.numbers],
            text=by,
            drop_missing=drop,
            options=reading,
        )
    )
    # Later answers may take another pass, so the scan's files last as long as its frame.
    frame = scan.frame.clone()
    weakref.finalize(frame, cleanup.close)
    factors = {"weight": roles.weight, "counts": roles.counts, "sampling_rate": roles.sampling_rate}
    names = {"label": label} | {part: find(name) for part, name in factors.items() if name}
    positive = None
    if roles.positive is not None:
        labels = frame.select(pl.nth(0).unique().head(1000)).collect(engine="streaming")
        positive = as_label(roles.positive, labels.to_series())
    models = evaluate_columns(frame, names, list(map(find, roles.scores)), positive, STREAMED)
    options = _by_segments(options, {name: name for name in by})
    return Assessment(models, options, scan.dropped, scan.dropped_positives(roles.positive))


def file_origin(table: FileTable, roles: Roles) -> Origin:
    """Names inputs by their columns, and rows by their lines."""
    return Origin(
        label=message("column", name=roles.label),
        weight=message("column", name=roles.weight),
        counts=message("column", name=roles.counts),
        groups=message("column", name=roles.group),
        sampling_rate=message("column", name=roles.sampling_rate),
        positive_option="--positive {}",
        locate=table.locate,
    )


def _scores(table: FileTable, name: str) -> pl.Series:
    """Numbers, or hard predictions written as yes and no."""
    try:
        return table.scores(name)
    except InputError:
        with suppress(InputError):
            if (truths := parse_truths(table.text(name))) is not None:
                return truths
        raise


def _evaluate(table: FileTable, roles: Roles) -> dict[str, Evaluation]:
    names = [table.find(score) for score in roles.scores]
    labels = table.labels(roles.label)
    rows = check_rows(
        labels,
        _scores(table, names[0]),
        pos_label=as_label(roles.positive, labels),
        sample_weight=None if roles.weight is None else table.numbers(roles.weight),
        counts=None if roles.counts is None else table.numbers(roles.counts),
        groups=None if roles.group is None else table.text(roles.group),
        sampling_rate=None if roles.sampling_rate is None else table.numbers(roles.sampling_rate),
        origin=dataclasses.replace(
            file_origin(table, roles), score=message("column", name=names[0])
        ),
    )
    everyone = [rows] + [
        rows.rescored(_scores(table, name), message("column", name=name), table.locate)
        for name in names[1:]
    ]
    return {name: Evaluation.of(own) for name, own in zip(names, everyone, strict=True)}
