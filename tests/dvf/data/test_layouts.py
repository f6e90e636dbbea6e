import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seuil import InputError, dvf
from seuil.tables.io.write import write_table

RAW = (
    "Date mutation|Nature mutation|Valeur fonciere|Code departement|Code commune|Section|No plan|"
    "Code type local|Surface reelle bati|Nature culture|Surface terrain"
)


@pytest.fixture
def layouts(data):
    return data / "dvf" / "layouts"


def raw_file(folder, *rows):
    path = folder / "raw.txt"
    path.write_text("\n".join([RAW, *rows]))
    return path


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("dgfip-ain-2020.txt", 43, ("01344", "house", 201, 350_750, "01344000AC1621")),
        ("dgfip-nice-2025-h1.txt", 3692, ("06088", "flat", 17, 120_200, "06088000LS4644")),
        ("immobilier-france-sample.csv", 97, ("52448", "house", 45, 32_000, "52448000EN6460")),
        ("map-export-betton.csv", 157, ("35024", "flat", 80, 184_000, "35024000AD3817")),
        (
            "map-export-saint-etienne-du-rouvray.csv",
            103,
            ("76575", "house", 82, 178_000, "76575000AC6657"),
        ),
        ("zeros-lost-france.csv", 618, ("44109", "flat", 82, 280_000, "44109000LT7538")),
    ],
)
def test_every_layout_gives_the_one_table(layouts, name, count, first):
    sales = dvf.prepare(layouts / name).frame()
    assert len(sales) == count
    assert sales.select("commune", "kind", "surface", "price", "parcel").row(0) == first
    assert sales["commune"].str.contains(r"^(\d\d|2A|2B)\d{3}$").all()
    assert sales.select(pl.col("commune").str.starts_with(pl.col("department")).all()).item()


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("dgfip-nice-2025-h1.txt", ("234", "AV 3722", "06000")),
        ("immobilier-france-sample.csv", ("74", "RUE 5904", "52100")),
        ("zeros-lost-france.csv", ("779", "RUE 2661", "44000")),
    ],
)
def test_sales_keep_their_address_and_do_not_show_it(layouts, name, address):
    sales = dvf.prepare(layouts / name)
    assert sales.frame().select("number", "street_name", "postcode").row(0) == address
    assert address[1] not in f"{sales!r}{sales._repr_html_()}{sales.to_dict()}"


def test_a_spreadsheet_gives_the_sales_of_the_file_that_it_saved(layouts):
    files = [layouts / "geo-toulon-2024.csv", layouts / "spreadsheet-toulon-2024-2025.csv"]
    original, saved = (dvf.prepare(file).frame() for file in files)
    assert_frame_equal(original, saved.filter(pl.col("date").dt.year() == 2024))
    assert_frame_equal(dvf.prepare(files).frame(), saved)


def test_a_damaged_file_is_refused_with_the_count_and_first_line(layouts):
    with pytest.raises(InputError, match=r"3,882 of its 5,341 rows.*toulon\.csv, line 1461"):
        dvf.prepare(layouts / "damaged-toulon.csv")


def test_on_request_a_damaged_row_takes_its_transaction_with_it(geo):
    path = geo({}, {"id_parcelle": None, "code_type_local": None}, {"id_mutation": "2024-2"})
    sales = dvf.prepare(path, drop_missing=True)
    assert (sales.frame()["id"].to_list(), sales.set_aside["damaged"]) == (["2024-2"], 1)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("date_mutation", "2204-01-08"),
        ("code_commune", "abc"),
        ("code_commune", "441090"),
        ("nature_mutation", "Vnete"),
    ],
)
def test_an_impossible_date_commune_or_nature_is_damage(geo, column, cell):
    with pytest.raises(InputError, match=f'1 of its 2 rows.*line 3, which has no valid "{column}"'):
        dvf.prepare(geo({}, {column: cell}))


@pytest.mark.parametrize(("column", "cell"), [("latitude", "4310.7"), ("surface_terrain", "inf")])
def test_an_impossible_position_or_land_names_its_line(geo, column, cell):
    with pytest.raises(InputError, match=f'line 2, column "{column}" holds "{cell}"'):
        dvf.prepare(geo({column: cell}))


def test_a_spreadsheets_dates_tell_their_order_or_it_is_asked_for(geo):
    march = {"date_mutation": "03/05/2024"}
    sales = dvf.prepare(geo(march, {"date_mutation": "03/15/2024"}))
    assert sales.frame()["date"].dt.month().to_list() == [3, 3]
    with pytest.raises(InputError, match="--dates day-first"):
        dvf.prepare(geo(march))


def test_a_price_that_is_no_number_names_its_line(geo):
    with pytest.raises(InputError, match=r'line 3, column "valeur_fonciere": "cher"'):
        dvf.prepare(geo({}, {"valeur_fonciere": "cher"}))


@pytest.mark.parametrize(
    ("department", "number", "expected"),
    [
        ("1", "72", ("01", "01072")),
        ("2A", "4", ("2A", "2A004")),
        ("971", "5", ("971", "97105")),
        ("974", "411", ("974", "97411")),
        ("75", "115", ("75", "75115")),
    ],
)
def test_raw_files_give_insee_codes(tmp_path, department, number, expected):
    path = raw_file(tmp_path, f"02/03/2024|Vente|90000,50|{department}|{number}|B|7|2|40||")
    sale = dvf.prepare(path).frame()
    assert sale.select("department", "commune").row(0) == expected
    assert sale.select(pl.col("date").dt.month(), "price").row(0) == (3, 90_000.5)


def test_markers_of_empty_cells_are_no_codes_but_a_section_may_look_like_one(layouts, tmp_path):
    sales = dvf.prepare(layouts / "map-export-betton.csv").frame()
    assert sales["old_commune"].count() == sales["number"].str.contains("None").sum() == 0
    path = raw_file(tmp_path, "02/03/2024|Vente|90000,50|44|109|NA|7|2|40||")
    assert dvf.prepare(path).frame()["parcel"].item() == "44109000NA0007"


def test_in_raw_files_only_adjacent_rows_are_one_sale(tmp_path):
    flat, shed = (f"02/03/2024|Vente|90000,00|44|109|B|7|{kind}|40||" for kind in (2, 3))
    path = raw_file(tmp_path, flat, shed, flat.replace("90000", "80000"), flat)
    sales = dvf.prepare(path).frame()
    assert sorted(sales["outbuildings"]) == [0, 0, 1]
    assert sales["id"].n_unique() == 3
    with zipfile.ZipFile(tmp_path / "raw.txt.zip", "w") as archive:
        archive.write(path, "ValeursFoncieres-2024.txt")
    assert_frame_equal(dvf.prepare(tmp_path / "raw.txt.zip").frame(), sales)


@pytest.mark.parametrize(
    ("code", "parcel", "expected"),
    [("1313", "01313", "01313"), ("1313.0", "01313", "01313"), (None, "2B167", "2B167")],
)
def test_codes_that_were_taken_for_numbers_come_back(geo, code, parcel, expected):
    sales = dvf.prepare(geo({"code_commune": code, "id_parcelle": f"{parcel}000AB0001"}))
    assert sales.frame()["commune"].item() == expected


@pytest.mark.parametrize("name", ["sales.parquet", "sales.csv"])
def test_prepared_sales_read_back_the_same(sales, label, tmp_path, name):
    write_table(sales.frame(), tmp_path / name)
    assert_frame_equal(dvf.prepare(tmp_path / name, label).frame(), sales.frame())


def test_a_header_may_be_spelled_with_spaces_underscores_or_accents(tmp_path, geo):
    spaced = pl.read_csv(geo({})).rename(lambda name: name.replace("_", " ").title())
    spaced.write_csv(tmp_path / "spaced.csv")
    assert_frame_equal(dvf.prepare(tmp_path / "spaced.csv").frame(), dvf.prepare(geo({})).frame())
    header = RAW.lower().replace(" ", "_").replace("fonciere", "foncière")
    (tmp_path / "raw.txt").write_text(
        f"{header}\n02/03/2024|Vente|90000|44|109|B|7|2|40||", "utf-8"
    )
    assert dvf.prepare(tmp_path / "raw.txt").frame()["price"].item() == 90_000


def test_a_file_of_another_kind_is_named(tmp_path, geo):
    (tmp_path / "scores.csv").write_text("label,score\n1,0.5\n")
    with pytest.raises(InputError, match="is not a DVF file"):
        dvf.prepare(tmp_path / "scores.csv")
    pl.read_csv(geo({})).drop("valeur_fonciere").write_csv(tmp_path / "cut.csv")
    with pytest.raises(InputError, match='geo-dvf file, but lacks "valeur_fonciere"'):
        dvf.prepare(tmp_path / "cut.csv")
