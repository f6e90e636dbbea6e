import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seuil import InputError, dvf

LATER = pl.col("date_mutation") >= "2024-07"


@pytest.fixture
def raw(data):
    path = data / "dvf" / "layouts" / "dgfip-nice-2025-h1.txt"
    return pl.read_csv(path, separator="|", infer_schema=False)


@pytest.fixture
def rows(market):
    return pl.read_csv(market[0], infer_schema=False).filter(pl.col("date_mutation") >= "2024")


@pytest.fixture
def prepared(tmp_path):
    def prepare(*files, **options):
        for number, file in enumerate(files):
            file.write_csv(tmp_path / f"{number}.csv")
        return dvf.prepare([tmp_path / f"{number}.csv" for number in range(len(files))], **options)

    return prepare


@pytest.mark.parametrize(
    "by",
    [
        ["Date mutation"],
        ["Date mutation", "Valeur fonciere"],
        ["Commune", "Date mutation"],
        ["Valeur fonciere"],
        ["Surface reelle bati"],
        ["Type local"],
        ["Voie", "No voie"],
        ["Section", "No plan"],
    ],
    ids=" ".join,
)
def test_a_raw_file_that_was_sorted_again_is_refused(raw, prepared, by):
    with pytest.raises(InputError, match="not in their published order"):
        prepared(raw.sort(by, maintain_order=True))


def test_a_raw_file_may_be_filtered_or_reversed(raw, prepared):
    assert len(prepared(raw.reverse())) == 3692
    assert len(prepared(raw.filter(Commune="NICE"))) > 3500


def test_a_file_with_ids_may_be_shuffled_though_a_deed_holds_two_equal_flats(rows, prepared):
    doubled = pl.concat([rows, rows.head(1)]).sort("id_mutation")
    shuffled = prepared(doubled.sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(shuffled.frame(), prepared(doubled).frame())
    assert shuffled.set_aside["several-dwellings"] == 1


@pytest.mark.parametrize("again", [LATER, pl.col("date_mutation") == "2024-03-05"])
def test_an_extract_pasted_twice_counts_once(rows, prepared, again):
    sales = prepared(pl.concat([rows, rows.filter(again)]))
    assert_frame_equal(sales.frame(), prepared(rows).frame())
    assert sales.set_aside["repeated"] == rows.filter(again)["id_mutation"].n_unique() > 0


def test_prepared_sales_pasted_twice_count_once(rows, prepared):
    once = prepared(rows).frame()
    assert_frame_equal(prepared(pl.concat([once, once.tail(3)])).frame(), once)


@pytest.mark.parametrize("where", [LATER, pl.col("code_commune") == "00002"])
@pytest.mark.parametrize("how", ["sorted", "other ids", "no ids"])
def test_an_overlap_that_cannot_be_undone_is_refused(rows, prepared, where, how):
    ids = pl.col("id_mutation") + ("b" if how == "other ids" else "")
    both = pl.concat([rows, rows.filter(where).with_columns(ids)])
    both = {"sorted": both.sort("id_mutation"), "no ids": both.drop("id_mutation")}.get(how, both)
    with pytest.raises(InputError, match=r"every sale (from 2024-07|of commune 00002).* twice"):
        prepared(both)


@pytest.mark.parametrize(("overlap", "says_so"), [(True, True), (True, False), (False, True)])
def test_a_commune_that_merged_between_releases_is_one_commune(rows, prepared, overlap, says_so):
    merged = pl.col("code_commune") == "00002"
    changes = {
        "ancien_code_commune": pl.col("code_commune") if says_so else None,
        "ancien_nom_commune": pl.col("nom_commune") if says_so else None,
        "code_commune": pl.lit("00001"),
        "nom_commune": pl.lit("Sim-Belbourg"),
        "id_parcelle": "00001" + pl.col("id_parcelle").str.slice(5),
    }
    new = rows.with_columns(
        pl.when(merged).then(value).otherwise(name).alias(name) for name, value in changes.items()
    )
    old = rows.filter(pl.col("date_mutation") < ("2024-10" if overlap else "2024-07"))
    compared = pl.col("date", "price", "commune", "commune_name", "reference")
    for files in ([old, new.filter(LATER)], [new.filter(LATER), old]):
        sales = prepared(*files).frame()
        assert_frame_equal(sales.select(compared), prepared(new).frame().select(compared))
        assert set(sales["old_commune"].drop_nulls()) == {"00002"}


@pytest.mark.parametrize(
    ("name", "department"),
    [
        ("zeros-lost-france.csv", 44),
        ("dgfip-nice-2025-h1.txt", 6),
        ("immobilier-france-sample.csv", "52"),
    ],
)
def test_a_department_gives_its_sales_of_the_whole_file(data, name, department):
    path = data / "dvf" / "layouts" / name
    part, whole = (dvf.prepare(path, department=only).frame() for only in (department, None))
    assert 0 < len(part) < len(whole)
    assert_frame_equal(part.drop("id"), whole.filter(department=f"{department:02}").drop("id"))


def test_a_department_that_is_absent_or_may_be_damaged_is_named(geo):
    with pytest.raises(InputError, match="no sale in département 49"):
        dvf.prepare(geo({}), department=["44", "49"])
    with pytest.raises(InputError, match="no sale in département 49"):
        dvf.prepare(geo({}), department=49)
    with pytest.raises(InputError, match="line 4, which has no valid"):
        dvf.prepare(geo({"code_commune": "49007"}, {}, {"code_commune": "abc"}), department=44)
