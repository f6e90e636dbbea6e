"""The textbook recipe for this task, as a baseline: a default random forest on nine columns."""

import polars as pl
from sklearn.ensemble import RandomForestClassifier

from seuil.core.errors import InputError
from seuil.core.types import Floats
from seuil.dvf.data.months import MONTH

MOST_SALES = 1_000_000
"""Its unpruned trees take about 3 GB for each million sales."""


def check_size(sales: pl.DataFrame) -> None:
    if len(sales) > MOST_SALES:
        raise InputError(
            f"The textbook forest is limited to {MOST_SALES:,} sales, and the files hold "
            f"{len(sales):,}. Leave out --baseline, or give fewer départements."
        )


def textbook_scores(sales: pl.DataFrame, test_from: int) -> Floats:
    """Scores of the labelled sales from `test_from` on, from a forest trained on all earlier ones.

    The recipe has no lag: it reads the commune's sales of the month before, which in real use
    would not be published yet.
    """
    dated = sales.with_columns(MONTH)
    previous = dated.group_by("commune", pl.col("month") + 1).agg(
        level=(pl.col("price") / pl.col("surface")).mean(), count=pl.len()
    )
    rows = dated.join(previous, on=["commune", "month"], how="left", maintain_order="left")
    rows = rows.drop_nulls("below_market")
    columns = [
        pl.col("surface", "longitude", "latitude", "off_plan", "level", "count"),
        pl.col("kind") == "flat",
        pl.col("month") % 12,
        pl.col("date").dt.year(),
    ]
    X = rows.select(column.cast(pl.Float32) for column in columns).to_numpy()
    past = (rows["month"] < test_from).to_numpy()
    forest = RandomForestClassifier(random_state=0, n_jobs=-1)
    forest.fit(X[past], rows["below_market"].to_numpy()[past])
    # Threads would add up the trees in a varying order, and the last digit with it.
    scores: Floats = forest.set_params(n_jobs=1).predict_proba(X[~past])[:, 1]
    return scores
