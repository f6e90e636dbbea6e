import numpy as np
import polars as pl
import pytest

import seuil
from seuil.tables.identifiers import repeated_identifiers, repeated_identifiers_in_file
from seuil.tables.io.read import open_sources

NUMBERS = np.arange(1000) % 200


@pytest.mark.parametrize(
    "name", ["customer_id", "PatientID", "id_client", "user", "card_number", "order_id", "id"]
)
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.String])
def test_an_identifier_is_reported_only_if_it_repeats(name, dtype):
    assert repeated_identifiers([pl.Series(name, NUMBERS).cast(dtype)]) == [name]
    assert not repeated_identifiers([pl.Series(name, range(1000)).cast(dtype)])


@pytest.mark.parametrize(
    "name", ["region_id", "customer_age", "category_id", "customer_segment", "amount", "Unnamed"]
)
def test_a_category_or_a_quantity_is_no_identifier(name):
    assert not repeated_identifiers([pl.Series(name, NUMBERS), pl.Series(name, NUMBERS).cast(str)])


def test_the_values_count_as_well_as_the_header():
    table = pl.DataFrame(
        {
            "household": [f"H{number:04}" for number in NUMBERS],
            "place": [f"{'abcdefghij'[n % 10]}{'klmnopqrst'[n // 10 % 10]}ville" for n in NUMBERS],
            "store_id": NUMBERS % 30,
            "patient": NUMBERS % 30,
            "card": NUMBERS / 7,
            "user_id": np.where(NUMBERS < 100, 0, np.arange(1000)),
            "client_id": [None] * 1000,
        }
    )
    assert repeated_identifiers(table) == ["household", "patient"]


def test_the_first_rows_show_repeats_that_are_scattered_over_a_long_table():
    rng = np.random.default_rng(0)
    shuffled = pl.Series("customer", rng.permutation(np.arange(1_000_000) // 3)[:10_000])
    assert not repeated_identifiers([shuffled])
    assert repeated_identifiers([shuffled], 1_000_000) == ["customer"]
    few_neighbours = pl.Series("customer", np.sort(np.append(np.arange(9900), np.arange(100))))
    assert not repeated_identifiers([few_neighbours], 1_000_000)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_is_judged_by_the_columns_that_are_named_like_identifiers(tmp_path, kind):
    table = pl.DataFrame(dict.fromkeys(["customer_id", "region_id", "age", "user"], NUMBERS))
    getattr(table, f"write_{kind}")(path := tmp_path / f"rows.{kind}")
    assert repeated_identifiers_in_file(open_sources(path)[0], ["user"], 1000) == ["customer_id"]


def test_explain_errors_names_the_column_and_none_of_its_values():
    y, s = np.arange(1000) % 3 == 0, np.random.default_rng(0).random(1000)
    customer = [f"C{number + 77000}" for number in NUMBERS]
    found = seuil.explain_errors(y, s, {"customer": customer}, 0.5)
    assert [(c.code, c.values) for c in found.caveats] == [
        ("repeated-identifier", {"column": "customer"})
    ]
    assert "groups=" in found.message
    assert "C77" not in found.message + str(found.to_dict())
    assert not seuil.explain_errors(y, s, {"customer": customer}, 0.5, groups=customer).caveats
