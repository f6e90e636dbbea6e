"""The section on champion against challenger."""

from seuil.evaluation.threshold_comparison import ThresholdComparison
from seuil.presentation.charts import draw
from seuil.presentation.charts.estimates import MOST_ROWS
from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.text.threshold_comparison import challengers_in_words
from seuil.presentation.text.words import Words


def threshold_comparison_section(
    comparison: ThresholdComparison | None, words: Words
) -> Section | None:
    """Each challenger's differences from the champion, then the swap sets."""
    if comparison is None:
        return None
    blocks: list[object] = []
    for opening, differences, _ in challengers_in_words(comparison, words):
        blocks += [opening, Bullets(differences)]
    if 2 * (len(comparison.points) - 1) <= MOST_ROWS:
        blocks.append(draw(comparison, words))
    titles = {
        "rows": "comparison.labelled" if comparison.is_sample else "summary.row-count",
        "positives": "summary.positives",
        "population": "comparison.population",
        "population_positives": "comparison.population-positives",
        "weight": "summary.sum",
        "positive_weight": "comparison.positive-weight",
    }
    swaps = comparison.swap_set()
    header = ["comparison.flagged-by", "comparison.not-flagged-by"]
    header += [titles[column] for column in swaps.columns[2:]]
    rows = [
        [str(first), str(second), *map(words.count, amounts)]
        for first, second, *amounts in swaps.iter_rows()
    ]
    table = Table(list(map(words, header)), rows, words("comparison.swap-set"))
    return Section(words("comparison.title"), [*blocks, table])
