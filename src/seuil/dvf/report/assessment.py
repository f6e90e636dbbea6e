"""A study as the general assessment, which the summary, the JSON and the page all show."""

import polars as pl

from seuil.dvf.model.studies import Study
from seuil.presentation.text.words import Words
from seuil.workflows.assessment import Assessment, AssessmentOptions

MODEL = "score"


def assess(study: Study, words: Words) -> Assessment:
    """The test months, at the threshold that earlier ones chose."""
    choice, backtest = study.verdict.choice, study.verdict.backtest
    question = AssessmentOptions(
        goal=choice.goal,
        threshold=choice.threshold,
        settled=choice,
        rng=study._recipe.rng,
        features=described(study, words),
        backtest=None if backtest is None else lambda _: backtest,
    )
    return Assessment({MODEL: study.evaluation}, question)


def described(study: Study, words: Words) -> pl.DataFrame:
    """What the errors are set against: nothing that would tell one home from its neighbours."""
    tested, names = study._tested, study.sales.communes
    kinds = {kind: words(f"dvf.{kind}") for kind in ("house", "flat")}
    several = tested["department"].n_unique() > 1
    columns = {
        "surface": pl.col("surface"),
        "kind": pl.col("kind").replace_strict(kinds),
        "land": pl.col("land"),
        "department" if several else "commune": (
            pl.col("department") if several else pl.col("commune").replace_strict(names)
        ),
    }
    table = tested.select(cells.alias(words(f"dvf.by-{name}")) for name, cells in columns.items())
    return table.select(column for column in table if column.n_unique() > 1)
