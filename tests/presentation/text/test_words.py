from pathlib import Path
from string import Formatter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seuil
from seuil.presentation.text.words import LANGUAGES, Words, abbreviations, phrases

TOPICS = sorted((Path(seuil.__file__).parent / "presentation" / "phrases").glob("*.toml"))


@pytest.mark.parametrize("topic", [path.stem for path in TOPICS])
def test_every_phrase_has_the_same_fields_in_each_language(topic):
    optional = {None, "noun", "nouns", "Noun", "Nouns"}
    for name, versions in phrases(topic).items():
        assert tuple(versions) == LANGUAGES, name
        english, french = (
            {part[1] for part in Formatter().parse(text)} - optional for text in versions.values()
        )
        assert english == french, name


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1, "100%"),
        (0.364, "36%"),
        (0.021, "2.1%"),
        (0.00042, "0.042%"),
        (0.9996, "99.960%"),
    ],
)
def test_a_share_reads_0_or_100_only_when_it_is(share, text):
    assert Words().percent(share) == text


def test_so_many_out_of_100_has_decimals_only_near_the_ends():
    assert [Words().per_hundred(share) for share in (0.012, 0.938, 0.996)] == ["1.2", "94", "99.60"]


def test_french_has_its_own_numbers_and_plurals():
    words = Words("fr")
    assert words.decimal(-1234.5, 1) == "-1\u202f234,5"
    assert words("summary.tp", n=0) == "0 vrai positif"
    assert Words()("summary.fp", n=0) == "0 false positives"


def test_values_are_never_read_as_phrases():
    assert Words()("summary.scores", name="{rows:count}") == "Scores: {rows:count}"


def test_a_number_reads_1_only_when_it_is():
    assert [Words().number(value) for value in (0.9999993, 0.98765, 1)] == [
        "0.9999993",
        "0.988",
        "1",
    ]


def test_a_weight_takes_its_own_phrase_where_there_is_one():
    words = Words().weighted_by("amount")
    assert (words("summary.measure"), words("summary.goal")) == ("Weighted by amount", "Goal")
    assert words.weighted_by("")("summary.measure") == "Metric"


@given(
    st.lists(
        st.text("ab_", max_size=5).map(lambda part: f"{'x' * 30}{part}{'y' * 30}"),
        unique=True,
        max_size=8,
    )
)
def test_long_names_stay_apart_and_short(names):
    short = abbreviations(names, 24)
    assert len(set(short)) == len(names)
    assert all(len(text) == 24 for text in short)
