"""A monitor's page."""

from seuil.monitoring.watch import Watch
from seuil.presentation.charts.monitoring import watch_charts
from seuil.presentation.page.blocks import Bullets, Section, Table
from seuil.presentation.page.document import Page
from seuil.presentation.page.sections import period_table
from seuil.presentation.text import monitoring
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words


def watch_page(watch: Watch, lang: str = "en") -> Page:
    """The answer and the alarms, then the figures, the segments, the drift and their limits."""
    words = Words(lang)
    answer, *action = monitoring.opening(watch, words)
    cells = monitoring.watch_cells(watch, words)
    table = period_table(cells, watch.weight_name, words, folded=False)
    sections = [
        Section(answer, [*action, Bullets(monitoring.alarm_lines(watch, words))]),
        Section(words("monitoring.figures"), [table, *watch_charts(watch, words)]),
    ]
    if watch.segments:
        segments = Table(*monitoring.segment_cells(watch, words))
        sections.append(Section(words("monitoring.segments"), [segments]))
    if watch.has_drift:
        drift = watch.drift()
        blocks = [sentence(drift, words), Table(*monitoring.drift_cells(drift, words))]
        sections.append(Section(words("monitoring.drift"), blocks))
    notes = Bullets([*monitoring.limits(watch, words), *monitoring.legend(watch, words)])
    sections.append(Section(words("monitoring.reading"), [notes]))
    facts = monitoring.facts(watch, words)
    return Page(words("monitoring.title"), sections, lang=lang, facts=facts)
