"""Misses and false alarms along a feature, and in a weak slice against the other rows."""

from seuil.core.errors import check_name
from seuil.diagnosis.slices.analysis import ErrorAnalysis, Slice
from seuil.diagnosis.slices.profiles import Profile
from seuil.inference.contingency import MIN_ROWS, Rate
from seuil.presentation.charts import theme
from seuil.presentation.charts.estimates import Estimate, dots_and_bars, estimates_chart
from seuil.presentation.charts.theme import Spec, draw, records
from seuil.presentation.text.findings import label
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words

_RATES = {"fn": "miss_rate", "fp": "false_alarm_rate"}
_LABEL_WIDTH, _SPACING, _ROW_HEIGHT = 140, 28, 22
_MOST_LEVELS, _FEATURES_SHOWN = 24, 4


def _estimate(name: str, rate: Rate, color: str, words: Words) -> Estimate:
    return Estimate(name, rate.estimate, rate.low, rate.high, words.percent(rate.estimate), color)


@draw.register
def _slice(found: Slice, words: Words) -> Spec:
    rows = [
        _estimate(words("charts.in-slice"), found.rate, theme.OUTCOMES[found.error], words),
        _estimate(words("charts.elsewhere"), found.elsewhere, theme.MUTED, words),
    ]
    top = theme.round_share(max(row.high for row in rows))
    about = words(f"charts.slice-{found.error}", rows=found.rows, excess=found.excess_share)
    cause = words("charts.overlooked" if found.overlooked else "charts.hard")
    return estimates_chart(
        words(
            "charts.slice-title",
            conditions=words.join([sentence(c, words) for c in found.conditions]),
        ),
        f"{about} {cause}",
        rows,
        theme.share_axis("x", words(f"charts.rate-{found.error}"), words, top),
    )


@draw.register
def _analysis(analysis: ErrorAnalysis, words: Words, feature: str | None = None) -> Spec:
    profiles = {profile.feature: profile for profile in analysis.profiles}
    if feature is not None:
        check_name(feature, profiles, "feature")
        return profile_chart(profiles[feature], words, analysis)
    shown = [profile_chart(each, words, analysis) for each in analysis.profiles[:_FEATURES_SHOWN]]
    return theme.grid(shown) if shown else theme.blank(words("charts.no-features"))


@draw.register
def _profile(profile: Profile, words: Words) -> Spec:
    return profile_chart(profile, words)


def profile_chart(profile: Profile, words: Words, analysis: ErrorAnalysis | None = None) -> Spec:
    """A row for each level, with both rates side by side, against those of the whole `analysis`."""
    levels = profile.levels
    if hidden := max(len(levels) - _MOST_LEVELS, 0):  # the last two may be "others" and "missing"
        levels = levels[: _MOST_LEVELS - 2] + levels[-2:]
    if not levels:
        return theme.blank(words("charts.no-levels", feature=profile.feature))
    names = [label(level.condition, words) for level in levels]
    room = min(7 * max(map(len, names)), _LABEL_WIDTH) + 10
    width = (theme.FULL_WIDTH - room - _SPACING) / 2
    panels: list[Spec] = []
    spans = []
    for error, field in _RATES.items():
        # The rate of a handful of rows says nothing of the model, and too much of those rows.
        rows = {
            number + 0.5: _estimate(names[number], rate, theme.OUTCOMES[error], words)
            for number, level in enumerate(levels)
            if (rate := getattr(level, field)).rows >= MIN_ROWS
        }
        overall = [] if analysis is None else [getattr(analysis, field)]
        layers = [theme.guide([r.estimate] * 2, [0, len(levels)]) for r in overall if r.rows]
        layers += dots_and_bars(list(rows.values()), list(rows))
        if not panels:
            y = [number + 0.5 for number in range(len(levels))]
            style = {"align": "right", "dx": -10, "limit": _LABEL_WIDTH, "color": theme.INK}
            layers.append(theme.text(records(x=0, y=y, text=names), **style))
        top = theme.round_share(max((row.high for row in rows.values()), default=1))
        x = theme.share_axis("x", words(f"charts.rate-{error}"), words, top, tickCount=3)
        y_axis = theme.bare_axis("y", (len(levels), 0))
        panels.append(theme.panel(layers, width, _ROW_HEIGHT * len(levels), x=x, y=y_axis))
        if rows:
            values = [row.value for row in rows.values()]
            low, high = words.percent(min(values)), words.percent(max(values))
            span = low if low == high else words("charts.span", low=low, high=high)
            spans.append(words(f"charts.span-{error}", span=span))
    title = words("charts.profile-title", feature=profile.feature, spans=", ".join(spans))
    about = [words("charts.bars", confidence=0.95), words("charts.overall") if analysis else ""]
    about.append(words("charts.hidden-levels", count=hidden) if hidden else "")
    heading = theme.heading(title if spans else profile.feature, " ".join(about))
    return {"title": heading, "hconcat": panels, "spacing": _SPACING}
