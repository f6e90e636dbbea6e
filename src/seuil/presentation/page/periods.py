"""Periods on a page: a backtest's section, and the table that a monitor shares."""

from seuil.diagnosis.backtest import Backtest
from seuil.presentation.charts.periods import backtest_charts
from seuil.presentation.page.blocks import Section, Table
from seuil.presentation.text.periods import Cells, backtest_cells, weight_in_words
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words

_MOST_PERIODS = 72


def backtest_section(backtest: Backtest, words: Words) -> Section:
    """Each period's figures, as charts and as a table."""
    table = period_table(backtest_cells(backtest, words), backtest.weight_name, words, folded=True)
    blocks = [sentence(backtest, words), *backtest_charts(backtest, words), table]
    return Section(words("periods.section"), blocks)


def period_table(cells: Cells, weight_name: str, words: Words, *, folded: bool) -> Table:
    """The latest rows of a table of periods."""
    header, rows = cells
    caption = words(
        f"periods.{'latest' if len(rows) > _MOST_PERIODS else 'title'}", count=_MOST_PERIODS
    )
    caption = ". ".join(filter(None, [caption, weight_in_words(weight_name, words)]))
    return Table(header, rows[-_MOST_PERIODS:], caption, folded=folded)
