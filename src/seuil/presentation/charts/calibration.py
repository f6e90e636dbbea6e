"""The reliability curve, over the band where calibrated scores would keep it."""

import numpy as np

from seuil.diagnosis.calibration import BAND_LEVEL, Calibration
from seuil.presentation.charts import theme
from seuil.presentation.charts.theme import Spec, draw, records
from seuil.presentation.charts.thinning import thin
from seuil.presentation.text.words import Words


@draw.register
def _calibration(calibration: Calibration, words: Words) -> Spec:
    if calibration.undefined:
        return theme.undefined(words("charts.calibration-name"), "not-probabilities", words)
    curve, band = calibration.curve, calibration.band
    x, y = np.column_stack([curve.low, curve.high]).ravel(), curve.observed.repeat(2)
    kept = thin(x, y)
    right = theme.round_share(x[-1])
    top = theme.round_share(max(right, y[-1], band.high.max()))
    layers = [
        theme.layer(
            {"type": "area", "color": theme.FAINT, "opacity": 0.4},
            records(x=band.score, y=band.low, y2=band.high),
            y2="y2",
        ),
        theme.guide([0, right], [0, right]),
        theme.line(records(x=x[kept], y=y[kept]), {"color": theme.INK}),
    ]
    if (curve.low == curve.high).all():  # a few tied scores, which a line alone would hide
        dots = {"type": "circle", "color": theme.INK, "size": 50, "opacity": 1}
        layers.append(theme.layer(dots, records(x=x[kept], y=y[kept])))
    positives = (curve.share * curve.observed).cumsum()
    middle = positives.searchsorted(positives[-1] / 2)
    return theme.chart(
        words("charts.calibration-title", score=curve.score[middle], seen=curve.observed[middle]),
        words("charts.calibration-about", level=BAND_LEVEL),
        layers,
        x=theme.share_axis("x", words("charts.score-as-share"), words, right),
        y=theme.share_axis("y", words("charts.observed"), words, top),
    )
