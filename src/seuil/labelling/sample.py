"""A stratified random sample of the rows to label."""

from __future__ import annotations

from dataclasses import field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.core.arrays import as_array, check_aligned, factorize, one_dimension
from seuil.core.errors import InputError
from seuil.core.labels import ARGUMENTS, Origin, positive_values
from seuil.core.result import Arrays, Described, Result, record
from seuil.core.rows import check_scores
from seuil.core.types import Array, ArrayLike, Bools, Floats, Ints, Seed
from seuil.decision.base import Goal
from seuil.decision.parsing import as_goal
from seuil.inference.resampling import generator
from seuil.labelling.allocation import allocate
from seuil.labelling.pool import Pool
from seuil.labelling.positive_rates import plausible_positive_rates

if TYPE_CHECKING:
    import polars as pl

#: The top stratum is drawn in this many parts. More would hardly lower the variance.
_TOP_PARTS = 20


@record
class Stratum(Result):
    """One stratum of a sample: a range of scores whose rows have the same sampling rate.

    Attributes
    ----------
    lowest_score : float
        Where it ends. It starts under the lowest score of the stratum before it.
    population : int
        How many rows it has.
    sampled : int
        How many of them were drawn.

    See Also
    --------
    sample : Choose which rows to label.
    Sample : The rows to label, and their sampling rates.

    Examples
    --------
    >>> import seuil
    >>> seuil.sample(range(1000), 50, goal="top=20").strata[0]
    Stratum(lowest_score=980, population=20, sampled=20)
    """

    lowest_score: float
    population: int
    sampled: int


@record
class Sample(Described, Arrays):
    """A stratified sample of rows to label, in random order, with their sampling rates.

    Attributes
    ----------
    rows : ndarray of int
        Their positions in `y_score`, from 0. With pandas, use them in `.iloc`.
    sampling_rate : ndarray of float
        The chance of each. Pass it to `evaluate` with their labels.
    labelled : ndarray of bool
        Whether an earlier round has already labelled each.
    strata : tuple of Stratum
        The ranges of scores, highest first.
    goal : Goal or None
        What the sample was drawn for.
    earlier_labels : int
        How many labels of earlier rounds steered the draw.
    has_top_stratum : bool
        Whether the first stratum was set to hold all the rows that the goal is likely to flag.
    rough_prevalence : float or None
        The share of positives that the earlier labels suggest, if one of them is positive. It
        serves planning, not reporting.

    See Also
    --------
    sample : Choose which rows to label.
    evaluate : Evaluate a classifier from its labels and scores.

    Examples
    --------
    >>> import seuil
    >>> drawn = seuil.sample(range(1000), 50)
    >>> drawn.frame().columns, drawn.population
    (['row', 'sampling_rate', 'labelled'], 1000)
    """

    rows: Ints
    sampling_rate: Floats
    labelled: Bools = field(repr=False)
    strata: tuple[Stratum, ...] = field(repr=False)
    goal: Goal | None = field(repr=False)
    earlier_labels: int = field(repr=False)
    has_top_stratum: bool = field(repr=False)
    rough_prevalence: float | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def population(self) -> int:
        """How many rows the sample was drawn from."""
        return sum(stratum.population for stratum in self.strata)

    def frame(self) -> pl.DataFrame:
        """Give the sampled rows as a table.

        Returns
        -------
        polars.DataFrame
            Each row's position, its sampling rate, and whether it is already labelled.

        Examples
        --------
        >>> import seuil
        >>> seuil.sample(range(1000), 50).frame().shape
        (50, 3)
        """
        import polars as pl

        return pl.DataFrame(
            {"row": self.rows, "sampling_rate": self.sampling_rate, "labelled": self.labelled}
        )


def sample(
    y_score: ArrayLike,
    size: int,
    *,
    goal: Goal | str | None = None,
    y_true: ArrayLike | None = None,
    pos_label: Any = None,
    rng: Seed = None,
) -> Sample:
    """Choose which rows to label on a budget, by stratified random sampling on the scores.

    Every row has some chance of being drawn, so the labelled sample estimates every metric of the
    whole pool, recall included. The scores need not be calibrated, and tied rows have one chance.

    Parameters
    ----------
    y_score : array-like of shape (n_rows,)
        The scores of all the rows. A higher score means that a row is more likely to be positive.
    size : int
        How many rows to draw. If there are fewer, all of them are drawn.
    goal : Goal or str, optional
        What the threshold will be chosen for, such as "precision=0.9". By default, the sample is
        spread over the ranking, which suits curves and areas.
    y_true : array-like of shape (n_rows,), optional
        The labels of earlier rounds, with NaN or `None` for every other row. They steer the draw.
    pos_label : optional
        The positive class, unless it is 1, `True` or "yes".
    rng : int or numpy.random.Generator, optional
        Changes the draw. By default, the same input gives the same sample.

    Returns
    -------
    Sample
        Its `message` says what so many labels can and cannot prove.

    See Also
    --------
    sample_size : How many labels it takes to prove a floor.
    evaluate : Takes the labelled rows, with their `sampling_rate`.

    Notes
    -----
    With a goal, spend about a fifth of the budget on a first round, and the rest on a second round
    that is given the first one's labels. Then evaluate the last round alone. It is a new random
    sample of the whole pool, which is why floors keep their guarantee whatever steered it.

    Examples
    --------
    >>> import numpy as np, seuil
    >>> y_score = np.linspace(0, 1, 100_000)
    >>> truth = y_score > 0.99  # in practice, a person gives these labels
    >>> pilot = seuil.sample(y_score, 60, goal="precision=0.9")
    >>> known = np.full(len(y_score), np.nan)
    >>> known[pilot.rows] = truth[pilot.rows]
    >>> main = seuil.sample(y_score, 240, goal="precision=0.9", y_true=known)
    >>> len(main.rows), round((1 / main.sampling_rate).sum())
    (240, 100000)
    """
    check_size(size, "size")
    wanted = None if goal is None else as_goal(goal)
    known, positive, classes = known_labels(y_true, pos_label)
    scores = check_scores(y_score, classes)
    check_aligned({"y_score": y_score, "y_true": y_true})
    if not len(scores):
        raise InputError("y_score is empty: there are no rows to draw.")
    return draw(Pool(lambda: [scores]), int(size), wanted, known, scores[known], positive, rng)


def check_size(size: Any, name: str) -> None:
    """Refuse what is not a whole number of rows."""
    if isinstance(size, bool) or not (isinstance(size, Real) and size % 1 == 0 and float(size) > 0):
        raise InputError(f"{name} must be a whole number of rows, such as 300, not {size!r}.")


def known_labels(
    y_true: ArrayLike | None, pos_label: Any, origin: Origin = ARGUMENTS
) -> tuple[Ints, Bools, dict[Any, bool]]:
    """The rows that have a label, whether each is positive, and the same for each label value."""
    labels = one_dimension(as_array([] if y_true is None else y_true, origin.label), origin.label)
    # Nearly every label is missing, and NaN is quick to set aside.
    rows = np.flatnonzero(~np.isnan(labels)) if labels.dtype.kind == "f" else np.arange(len(labels))
    codes, values = factorize(labels[rows], origin.label, keep_missing=True)
    if not (values := [value for value in values if value is not None]):
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=bool), {False: False, True: True}
    verdicts = positive_values(values, pos_label, origin)
    known = codes < len(values)
    return rows[known], np.array(verdicts)[codes[known]], dict(zip(values, verdicts, strict=True))


def draw(
    pool: Pool, size: int, goal: Goal | None, known: Ints, scores: Array, positive: Bools, rng: Seed
) -> Sample:
    """Draw from the pool, given the positions, the scores and the classes of the labelled rows."""
    rates = plausible_positive_rates(pool, scores, positive) if len(known) else None
    last_bins, sizes, has_top_stratum = allocate(pool, size, goal, rates)
    # Rounds often have the same seed, and no draw may repeat the one that gave the earlier labels.
    stream = np.random.default_rng([int(generator(rng).integers(2**63)), int((known + 1).sum())])
    parts = _split_top(pool, last_bins, sizes, stream) if has_top_stratum else (last_bins, sizes)
    rows, order = pool.draw(*parts, stream), stream.permutation(sizes.sum())
    totals = np.diff(pool.ranks[last_bins], prepend=0)
    return Sample(
        rows=rows[order],
        sampling_rate=np.repeat(sizes / totals, sizes)[order],
        labelled=np.isin(rows[order], known),
        strata=tuple(map(Stratum, pool.edges[last_bins].tolist(), totals.tolist(), sizes.tolist())),
        goal=goal,
        earlier_labels=len(known),
        has_top_stratum=has_top_stratum,
        rough_prevalence=None
        if rates is None or not positive.any()
        else float(np.median(rates @ pool.counts) / len(pool)),
    )


def _split_top(
    pool: Pool, last_bins: Ints, sizes: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Share the top stratum's labels among ranges of its scores, in proportion to their rows.

    The shares are rounded at random, so every row keeps the stratum's sampling rate. The count of
    positives then varies less than a binomial count (Hoeffding, 1956), so a floor's test stays
    valid, and is less often stopped by an unlucky draw.
    """
    rows = int(pool.ranks[last_bins[0]])
    ends = np.unique(pool.ranks.searchsorted(np.arange(1, _TOP_PARTS + 1) * rows / _TOP_PARTS))
    labels = (pool.ranks[ends] * sizes[0] + rng.integers(rows)) // rows
    return np.append(ends, last_bins[1:]), np.append(np.diff(labels, prepend=0), sizes[1:])
