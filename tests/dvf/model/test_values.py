import html
import re

import polars as pl
import pytest

from seuil import InputError, dvf
from tests.phrases import says

HOME = {"commune": "Sim-Belbourg", "kind": "flat", "surface": 50}
# The simulated market is about flat over the months that follow.
PAST = pl.col("date") < pl.date(2023, 2, 1)
ADDRESS = pl.concat_str("number", "street_name", separator=" ").alias("adresse")


@pytest.fixture(scope="module")
def history(sales, tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "past.parquet"
    sales.frame().filter(PAST).write_parquet(path)
    return dvf.prepare(path)


@pytest.fixture(scope="module")
def later(sales, history):
    """Later sales as listings, with their address and then without."""
    homes = sales.frame().filter(~PAST, pl.col("date") < pl.date(2023, 9, 1))
    homes = homes.select("commune", "kind", "surface", "rooms", "land", "price", ADDRESS)
    return dvf.value(pl.concat([homes, homes.drop("adresse")], how="diagonal"), history).frame()


def test_an_address_sharpens_the_value(later, history):
    usual = (
        history.frame()
        .group_by("commune", "kind")
        .agg(usual=(pl.col("price") / pl.col("surface")).median())
    )
    errors = (
        later.join(usual, on=["commune", "kind"])
        .with_columns(usual=pl.col("usual") * pl.col("surface"))
        .group_by(pl.col("adresse").is_null())
        .agg((pl.col("value", "usual") / pl.col("price") - 1).abs().median())
        .sort("adresse")
    )
    (_, located, _), (_, bare, naive) = errors.rows()
    assert 1.3 * located < bare < naive


def test_the_range_covers_about_four_sales_in_five(later):
    covered = pl.col("price").is_between("value_low", "value_high").mean()
    assert 0.76 < later.select(covered).item() < 0.86
    assert later.group_by("kind").agg(covered)["price"].min() > 0.75


def test_best_deals_come_first_and_a_bargain_is_under_the_range(later):
    compared = later.drop_nulls("gap").filter(pl.col("note").is_null())
    assert compared["gap"].is_sorted()
    assert compared["gap"].to_list() == pytest.approx(
        (compared["price"] / compared["value"] - 1).to_list(), abs=1e-3
    )
    assert (compared["bargain"] == (compared["price"] < compared["value_low"])).all()
    assert 0 < compared["bargain"].sum() < 0.15 * len(compared)


def test_no_price_enters_the_value_and_a_doubtful_one_is_no_bargain(history):
    prices = ["140 000 FAI", "30 000", "900 €/mois", None, "5 M€"]
    rows = [HOME | {"n": n, "prix": price} for n, price in enumerate(prices)]
    values = dvf.value([HOME | {"n": 5, "kind": "parking"}, *rows], history)
    frame = values.frame()
    assert frame.select("n", "bargain").rows() == list(
        zip([0, 4, 1, 2, 3, 5], [True, False, False, False, None, None], strict=True)
    )
    assert frame["value"].drop_nulls().n_unique() == 1
    said = ["agency fees", "three times", "too low", "rent", "", "not house or flat"]
    assert all(word in (note or "") for word, note in zip(said, frame["note"], strict=True))
    assert (values.valued, values.bargains) == (5, 1)


def test_a_value_does_not_depend_on_the_other_listings(history, later):
    alone = dvf.value(later.select(later.columns[:7]).head(1), history).frame()
    assert alone.equals(later.head(1))


def test_too_few_sales_are_refused_in_the_users_language(history, tmp_path):
    history.frame().filter(commune="00001").tail(99).write_parquet(tmp_path / "few.parquet")
    with pytest.raises(InputError, match=r"Aucune annonce.*100 ventes"):
        dvf.value([HOME], tmp_path / "few.parquet", lang="fr")


def test_a_history_without_positions_still_knows_its_addresses(history, tmp_path):
    sold = history.frame().filter(commune="00001").tail(150)
    sold.drop("longitude", "latitude").write_parquet(tmp_path / "raw.parquet")
    listing = sold.tail(1).select("commune", "kind", "surface", ADDRESS, "longitude", "latitude")
    values = dvf.value(listing, tmp_path / "raw.parquet")
    assert values.frame()["located_by"].item() == "number"
    assert "Distance" not in values.report().html


@pytest.mark.parametrize(
    ("lang", "limits"), [("en", "condition, floor or energy rating"), ("fr", "de son étage")]
)
def test_a_sheet_shows_like_sales_and_nothing_that_would_find_them(history, lang, limits):
    sold = history.frame()
    listing = sold.filter(kind="house").tail(1)
    listing = listing.select("commune", "kind", "surface", "land", ADDRESS, ref=pl.lit("<b>7"))
    page = dvf.value(listing, history).report(lang).html
    assert ('content="noindex"' in page, limits in page, "<b>" in page) == (True, True, False)

    def cells(name):
        return re.findall(f'<td class="{name}">(.*?)</td>', html.unescape(page))

    figures = ([int(re.sub(r"\D", "", c)) for c in cells(name)] for name in ("size", "price"))
    shown = list(zip(*figures, strict=True))
    alike = sold.filter(kind="house", commune=listing["commune"][0]).select("surface", "price")
    assert len(shown) == 8
    assert set(shown) <= set(alike.rows())
    assert all(0.6 < surface / listing["surface"][0] < 1.6 for surface, _ in shown)
    assert not re.search(r"\d", "".join(cells("where")))
    assert not re.search(r"(?i)\d,? (rue|av|bd|imp|che)|47[.,]\d\d\d|\dAB\d", page)


def test_a_sheet_never_shows_what_the_home_itself_last_sold_for(history):
    sold = history.frame().filter(kind="house").tail(20).with_row_index("row")
    for place in ([ADDRESS], [pl.col("street_name").alias("rue")], ["longitude", "latitude"]):
        values = dvf.value(sold.select("commune", "kind", "surface", "land", *place), history)
        assert values.evidence.comparables["row"].value_counts()["count"].to_list() == [8] * 20
        assert values.evidence.comparables.join(sold, on=["row", "surface", "price"]).is_empty()


def test_fees_that_cannot_be_read_keep_their_note(history):
    listing = HOME | {"Prix FAI": "200 000", "Honoraires": "voir barème"}
    assert "“Honoraires”" in dvf.value([listing], history).frame()["note"].item()


def test_the_command_writes_values_and_sheets(run_cli, market, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "Ville;Type;Surface;Prix\nSim-Belbourg;T2;50,5;120 k€\nParis;T2;40;=1+1\n"
    (tmp_path / "in.csv").write_text(rows, encoding="utf-8")
    given = "dvf", "value", "in.csv", "--history", *market, "--lang", "fr"
    done = run_cli(*given, "--output", "out.csv", "--report", "sheets.html")
    assert (done.status, "estimées\u00a0: 1 sur 2" in done.out, "Paris" in done.err) == (
        0,
        True,
        True,
    )
    header, first, _ = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert header.endswith("Prix;value;value_low;value_high;gap;bargain;located_by;note")
    assert first.startswith("Sim-Belbourg;T2;50,5;120 k€;")
    assert says((tmp_path / "sheets.html").read_text("utf-8"), "listings.estimate", "fr")
    assert "aussi un fichier d’entrée" in run_cli(*given, "--output", "in.csv").err


@pytest.fixture(scope="module")
def city(history, tmp_path_factory):
    """A commune whose even cadastral sections cost twice as much as the others."""
    dear = pl.col("parcel").str.slice(7, 1).cast(pl.Int32) % 2 == 0
    sold = history.frame().filter(commune="00001")
    path = tmp_path_factory.mktemp("city") / "city.parquet"
    sold.with_columns(pl.col("price") * (1 + dear)).write_parquet(path)
    return dvf.prepare(path), sold.filter(~dear, kind="flat")


def test_a_usual_price_in_a_cheap_district_is_no_bargain_for_lack_of_an_address(city):
    history, cheap = city
    listings = cheap.select("commune", "kind", "surface", "price")
    frame = dvf.value(listings, history).frame()
    assert (frame["price"] < frame["value_low"]).mean() > 0.15 > 0.1 > frame["bargain"].mean()
    assert frame["note"].str.contains("districts").all()


def test_listings_of_unknown_district_come_after_the_located_ones(city):
    history, cheap = city
    located = cheap.tail(1).select("commune", "kind", "surface", ADDRESS, pl.col("price") * 1.5)
    vague = located.drop("adresse").with_columns(pl.col("price") * 0.7)
    frame = dvf.value(pl.concat([vague, located], how="diagonal"), history).frame()
    assert frame["located_by"].to_list() == ["number", "commune"]
    assert frame["gap"][1] < 0 < frame["gap"][0]


def test_a_home_listed_three_times_is_one_bargain(history):
    street = history.frame().filter(commune="00001", kind="flat")["street_name"]
    home = HOME | {"rue": street[-1]}
    price = round(0.6 * dvf.value([home], history).frame()["value"].item())
    listings = [
        home | {"ref": "dearer", "prix": price + 1000},
        HOME | {"ref": "no street", "prix": price},
        home | {"ref": "first", "prix": price},
        home | {"ref": "larger", "prix": price, "surface": 53},
    ]
    frame = dvf.value(listings, history).frame()
    assert sorted(frame.filter("bargain")["ref"]) == ["first", "larger"]
    assert frame.tail(2)["note"].str.contains("same home as listing first").to_list() == [True] * 2


def test_a_common_price_alone_does_not_make_a_copy(history):
    price = round(0.45 * dvf.value([HOME], history).frame()["value"].item())
    rows = {
        "first": {"description": "Vue sur le parc"},
        "same text": {"description": "Vue sur le parc"},
        "same price": {"description": "Au calme"},
        "larger": {"surface": 53},
        "largest": {"surface": 55},
    }
    listings = [HOME | row | {"Réf. annonce": name, "prix": price} for name, row in rows.items()]
    frame = dvf.value(listings, history).frame()
    assert set(frame.filter("bargain")["Réf. annonce"]) == rows.keys() - {"same text"}
    notes = dict(frame.select("Réf. annonce", "note").iter_rows())
    assert says(notes["same price"], "listings.possible-copy", name="first")
    assert "same home as listing first" in notes["same text"]


def test_equal_homes_in_two_streets_are_not_duplicates(history):
    streets = history.frame().filter(commune="00001")["street_name"].unique().sort()[:2]
    listings = [HOME | {"rue": street, "prix": 200_000} for street in streets]
    assert dvf.value(listings, history).frame()["note"].to_list() == [None, None]


def test_an_outbuilding_adds_to_the_value(history):
    homes = [HOME | {"surface": 30 + n, "cave": has} for has in ("non", "oui") for n in range(40)]
    without, with_cellar = dvf.value(homes, history).frame()["value"].to_numpy().reshape(2, -1)
    assert 1.01 < (with_cellar / without).mean() < 1.08  # the simulated market pays 4%


@pytest.mark.parametrize(
    ("commune", "said"),
    [
        (
            "Rezé",
            "The history holds no sale in “Rezé”. Download the sales with `seuil dvf fetch 44`.",
        ),
        ("Strasbourg", "The history holds no sale in “Strasbourg”."),
        ("Sim-Belbour", "Did you mean Sim-Belbourg (00001)?"),
    ],
)
def test_only_a_name_that_is_no_commune_gets_a_suggestion(history, commune, said):
    notes = dvf.value([HOME, HOME | {"commune": commune}], history).frame()["note"]
    assert notes[-1].endswith(said)


def test_a_real_commune_is_not_taken_for_a_misspelt_one(history, tmp_path):
    history.frame().with_columns(commune_name=pl.lit("Saint-Marcet")).filter(
        commune="00001"
    ).write_parquet(tmp_path / "one.parquet")
    with pytest.raises(InputError, match="no sale in “Saint-Marcel”") as error:
        dvf.value([HOME | {"commune": "Saint-Marcel"}], tmp_path / "one.parquet")
    assert "Did you mean" not in str(error.value)
