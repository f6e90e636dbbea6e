"""From files of labels and scores to an assessment."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from seuil.core.errors import InputError
from seuil.core.labels import Origin
from seuil.core.ranking import Ranking
from seuil.core.rows import check_amounts, check_rows
from seuil.decision.spelling import with_amounts
from seuil.evaluation.assessment import Assessment, Question
from seuil.evaluation.scores import Evaluation
from seuil.tables.labels import as_label
from seuil.tables.options import DEFAULTS, ReadOptions
from seuil.tables.read import read_table
from seuil.tables.table import Table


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
    by: str | None = None

    @property
    def numbers(self) -> list[str]:
        """The columns that are only read as numbers."""
        return [*self.scores, *filter(None, (self.weight, self.counts, self.cost))]

    @property
    def required(self) -> list[str]:
        """The columns in which every row needs a value."""
        return [self.label, *self.numbers, *filter(None, (self.group, self.time))]


def assess_files(
    files: Sequence[str],
    roles: Roles,
    question: Question,
    *,
    options: ReadOptions = DEFAULTS,
    drop_missing: bool = False,
    with_features: bool = False,
) -> Assessment:
    """Read the files and evaluate each score. `with_features` reads the other columns as well."""
    as_text = {roles.group, roles.time, roles.by}
    table = read_table(
        files,
        columns=[*roles.required, *filter(None, [roles.by])],
        numbers=[name for name in (roles.label, *roles.numbers) if name not in as_text],
        others=with_features,
        options=options,
    ).complete(roles.required, drop=drop_missing)
    if roles.cost is not None:
        origin = file_origin(table, roles)
        amounts = check_amounts(table.numbers(roles.cost), f'Column "{roles.cost}"', origin)
        question = dataclasses.replace(question, goal=with_amounts(question.goal, amounts))
    if roles.by is not None:
        segments = table.text(roles.by)
        question = dataclasses.replace(
            question,
            segments=lambda model, threshold: model.by(segments, threshold),
            segments_name=table.find(roles.by),
        )
    if roles.time is not None:
        question = dataclasses.replace(question, time=table.times(roles.time))
    if with_features:
        used = [name for name in roles.required if name != roles.cost]
        question = dataclasses.replace(question, features=table.features(used, strict=False))
    return Assessment(_evaluate(table, roles), question, table.dropped)


def file_origin(table: Table, roles: Roles) -> Origin:
    """Names inputs by their columns, and rows by their lines."""
    return Origin(
        label=f'Column "{roles.label}"',
        weight=f'Column "{roles.weight}"',
        counts=f'Column "{roles.counts}"',
        groups=f'Column "{roles.group}"',
        positive_option="--positive {}",
        locate=table.locate,
    )


def _evaluate(table: Table, roles: Roles) -> dict[str, Evaluation]:
    names = [table.find(score) for score in roles.scores]
    if len(set(names)) < len(names):
        raise InputError("The same column is given twice as --score. Name each model once.")
    labels = table.labels(roles.label)
    rows = check_rows(
        labels,
        table.numbers(names[0]),
        pos_label=as_label(roles.positive, labels),
        sample_weight=None if roles.weight is None else table.numbers(roles.weight),
        counts=None if roles.counts is None else table.numbers(roles.counts),
        groups=None if roles.group is None else table.text(roles.group),
        origin=dataclasses.replace(file_origin(table, roles), score=f'Column "{names[0]}"'),
    )
    everyone = [rows] + [
        rows.rescored(table.numbers(name), f'Column "{name}"', table.locate) for name in names[1:]
    ]
    return {
        name: Evaluation(Ranking.of(own), own) for name, own in zip(names, everyone, strict=True)
    }
