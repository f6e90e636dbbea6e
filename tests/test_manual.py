"""The tool that checks and rewrites the outputs in the manual."""

import pytest

from tests import manual


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("threshold 0.30000000000000004", "threshold 0.3"),
        ("0.41237718", "0.41237741"),
        ("recall 0.719", "recall 0.72"),
        ("précision 72 %, seuil 0,314", "précision 73 %, seuil 0,315"),
        ("p = 3.1e-09", "p = 3.2e-09"),
        ("│ 0.1239 │\n└────────┘", "│ 0.124 │\n└───────┘"),
    ],
)
def test_a_last_digit_may_differ(shown, printed):
    assert manual.same_output(shown, printed)


@pytest.mark.parametrize(
    ("shown", "printed"),
    [
        ("recall 0.72", "recall 0.74"),
        ("recall 0.7", "recall 0.74"),
        ("recall 0.72", "precision 0.72"),
        ("72%", "74%"),
        ("120 rows", "121 rows"),
        ("1,200 rows", "1,300 rows"),
        ("0.5", "-0.5"),
        ("3.1e-09", "3.1e-08"),
        ("0.5", "0.5 0.6"),
        ("", "0.5"),
    ],
)
def test_any_other_difference_is_found(shown, printed):
    assert not manual.same_output(shown, printed)


@pytest.mark.parametrize(
    ("options", "printed", "accepted"),
    [
        ("", "1\n", True),
        ("", "2\n", False),
        (" varies", "2\n", True),
        (" varies head=3", "2\n", True),
        (" varies", "", False),
    ],
)
def test_an_output_is_compared_unless_it_varies(options, printed, accepted):
    (example,) = manual.examples(f"```python\nprint(1)\n```\n\n```output{options}\n1\n```\n")
    assert example.shows(printed) is accepted


def test_update_writes_outputs_and_pictures_and_keeps_the_rest(tmp_path):
    def page_with(first, second, third):
        return (
            f"# Title\n\n```python\nx = 2\nprint(x)\n```\n{first}\nText.\n\n"
            f"```python\nprint(x + 1)\n```\n\n```output\n{second}```\n\n"
            f"```sh\nseq 5\n```\n\n```output head=2\n{third}```\n\n"
            "```sh\necho drawn | tee chart.svg\n```\n\n![A chart](images/chart.svg)\n"
        )

    page = tmp_path / "page.md"
    page.write_text(page_with("", "stale\n", ""))
    (tmp_path / "images").mkdir()
    for _ in range(2):
        manual.update(page)
        assert page.read_text() == page_with("\n```output\n2\n```\n", "3\n", "1\n2\n...\n")
    assert (tmp_path / "images" / "chart.svg").read_text() == "drawn\n"
