"""A monitor's page."""

from seuil.monitoring.watch import Watch
from seuil.presentation.charts.monitoring import watch_charts
from seuil.presentation.page.blocks import Bullets, Section
from seuil.presentation.page.document import Page
from seuil.presentation.page.sections import period_table
from seuil.presentation.text import monitoring
from seuil.presentation.text.periods import floors_in_words
from seuil.presentation.text.sentences import sentence
from seuil.presentation.text.words import Words


def watch_page(watch: Watch, lang: str = "en") -> Page:
    """The alarms, then the charts, the table and how to read them."""
    words = Words(lang)
    table = period_table(
        monitoring.watch_cells(watch, words), watch.weight_name, words, folded=False
    )
    alarms = Bullets([sentence(alarm, words) for alarm in watch.alarms])
    sections = [
        Section(
            monitoring.headline(watch, words),
            [alarms, floors_in_words(watch.periods, words), *monitoring.limits(watch, words)],
        ),
        Section(words("monitoring.figures"), [*watch_charts(watch, words), table]),
        Section(words("monitoring.reading"), [Bullets(monitoring.legend(watch, words))]),
    ]
    return Page(
        words("monitoring.title"), sections, lang=lang, facts=monitoring.facts(watch, words)
    )
