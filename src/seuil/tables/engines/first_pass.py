"""The first pass over a lazy table: the input rules of `evaluate`, and where the scores lie."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import narwhals as nw
import numpy as np
import polars as pl

from seuil.core.arrays import bad_values
from seuil.core.errors import InputError
from seuil.core.labels import positive_column, positive_values
from seuil.core.messages import message
from seuil.core.rows import MIN_SAMPLING_RATE, check_rows
from seuil.tables.engines.adapters import Query
from seuil.tables.engines.grids import SLOT, FilledGrid, Magnitudes
from seuil.tables.engines.scored import Scored, check_flat

#: The slots of rows that break a rule, and of rows that weigh nothing.
_INVALID, _ABSENT = -2, -1
#: With more labels than this in the first rows, the error is raised without a full pass.
_MAX_LABELS = 100


class _Rule(NamedTuple):
    broken: nw.Expr
    name: str
    fault: str
    cure: str


def first_pass(
    scored: Scored, head: pl.DataFrame, pos_label: Any
) -> tuple[Scored, FilledGrid, bool]:
    """The rows with their classes, a coarse layout, and whether any weighs 0.

    `head` is their first rows.
    """
    origin = scored.origin
    check_flat(nw.from_native(head).schema["label"], origin.label)
    if len(seen := head["label"].drop_nulls().unique(maintain_order=True)) > _MAX_LABELS:
        first = replace(origin, label=f"{origin.label}, in its first rows,")
        positive_values(seen.to_list(), pos_label, first)
    if isinstance(dtype := head["score"].dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        length = 1 if (head["score"].cast(pl.List(pl.Float64)).list.len() == 1).all() else 2
        scored = replace(scored, vector=(length, length - 1))
    groups = _count_by_magnitude(scored)
    labels = groups["label"].unique().sort().to_list()
    classes = dict(zip(labels, positive_values(labels, pos_label, origin), strict=True))
    if scored.vector == (2, 1) and positive_column(classes, [], origin) == 0:
        scored = replace(scored, vector=(2, 0))
        groups = _count_by_magnitude(scored)
    _check_totals(scored, groups)
    absent = groups.filter(pl.col("slot") == _ABSENT)
    weightless = "weight" in scored.names and bool((absent["rows"] > 0).any())
    groups = groups.filter(pl.col("slot") != _ABSENT)
    positive = pl.Series([classes[label] for label in groups["label"]])
    scored = replace(scored, classes=classes)
    return scored, FilledGrid.of(Magnitudes(), groups.with_columns(positive=positive)), weightless


def _count_by_magnitude(scored: Scored) -> pl.DataFrame:
    """The rows by label and magnitude, provided that all of them keep the rules."""
    typed = scored.engine.without_statistics(scored.typed())
    rules = _rules(scored, typed)
    faulty = nw.any_horizontal(*(rule.broken for rule in rules), ignore_nulls=True)
    query = typed.with_columns(faulty=faulty).with_columns(
        score=nw.when(~nw.col("faulty")).then("score")
    )
    slot = SLOT
    for part in scored.factors:
        slot = nw.when(nw.col(part) > 0).then(slot).otherwise(_ABSENT)
    query = Magnitudes().place(scored.engine, query, "score")
    query = query.with_columns(slot=nw.when("faulty").then(_INVALID).otherwise(slot))
    groups = scored.gather(query, ["label", "slot"], **{f: nw.col(f) for f in scored.factors})
    if (groups["slot"] == _INVALID).any():
        _refuse(scored, typed, rules)
    return groups


def _rules(scored: Scored, typed: Query) -> list[_Rule]:
    origin, schema = scored.origin, typed.collect_schema()

    def missing(part: str, name: str) -> _Rule:
        absent = nw.col(part).is_null()
        absent = absent | nw.col(part).is_nan() if schema[part].is_float() else absent
        return _Rule(absent, name, "missing", message("fill-in"))

    rules = [missing("label", origin.label)]
    if scored.vector is not None:
        items = [nw.col("vector").list.get(item) for item in range(scored.vector[0])]
        odd = nw.col("vector").is_null()
        odd = odd | ((items[0] + items[1] - 1).abs() > 1e-2) if len(items) == 2 else odd
        cure = (
            "Pass two class probabilities that add up to 1, or one score. For two logits, pass "
            "their difference: the positive class's minus the other."
        )
        rules.append(_Rule(odd, origin.score, "odd-vector", cure))
    rules.append(missing("score", origin.score))
    for part in scored.factors:
        amount, name = nw.col(part), getattr(origin, part)
        rules += [
            missing(part, name),
            _Rule(amount < 0, name, "negative", message("use-zero-or-more")),
            _Rule(amount == np.inf, name, "infinite", message("use-finite")),
        ]
    if "sampling_rate" in scored.factors:
        outside = ~nw.col("sampling_rate").is_between(MIN_SAMPLING_RATE, 1)
        rules.append(
            _Rule(outside, origin.sampling_rate, "impossible", message("sampling-rate-meaning"))
        )
    if "counts" in scored.factors:
        cure = message("whole-counts")
        rules.append(_Rule(nw.col("counts") % 1 > 0, origin.counts, "fractional", cure))
    return rules


def _refuse(scored: Scored, typed: Query, rules: list[_Rule]) -> NoReturn:
    """Raise the error for the first rule that some rows break."""
    engine = scored.engine
    counting = (rule.broken.cast(nw.Int64).sum().alias(f"c{i}") for i, rule in enumerate(rules))
    counts = engine.collect(typed.select(*counting)).row(0)
    count, rule = next(((int(n), r) for n, r in zip(counts, rules, strict=True) if n), (0, None))
    if rule is None:
        raise changed()
    if (numbered := engine.numbered(typed)) is not None:
        row = engine.collect(numbered.filter(rule.broken).select("row").head(1)).item()
        raise bad_values(rule.name, count, rule.fault, scored.origin.locate(row), rule.cure)
    values = "value" if count == 1 else "values"
    raise InputError(f"{rule.name} has {count:,} {message(rule.fault)} {values}. {rule.cure}")


def _check_totals(scored: Scored, groups: pl.DataFrame) -> None:
    """Apply the rules on whole columns of weights and counts to their sums."""
    if groups.is_empty():
        raise changed()
    sums = {part: [groups[part].sum()] for part in scored.factors}
    origin = scored.origin
    check_rows([1], [1], sample_weight=sums.get("weight"), counts=sums.get("counts"), origin=origin)
    if (groups["slot"] == _ABSENT).all():
        raise InputError(f"Every row has a zero in {origin.weight} or in {origin.counts}.")


def changed() -> InputError:
    """The error for a table that gives other rows each time it is read."""
    return InputError(
        "The table gave other rows when it was read again. It may be a stream, a random sample or "
        "a file that is being written. Save it, or persist it, and evaluate that."
    )
