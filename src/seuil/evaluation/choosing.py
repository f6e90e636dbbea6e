"""The steps of `Evaluation.choose`: apply the cap, search for a threshold, and build the choice."""

from dataclasses import replace

from seuil.core.errors import InputError
from seuil.core.rows import TimeGroups
from seuil.core.thresholds import one_threshold
from seuil.core.types import ArrayLike, Seed
from seuil.decision.base import Goal
from seuil.decision.cap import capped_rows, check_cap
from seuil.decision.choice import Choice, choose
from seuil.decision.forecast import Caveat
from seuil.decision.goals import NoGoal
from seuil.decision.groups import group_codes
from seuil.decision.parsing import as_goal
from seuil.decision.search import GivenThreshold, Search, cost_by_expected_loss, cost_weighted
from seuil.evaluation.sources import InMemory, Source


def choose_threshold(
    source: Source,
    goal: Goal | str | None,
    threshold: float | None,
    at_most: int | None,
    per: ArrayLike | None,
    rng: Seed,
) -> Choice:
    """Choose a threshold for a goal, or measure a given one. See `Evaluation.choose`."""

    def caveats() -> tuple[Caveat, ...]:
        from seuil.diagnosis.findings import Context, undermining  # SciPy loads slowly

        findings = undermining(Context(None, source.ranking))
        return tuple((finding.code, finding.values) for finding in findings)

    goal = NoGoal() if goal is None and threshold is not None else as_goal(goal)
    threshold = None if threshold is None else one_threshold(threshold)
    capped, per_day = with_cap(source, at_most, per, threshold)
    by_amount = None
    if goal.by_row and threshold is None and capped is source:
        by_amount = cost_by_expected_loss(source.rows("A cost for each row"), goal)
    search = search_for(capped, goal, threshold)
    uncapped = None if capped is source else source.ranking
    choice = choose(search, rng, source.classes, caveats, by_amount, uncapped)
    return choice if at_most is None else replace(choice, at_most=int(at_most), per_day=per_day)


def with_cap(
    source: Source, at_most: int | None, per: ArrayLike | None, threshold: float | None = None
) -> tuple[Source, bool]:
    """The same rows under a cap, and whether that cap is for each day."""
    if at_most is None and per is None:
        return source, False
    if at_most is None or per is None:
        raise InputError(
            "A cap needs both at_most (--at-most) and per (--per): so many rows for each day, "
            'say. For a total over all the rows, use a goal such as "top=20".'
        )
    rows = source.rows("A cap")
    rows.check_aligned(per=per)
    groups = group_codes(per)
    # The rows of one day compete for its places, so they are not independent.
    rows = rows.grouped_by_time(TimeGroups(groups.codes, "day" if groups.by_day else "period"))
    rows = capped_rows(rows, groups.codes, check_cap(at_most), threshold)
    return InMemory.of(rows), groups.by_day


def search_for(source: Source, goal: Goal, threshold: float | None = None) -> Search:
    """The search for a goal's best threshold or, given a threshold, its evaluation."""
    costs = None
    if goal.by_row:
        rows = source.rows("A cost for each row")
        costs = cost_weighted(rows, goal.costs_of_rows(rows))
    if threshold is not None:
        return GivenThreshold(source.ranking_at(threshold), goal, costs, threshold)
    search = Search(source.ranking, goal, costs)
    if goal.is_flag_budget and not source.in_memory and search.threshold is not None:
        # A budget is spent to the last row, which lies in the next bin.
        return Search(source.ranking_below(search.threshold), goal)
    return search
