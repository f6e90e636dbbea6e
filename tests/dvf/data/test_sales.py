import statistics
from collections import defaultdict

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil import InputError, dvf

OTHER = {"id_mutation": "2024-9", "valeur_fonciere": "150000"}
GARDEN = {"code_nature_culture": "J", "surface_terrain": "500"}
SHED = {"code_type_local": "3", "surface_reelle_bati": None}


@pytest.mark.parametrize(
    ("files", "default", "per_m2"),
    [
        ("loire-atlantique", (105_982, 105_982, 53_185), (91_458, 33_628)),
        ("loire-atlantique/44-2024.csv.gz", (17_183, 17_183, 8_699), (14_218, 5_235)),
        ("layouts/geo-val-de-marne-2024-h1.csv.gz", (5_025, 5_025, 2_748), (4_904, 1_808)),
        ("layouts/geo-toulon-2024.csv", (2_615, 2_615, 1_542), (2_615, 1_267)),
    ],
)
def test_real_files_give_the_reference_counts(data, label, files, default, per_m2):
    sales = dvf.prepare(data / "dvf" / files)
    assert (len(sales), sales.labelled, sales.below_market) == default
    assert sales.transactions == len(sales) + sum(sales.set_aside.values())
    below = label.apply(sales.frame())["below_market"]
    assert (below.count(), below.sum()) == per_m2


def test_a_house_on_two_land_uses_is_one_sale_at_one_price(geo):
    sale = dvf.prepare(geo({}, SHED, GARDEN, GARDEN | SHED)).frame()
    columns = ("price", "surface", "land", "ground", "garden", "outbuildings")
    assert sale.select(columns).rows() == [(200_000, 80, 800, 300, 500, 1)]


@pytest.mark.parametrize(
    ("rows", "rule"),
    [
        ([{"nature_mutation": "Echange"}], "not-a-sale"),
        ([{"nature_mutation": "Vente terrain à bâtir"}], "not-a-sale"),
        ([SHED], "no-dwelling"),
        ([{}, {}], "several-dwellings"),
        ([{}, {"id_parcelle": "44109000AB0002"}], "several-dwellings"),
        ([{}, {"code_type_local": "4"}], "business-premises"),
        ([{"valeur_fonciere": None}], "no-price-or-surface"),
        ([{"surface_reelle_bati": "0"}], "no-price-or-surface"),
        ([{"valeur_fonciere": "7999"}], "implausible-price"),
        ([{"valeur_fonciere": "8000001"}], "implausible-price"),
    ],
)
def test_each_rule_counts_what_it_sets_aside(geo, rows, rule):
    sales = dvf.prepare(geo(*rows, OTHER))
    assert {name: n for name, n in sales.set_aside.items() if n} == {rule: 1}
    assert sales.frame()["id"].to_list() == ["2024-9"]


@pytest.mark.parametrize(
    "row",
    [
        {"nature_mutation": "Adjudication"},
        {"nature_mutation": "VENTE."},
        {"nature_mutation": "Vente en l’état futur d’achèvement"},
        {"valeur_fonciere": "8000"},
        {"valeur_fonciere": "8000000"},
    ],
)
def test_auctions_off_plan_sales_and_prices_on_the_limit_are_kept(geo, row):
    assert len(dvf.prepare(geo(row))) == 1


@pytest.mark.parametrize(
    "change",
    [{"valeur_fonciere": "1e5"}, {"date_mutation": "2024-03-06"}, {"code_commune": "49007"}],
)
def test_an_id_that_joins_neighbouring_sales_does_not_merge_them(geo, change):
    assert len(dvf.prepare(geo({}, change))) == 2


def test_the_same_id_in_two_releases_is_two_sales(geo):
    later = geo({"surface_reelle_bati": "95"}, name="later.csv")
    assert len(dvf.prepare([geo({}), later])) == 2


def test_overlapping_files_count_a_sale_once_and_twins_twice(geo):
    twins = geo({}, {"id_mutation": "2024-2"}, name="twins.csv")
    release = geo({"id_mutation": "2024-77"}, OTHER, name="release.csv")
    sales = dvf.prepare([twins, release])
    assert (len(sales), sales.set_aside["in-another-file"]) == (3, 1)
    assert sales.frame().equals(dvf.prepare([release, twins]).frame())


def test_files_without_any_sale_say_why(geo):
    with pytest.raises(InputError, match="no-dwelling: 1"):
        dvf.prepare(geo(SHED))


@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(1, 2), st.integers(1, 9), st.integers(1, 4)),
        min_size=1,
        max_size=40,
    ),
    st.sampled_from([0, 0.25, 0.5]),
    st.sampled_from(["department", "commune"]),
    st.sampled_from(["total", "per-m2"]),
    st.sampled_from(["mean", "median"]),
)
def test_the_label_equals_its_definition(rows, margin, area, price, reference):
    rows = [(commune, month, float(p), 2.0**s) for commune, month, p, s in rows]
    keys = [(commune if area == "commune" else "", month) for commune, month, _, _ in rows]
    values = [p / s if price == "per-m2" else p for _, _, p, s in rows]
    groups = defaultdict(list)
    for key, value, (_, _, p, s) in zip(keys, values, rows, strict=True):
        groups[key].append((value, p / s))

    def centre(group):
        most = 3 * statistics.median(per_m2 for _, per_m2 in group)
        trimmed = (area, reference) == ("commune", "mean")
        return getattr(statistics, reference)(v for v, m in group if m <= most or not trimmed)

    expected = [
        value <= (1 - margin) * centre(groups[key]) if len(groups[key]) >= 5 else None
        for key, value in zip(keys, values, strict=True)
    ]
    frame = pl.DataFrame(rows, ["commune", "month", "price", "surface"], orient="row")
    frame = frame.with_columns(date=pl.date(2024, "month", 9), department=pl.lit("44"))
    labelled = dvf.Label(margin, area, price, reference).apply(frame)
    assert labelled["below_market"].to_list() == expected


@pytest.mark.parametrize(
    ("options", "message"), [({"margin": 15}, "For 10%, write 0.10"), ({"area": "city"}, "commune")]
)
def test_a_bad_label_option_names_the_cure(options, message):
    with pytest.raises(InputError, match=message):
        dvf.Label(**options)
