"""A review capacity: at most so many flagged rows in each group, highest scores first."""

import numpy as np

from seuil.core.errors import InputError
from seuil.core.types import Array, Bools, Ints


def check_cap(at_most: object) -> int:
    """Validate the number of rows that may be flagged."""
    if isinstance(at_most, bool) or not isinstance(at_most, int | np.integer) or at_most < 0:
        raise InputError(f"at_most is a number of rows, such as 20, not {at_most!r}.")
    return int(at_most)


def within_cap(
    scores: Array, codes: Ints | None, at_most: int, *, among: Bools | None = None
) -> Bools:
    """Tell which rows are among the `at_most` highest scores of their group.

    Tied rows are kept together or not at all, so a group never exceeds the cap. The result does
    not depend on a threshold: `within_cap(...) & flagged` equals `within_cap(..., among=flagged)`,
    which is faster because it sorts the flagged rows alone. Without `codes`, there is one group.

    >>> within_cap(np.array([3, 2, 2, 1]), None, 2)
    array([ True, False, False, False])
    """
    rows = np.arange(len(scores)) if among is None else np.flatnonzero(among)
    groups = np.zeros(len(rows), dtype=np.intp) if codes is None else codes[rows]
    order = np.lexsort((scores[rows], groups))
    rows, groups = rows[order], groups[order]
    # A row is kept if it scores above the best row of its group that the cap leaves out.
    best_left_out = groups.searchsorted(groups, "right") - min(at_most, len(rows)) - 1
    group_fits = best_left_out < groups.searchsorted(groups)
    kept = np.zeros(len(scores), dtype=bool)
    kept[rows] = group_fits | (scores[rows] > scores[rows[np.maximum(best_left_out, 0)]])
    return kept
