"""How a column of new rows differs from that of training."""

import numpy as np

from seuil.learning.column_check import Mismatch
from seuil.presentation.text.words import Words


def mismatch_sentence(found: Mismatch, words: Words) -> str:
    def shown(value: float) -> str:
        if found.code == "dates":
            return str(np.datetime64(int(value), "D"))
        if found.code in ("missing", "unreadable"):
            return words.percent(value, 0)
        return words.count(value) if value % 1 == 0 else words.exact(float(f"{value:.10g}"))

    usual = {"low": shown(found.expected[0]), "high": shown(found.expected[-1])}
    how = words(f"prediction.column-{found.code}", **usual)
    return words(
        "prediction.column", column=found.column, count=found.count, rows=found.rows, how=how
    )
