import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seuil.core.errors import InputError
from seuil.tables.io import delimited
from seuil.tables.io import local_file as storage
from seuil.tables.io.read import read_batches, read_table
from seuil.tables.options import ReadOptions

CLEAN = "label,score,ville\n1,0.5,Créteil\n0,1234.25,Œuilly\n1,-0.125,L'Haÿ\n"
FRENCH = (
    "label;score;ville\r\nVRAI;0,5;Créteil\r\nFAUX;1\u00a0234,25;Œuilly\r\nVRAI;-12,5 %;L’Haÿ\r\n"
)
SAVED = {
    "clean": CLEAN,
    "french": FRENCH,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "sep line": "sep=;\r\n" + FRENCH,
    "title": "Scores, 2024\r\n\r\n" + FRENCH,
    "padded title": "Export;;\r\nDate;01/02/2024;\r\n;;\r\n" + FRENCH,
    "title with a quote": 'Écrans de 5" et plus\n' + CLEAN,
    "blank lines above": "\n\n" + CLEAN,
    "comment": "# made by a model\n" + CLEAN,
    "empty rows": CLEAN.replace("\n0", "\n\n,,\n  \n0") + "\n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separator on rows": CLEAN.replace("\n", ",,\n").replace(",,", "", 1),
    "header spelling": CLEAN.replace("label,score", " Label\u00a0,SCORE "),
    "spaces around quotes": CLEAN.replace(",Créteil", ', "Créteil" ').replace(",0.5", ", 0.5"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "english thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "end of file mark": CLEAN + "\x1a",
}


def values(name, **arguments):
    table = read_table(name, columns=["ville"], numbers=["label", "score"], **arguments)
    labels = table.labels("label").cast(pl.Int64)
    return labels.to_list(), table.numbers("score").to_list(), table.text("ville").to_list()


EXPECTED = ([1, 0, 1], [0.5, 1234.25, -0.125], ["Créteil", "Œuilly", "L'Haÿ"])


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, form):
    assert values(save(SAVED[form])) == EXPECTED


@pytest.mark.parametrize("form", SAVED)
def test_the_header_is_found_without_any_name_to_look_for(save, form):
    table = read_table(save(SAVED[form]))
    assert [name.lower() for name in table.columns] == ["label", "score", "ville"]
    assert len(table) == 3


@pytest.mark.parametrize("text", [CLEAN, FRENCH])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings(save, text, encoding):
    assert values(save(text, encoding=encoding)) == EXPECTED


@pytest.mark.parametrize("word", ["é", "à", "€", "m²", "Œuf", "1\u00a0000", "Noël à Orléans", "°"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_is_enough_to_tell_the_encoding(save, word, encoding):
    assert read_table(save(f"a,b\n1,{word}\n", encoding=encoding)).frame["b"][0] == word


def test_another_encoding_can_be_named(save):
    name = save(CLEAN, encoding="mac-roman")
    assert values(name, options=ReadOptions(encoding="mac-roman")) == EXPECTED
    with pytest.raises(InputError, match="not an encoding"):
        values(name, options=ReadOptions(encoding="klingon"))


def test_mixed_encodings_are_refused_at_their_line(save):
    text = "a,b\n" + "1,é\n" * 9000
    with pytest.raises(InputError, match=r"line 9002: this is not utf-8.*--encoding"):
        read_table(save(text.encode() + b"2,\xe9\n"))


def test_odd_values_after_a_million_rows_are_read(save):
    text = "label;score;ville\n" + "0;1;a\n" * 1_000_000 + "1,0;0,25;Créteil\n"
    labels, scores, towns = values(save(text, encoding="cp1252"))
    assert (len(labels), labels[-1], scores[-1], towns[-1]) == (1_000_001, 1, 0.25, "Créteil")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_on_the_edge_of_a_block_is_read(save, encoding):
    text = "a\n" + "x" * (storage._BLOCK - 3) + "é\n"
    assert read_table(save(text, encoding=encoding)).frame["a"][0][-1] == "é"


def test_lines_are_those_that_a_spreadsheet_shows(save):
    text = 'sep=;\nTitle\n\nlabel;score;note\n1;0,5;"two\nlines"\n\n0;abc;\n'
    with pytest.raises(
        InputError, match=r'data.csv, line 6, column "score": "abc" is not a number'
    ):
        read_table(save(text), numbers=["score"]).numbers("score")


@pytest.mark.parametrize("columns", [["label"], ["label", "score"]])
@pytest.mark.parametrize("row", ["1,0,25", "1,0,,25"])
@pytest.mark.parametrize("above", [0, 500])
def test_surplus_cells_are_never_ignored(save, columns, row, above):
    name = save("label,score\n" + "0,0.5\n" * above + row + "\n0,0.5\n0,0.5\n")
    with pytest.raises(InputError, match=rf"line {above + 2} has \d cells where the header has 2"):
        read_table(name, numbers=columns)


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
def test_quotes_inside_cells_merge_no_rows(save, columns):
    name = save('a,b,c\n1,5" pipe,x\n2,none,y\n3,6" pipe,z\n4,none,w\n')
    assert read_table(name, numbers=columns[:1], columns=columns).numbers("a").to_list() == [
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_an_unclosed_quote_is_named(save, columns):
    with pytest.raises(InputError, match="line 3: a quote opens"):
        read_table(save('a,b\n1,x\n2,"y\n3,z\n'), columns=columns)


def test_a_row_that_is_empty_only_in_the_columns_read_is_missing_not_blank(save):
    table = read_table(save("id,label,score\na,1,0.5\n\nb,,\n"), numbers=["label", "score"])
    with pytest.raises(InputError, match=r"1 missing value, at data\.csv, line 4"):
        table.complete(["label"])


def test_a_row_of_totals_is_refused_but_not_a_company_named_total(save):
    rows = "name,amount\nA,1.5\nB,2\nC,3\n"
    with pytest.raises(InputError, match="line 5 is a row of totals"):
        read_table(save(rows + "Total,6.5\n"), numbers=["amount"])
    with pytest.raises(InputError, match="line 5 is a row of totals"):
        list(read_batches(save(rows + "Total,6.5\n")))
    assert len(read_table(save(rows + "Total,4\n"))) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n,,\n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("a,b\n,\n", "no rows"),
        (",".join(["c"] * 20_001) + "\n1\n", "limit of 20,000"),
        ("x" * 5_000_000, "first line .* longer than the limit"),
        ("a,b\n" + "1,2\n" * 50 + "x" * 5_000_000, "line 52 is longer than the limit"),
        ("".join(f'{{"k{i}": 1}}\n' for i in range(20_001)), "limit of 20,000"),
        ("a,b\n1," + "x" * 1_000_001 + "\n", "line 2: a cell is longer"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 8, "not a table"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_table_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


@pytest.mark.parametrize("odd_row", ['7,"two\nlines"', '7,5" pipe', '7, "a,b"'])
def test_batches_hold_the_same_rows_and_lines_as_one_read(save, monkeypatch, odd_row):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 50)
    name = save("Title\na,b\n" + '01,"x\ny"\n\n' * 30 + odd_row + "\n" + "2,NA\n" * 30)
    whole, batches = read_table(name), list(read_batches(name))
    assert len(batches) > 3
    assert pl.concat(batch.frame for batch in batches).equals(whole.frame)
    lines = [batch.locate(row) for batch in batches for row in range(len(batch))]
    assert lines == [whole.locate(row) for row in range(61)]


CELLS = st.text(alphabet='ab1é ,;"\n\t.=', max_size=6).map("x{}x".format)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_cells_come_back_as_python_wrote_them(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("first", "second"), *rows])
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_table(path, columns=["first", "second"]).frame.rows() == rows


def test_a_file_that_stops_in_mid_row_is_refused(save):
    with pytest.raises(InputError, match="cut short: its last line has 2 of 3 cells"):
        read_table(save(CLEAN + "0,9"))
    assert len(read_table(save(CLEAN + "0,9\n"))) == 4
    assert len(read_table(save(CLEAN + "1,3\n0,9"))) == 5


def test_a_null_character_in_a_cell_does_not_hide_the_separator(save):
    assert read_table(save("a|b\n" + "1|x\n" * 200 + "2|y\0z\n")).columns == ["a", "b"]


def test_the_separator_is_the_one_between_the_wanted_names(save):
    table = read_table(save("first\tsecond\nx,x\tx,x\nx,x\tx,x\n"), columns=["first", "second"])
    assert table.frame.rows() == [("x,x", "x,x")] * 2


def test_a_hard_space_inside_a_name_is_a_space(save):
    table = read_table(save("n,ville\n1,Le Mans\n2,Le\u00a0Mans\n"))
    assert table.text("ville").to_list() == ["Le Mans"] * 2
