from seuil.inference.intervals import Interval
from seuil.presentation.text.words import Words
from seuil.presentation.text.words import decimals as decimals


def with_bounds(interval: Interval, words: Words, fewest: int = 3) -> str:
    return words.interval(interval, fewest)
