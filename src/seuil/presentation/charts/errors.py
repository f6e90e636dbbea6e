"""Error rates by level of a feature, and in a weak slice against the other rows."""

from collections.abc import Iterable

from seuil.core.errors import check_name
from seuil.diagnosis.slices.analysis import ErrorAnalysis, Slice
from seuil.diagnosis.slices.profiles import Profile
from seuil.inference.contingency import Rate
from seuil.presentation.charts import theme
from seuil.presentation.charts.estimates import Estimate, dots_and_bars, estimates_chart
from seuil.presentation.charts.theme import Spec, records
from seuil.presentation.text.errors import label
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words, abbreviations

_RATES = {"fn": "miss_rate", "fp": "false_alarm_rate"}
_LABEL_LENGTH, _SPACING, _ROW_HEIGHT = 20, 28, 32
_FEATURES_SHOWN = 4


def _phrase_file(rates: Iterable[Rate], words: Words) -> str:
    """The phrase file for these rates. On a sample, a rate is not the ratio of its counts."""
    is_sample = not words.weight and any(rate.is_weighted for rate in rates)
    return "sampled" if is_sample else "findings"


def _estimate(name: str, rate: Rate, color: str, words: Words) -> Estimate:
    figure = words(f"{_phrase_file([rate], words)}.chart-figure", rate=rate)
    return Estimate(name, rate.estimate, rate.low, rate.high, figure, color)


def slice_chart(found: Slice, words: Words) -> Spec:
    words = words.weighted_by(found.weight_name)
    rows = [
        _estimate(words("findings.chart-in-slice"), found.rate, theme.OUTCOMES[found.error], words),
        _estimate(words("findings.chart-elsewhere"), found.elsewhere, theme.MUTED, words),
    ]
    top = theme.round_share(max(row.high for row in rows))
    about = words(f"findings.chart-slice-{found.error}", rows=found.rows, excess=found.excess_share)
    cause = words("findings.chart-overlooked" if found.overlooked else "findings.chart-hard")
    return estimates_chart(
        words(
            "findings.chart-slice-title",
            conditions=words.join([sentence(c, words) for c in found.conditions]),
        ),
        f"{about} {cause}",
        rows,
        theme.share_axis("x", words(f"findings.chart-rate-{found.error}"), words, top),
    )


def error_analysis_chart(analysis: ErrorAnalysis, words: Words, feature: str | None = None) -> Spec:
    profiles = {profile.feature: profile for profile in analysis.profiles}
    if feature is not None:
        check_name(feature, profiles, "feature")
        return profile_chart(profiles[feature], words)
    shown = [profile_chart(each, words) for each in analysis.profiles[:_FEATURES_SHOWN]]
    return theme.grid(shown) if shown else theme.blank(words("charts.no-features"))


def profile_chart(profile: Profile, words: Words) -> Spec:
    """A row for each level, with both rates side by side, against those of all rows."""
    words, levels = words.weighted_by(profile.weight_name), profile.levels
    if not levels:
        return theme.blank(words("findings.chart-no-levels", feature=profile.feature))
    names = abbreviations((label(level.condition, words) for level in levels), _LABEL_LENGTH)
    width = (theme.FULL_WIDTH - 7 * max(map(len, names)) - 10 - _SPACING) / 2
    places = [number + 0.7 for number in range(len(levels))]
    panels: list[Spec] = []
    spans, thin = [], False
    for (error, field), overall in zip(_RATES.items(), profile.overall, strict=True):
        rates: dict[float, Rate] = {
            y: rate
            for y, level in zip(places, levels, strict=True)
            if (rate := getattr(level, field)).is_printable
        }
        rows = [_estimate("", rate, theme.OUTCOMES[error], words) for rate in rates.values()]
        top = theme.round_share(max([overall.estimate, *(row.high for row in rows)]) if rows else 1)
        counts = [f"{words.count(rate.hits)} / {words.count(rate.rows)}" for rate in rates.values()]
        track = {"type": "rule", "color": theme.GRID, "strokeWidth": 2}
        layers = [
            theme.layer(track, records(x=0, x2=top, y=places), x2="x2"),
            *([theme.guide([overall.estimate] * 2, [0, len(levels)], theme.FAINT)] if rows else []),
            *dots_and_bars(rows, list(rates)),
            theme.text(
                records(x=top, y=list(rates), text=counts), align="right", dy=-10, fontSize=11
            ),
        ]
        if not panels:
            style = {"align": "right", "dx": -10, "color": theme.INK}
            layers.append(theme.text(records(x=0, y=places, text=names), **style))
        x = theme.share_axis(
            "x", words(f"findings.chart-rate-{error}"), words, top, tickCount=3, grid=False
        )
        y_axis = theme.bare_axis("y", (len(levels), 0))
        panels.append(theme.panel(layers, width, _ROW_HEIGHT * len(levels), x=x, y=y_axis))
        partial = sum(rate.rows for rate in rates.values()) < overall.rows
        thin |= partial
        if rows:
            low, high = (words.percent(pick(row.value for row in rows)) for pick in (min, max))
            span = low if low == high else words("findings.chart-span", low=low, high=high)
            span = words(f"findings.chart-span-{error}", span=span)
            spans.append(
                words("findings.chart-partial", span=span, overall=overall.estimate)
                if partial
                else span
            )
    title = words("findings.chart-profile-title", feature=profile.feature, spans=", ".join(spans))
    about = [words("charts.bars", confidence=0.95), words("findings.chart-overall")]
    counted = words(f"{_phrase_file(profile.overall, words)}.chart-counts")
    about += [counted, *[words("findings.chart-thin")] * thin]
    heading = theme.heading(title if spans else profile.feature, " ".join(about))
    return {"title": heading, "hconcat": panels, "spacing": _SPACING}
