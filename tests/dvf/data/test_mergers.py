import pytest

from seuil import dvf

NANTES, NEIGHBOUR, OTHER = "44109", "44162", "44143"


@pytest.fixture
def communes(geo):
    """Each file is a year, then the counts of its sales by commune and former commune."""

    def prepare(*files):
        paths = []
        for number, (year, counts) in enumerate(files):
            codes = [pair for pair, count in counts.items() for _ in range(count)]
            rows = [
                {
                    "id_mutation": f"{year}-{number}-{n}",
                    "date_mutation": f"{year}-{1 + n % 12:02}-05",
                    "valeur_fonciere": str(200_000 + 1000 * number + n),
                    "code_commune": commune,
                    "ancien_code_commune": former,
                    "id_parcelle": f"{commune}000AB{n:04}",
                }
                for n, (commune, former) in enumerate(codes)
            ]
            paths.append(geo(*rows, name=f"{number}.csv"))
        sales = dvf.prepare(paths).frame()
        return dict(sales["commune"].value_counts().rows()), set(sales["old_commune"].drop_nulls())

    return prepare


STRAY = {(NEIGHBOUR, ""): 60, (NEIGHBOUR, NANTES): 1}


@pytest.mark.parametrize(
    "files",
    [
        [(2025, {(NANTES, ""): 90} | STRAY)],
        [(2025, {(NANTES, ""): 90}), (2025, STRAY)],
        [(2024, {(NANTES, ""): 90}), (2025, STRAY)],
    ],
    ids=["one file", "a file for each commune", "no common period"],
)
def test_a_parcel_over_the_border_is_no_merger(communes, files):
    assert communes(*files) == ({NANTES: 90, NEIGHBOUR: 61}, set())


def test_a_parcel_over_the_border_does_not_make_the_neighbour_a_former_name(communes):
    assert communes((2025, STRAY)) == ({NEIGHBOUR: 61}, set())


def test_one_sale_shows_a_merger_that_insee_lists(communes):
    files = (2018, {("44160", ""): 90}), (2019, {("44003", "44160"): 1})
    assert communes(*files) == ({"44003": 91}, {"44160"})


def test_an_unlisted_merger_takes_nearly_all_the_sales(communes):
    later = {(NEIGHBOUR, NANTES): 30, (OTHER, NANTES): 1}
    assert communes((2026, {(NANTES, ""): 40}), (2027, later))[0] == {NEIGHBOUR: 70, OTHER: 1}


def test_a_commune_that_splits_keeps_its_earlier_sales(communes):
    later = {(NEIGHBOUR, NANTES): 18, (OTHER, NANTES): 12}
    counts, _ = communes((2026, {(NANTES, ""): 40}), (2027, later))
    assert counts == {NANTES: 40, NEIGHBOUR: 18, OTHER: 12}


def test_a_restored_commune_keeps_its_later_sales(communes):
    counts, _ = communes((2024, {(NEIGHBOUR, NANTES): 40}), (2025, {(NANTES, ""): 5}))
    assert counts == {NEIGHBOUR: 40, NANTES: 5}
