import csv
import io
import random

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from seuil.core.errors import InputError
from seuil.tables.io import csv_rows, delimited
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
    "R's write.table": '"label" "score" "ville"\n'
    + '1 0.5 "Créteil"\n0 1234.25 "Œuilly"\n1 -0.125 "L\'Haÿ"\n',
    "blank line under the header": CLEAN.replace("\n", "\n\n", 1),
    "trailing separator on the header": CLEAN.replace("\n", ",\n", 1),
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
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_encodings(save, text, encoding):
    assert values(save(text, encoding=encoding)) == EXPECTED


@pytest.mark.parametrize("word", ["é", "à", "€", "m²", "Œuf", "1\u00a0000", "Noël à Orléans", "°"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_is_enough_to_tell_the_encoding(save, word, encoding):
    assert read_table(save(f"a,b\n1,{word}\n", encoding=encoding)).frame["b"][0] == word


def test_another_encoding_can_be_named(save):
    name = save(CLEAN, encoding="mac-roman")
    assert values(name, options=ReadOptions(encoding="mac-roman")) == EXPECTED
    assert values(save(CLEAN, "bare.csv", "utf-16-le")) == EXPECTED
    assert values("bare.csv", options=ReadOptions(encoding="utf-16-le")) == EXPECTED
    with pytest.raises(InputError, match="line 2: this is not utf-8"):
        values(name, options=ReadOptions(encoding="utf-8"))
    with pytest.raises(InputError, match="not an encoding"):
        values(name, options=ReadOptions(encoding="klingon"))


def test_mixed_encodings_are_refused(save):
    with pytest.raises(InputError, match=r"one known encoding.*--encoding"):
        read_table(save("a,b\n1,é\n".encode() + b"2,\xe9\n"))


def test_an_accent_past_the_sample_is_refused_at_its_line(save, monkeypatch):
    monkeypatch.setattr(storage, "_SAMPLE", 1000)
    name = save("a,b\n" + "1,x\n" * 9000 + "2,é\n", encoding="cp1252")
    with pytest.raises(InputError, match=r"line 9002: this is not utf-8.*--encoding"):
        read_table(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("shift", range(4))
def test_the_sample_may_end_within_a_character(save, monkeypatch, encoding, shift):
    monkeypatch.setattr(storage, "_SAMPLE", 1000)
    name = save("a,b" + "b" * shift + "\n" + "1,é€x\n" * 400, encoding=encoding)
    assert read_table(name).frame.row(-1) == ("1", "é€x")


def test_odd_values_after_a_million_rows_are_read(save):
    text = "label;score;ville\n" + "0;1;a\n" * 1_000_000 + "1,0;0,25;Créteil\n"
    labels, scores, towns = values(save(text, encoding="cp1252"))
    assert (len(labels), labels[-1], scores[-1], towns[-1]) == (1_000_001, 1, 0.25, "Créteil")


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


SALES = "name,amount,rate\n" + "".join(f"n{i},{10 + i}.5,0.{i}\n" for i in range(1, 9))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (SALES + "Total,120,\n", 10),
        (SALES + "Total 2024,120,0.45\n", 10),
        (SALES + "Sous-total,120,\nx,1,1\nSous-total,1,\n", 10),
        (SALES + "TOTAL,120,\n\nSource: survey,,\n", 10),
        (SALES.replace("n3", "Total") + "Total,120,\n", 10),
        (SALES + ",120,\n", 10),
        (SALES.replace("\n", "\nGrand total,120,\n", 1), 2),
        (SALES.replace(",", ";").replace(".", ",") + "Totaux;120,00 €;\n", 10),
    ],
    ids=[
        "last",
        "dated",
        "subtotal",
        "above a note",
        "and a company",
        "no word",
        "first",
        "french",
    ],
)
def test_a_row_of_totals_is_refused_wherever_batches_end(save, monkeypatch, text, line):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 30)
    monkeypatch.setattr(csv_rows, "_BLOCK_BYTES", 20)
    with pytest.raises(InputError, match=f"line {line} is a row of totals"):
        read_table(save(text), numbers=["rate"])
    with pytest.raises(InputError, match=f"line {line} is a row of totals"):
        next(read_batches(save(text)))


def test_a_subtotal_far_from_the_end_is_refused_when_whole_rows_are_read(save):
    with pytest.raises(InputError, match="line 10 is a row of totals"):
        read_table(save(SALES + "Sous-total,120,\n" + "x,1,1\n" * 50))


def test_a_total_in_a_typed_file_is_refused_when_whole_rows_are_read(save):
    pl.read_csv(save(SALES + "Total,120,\n")).write_parquet("sales.parquet")
    with pytest.raises(InputError, match="row 9 is a row of totals"):
        read_table("sales.parquet")


@pytest.mark.parametrize(
    "rows", ["\nB,0,0.7\n", "B,no,low\n" * 3], ids=["a blank line", "no number"]
)
def test_stray_quotes_are_seen_whatever_they_swallow(save, rows):
    with pytest.raises(InputError, match="line 3: a quote opens a cell that swallows"):
        read_table(save(f'shop,y,s\nA,1,0.9\n"B,0,0.8\n{rows}C",0,0.1\nD,0,0.3\n'))


def test_a_sparse_row_that_equals_a_sum_by_chance_is_a_row(save):
    assert len(read_table(save("id,lots,x,y\n" + ",1,,\n" * 5 + ",5,,\n,2,,\n"))) == 7


def test_a_company_named_total_is_a_row(save):
    assert len(read_table(save(SALES + "Total,14,0.2\n"))) == 9
    assert len(read_table(save("name,pumps,sales\nA,1,50\nB,2,70\nTotal,3,60\n"))) == 3


def test_a_category_named_like_a_total_may_equal_a_sum_of_gains_and_losses(save):
    draws = random.Random(0)
    rows = [f"{draws.choice(['Somme', 'Oise'])},{draws.randint(-3, 3)}\n" for _ in range(400)]
    assert len(read_table(save("area,change\n" + "".join(rows)))) == 400
    with pytest.raises(InputError, match="line 8 is a row of totals"):
        read_table(save("area,change\n" + "a,5.5\nb,-4\n" * 3 + "Total,4.5\n"))


@pytest.mark.parametrize("header", ["a,b", "a,b,,"])
@pytest.mark.parametrize("ends", [["", ",,"], [",,", ""], ["", ",", ","]])
def test_separators_after_some_rows_change_nothing(save, header, ends):
    text = header + "\n" + "".join(f"{i},x{ends[i % len(ends)]}\n" for i in range(30))
    expected = [(str(i), "x") for i in range(30)]
    assert read_table(save(text)).frame.rows() == expected
    assert [row for batch in read_batches(save(text)) for row in batch.frame.rows()] == expected


@pytest.mark.parametrize(
    "text",
    ["a,b,c\n1,2,\n1,2,3\nDoe, J,2,\n", "a,b,\n1,2,\n1,2,\n2,\n", "a,b,\n1,25,\n1,25,\n1,2"],
    ids=["a shift hidden by a blank", "a lost cell", "a cut"],
)
def test_trailing_separators_hide_no_fault(save, text):
    with pytest.raises(InputError, match=r"line 4 has \d cells"):
        read_table(save(text))


def test_falling_scores_may_end_in_a_bare_zero(save):
    text = "y,s\n" + "".join(f"1,{i / 307:.6f}\n" for i in range(300, 0, -1))
    assert len(read_table(save(text + "0,0"))) == 301
    with pytest.raises(InputError, match="seems cut short"):
        read_table(save(text[: text.index("1,0.2") + 3]))


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
@pytest.mark.parametrize("later", ["", "1,2,3,4\n"])
def test_a_row_that_lost_a_cell_is_named_even_if_another_has_one_more(save, columns, later):
    name = save("a,b,c\n" + "1,2,3\n" * 150 + "1,3\n" + later + "1,2,3\n")
    with pytest.raises(InputError, match="line 152 has 2 cells where the header has 3"):
        read_table(name, numbers=columns)
    with pytest.raises(InputError, match="line 152 has 2 cells"):
        list(read_batches(name, numbers=columns))


def test_unquoted_decimal_commas_are_not_taken_for_row_names(save):
    with pytest.raises(InputError, match="line 2 has 4 cells where the header has 3"):
        read_table(save("id,y,s\na,1,0,25\nb,0,0,75\n"), numbers=["y", "s"])


@pytest.mark.parametrize("opening", ['"', '"Le Bistrot'])
def test_two_stray_quotes_swallow_no_row(save, opening):
    with pytest.raises(InputError, match="line 3: a quote opens a cell that swallows"):
        read_table(save(f'shop,y,s\nA,1,0.9\n{opening},0,0.8\nB,0,0.7\nC",0,0.1\nD,0,0.3\n'))


def test_an_address_on_two_lines_is_one_cell(save):
    address = "12 rue Haute\nBât. A, 3e, Nantes"
    assert read_table(save(f'y,s,to\n1,0.5,"{address}"\n0,0.1,x\n')).frame["to"][0] == address


@pytest.mark.parametrize("separator", ",; \t")
def test_a_file_with_no_header_has_numbered_columns(save, separator):
    name = save("".join(f"0.{i}5{separator}{i % 2}\n" for i in range(9)), encoding="utf-8-sig")
    for table in (read_table(name), read_table(name, numbers=["column 1", "column 2"])):
        assert (table.columns, len(table)) == (["column 1", "column 2"], 9)
        assert (table.numbers("column 1")[0], table.locate(0)) == (0.05, "data.csv, line 1")


def test_numbers_can_be_names(save):
    assert read_table(save("0,1,2\n5,3,4\n")).columns == ["0", "1", "2"]
    assert read_table(save("0,1\n5,3\n"), columns=["1"]).frame.rows() == [("3",)]


@pytest.mark.parametrize("quote", ['"', ""])
def test_the_row_names_of_r_have_no_header(save, quote):
    text = '"y" "s"\n"1" 0 0.25\n"2" 1 NA\n"3" 1 0.5\n'.replace('"', quote)
    for table in (read_table(save(text)), read_table(save(text), columns=["y"], others=True)):
        assert table.columns == ["column 1", "y", "s"]
        assert table.numbers("s").to_list() == [0.25, None, 0.5]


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
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 8, "not a table"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_table_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text))


@pytest.mark.parametrize("odd_row", ['7,"two\nlines"', '7,5" pipe', '7, "a,b"'])
def test_batches_hold_the_same_rows_and_lines_as_one_read(save, monkeypatch, odd_row):
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 50)
    monkeypatch.setattr(csv_rows, "_BLOCK_BYTES", 20)
    name = save("Title\na,b\n" + '01,"x\ny"\n\n' * 30 + odd_row + "\n" + "2,NA\n" * 30)
    whole, batches = read_table(name), list(read_batches(name))
    assert len(batches) > 3
    assert pl.concat(batch.frame for batch in batches).equals(whole.frame)
    lines = [batch.locate(row) for batch in batches for row in range(len(batch))]
    assert lines == [whole.locate(row) for row in range(61)]


TOWNS = ["Eu", "Nantes", "Le Mans", "Rennes", "Angers"]
CELLS = st.text(alphabet='ab1é ,;"\n\t.=', max_size=6).map("x{}x".format)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_cells_come_back_as_python_wrote_them(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("first", "second"), *rows])
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_table(path, columns=["first", "second"]).frame.rows() == rows


@pytest.mark.parametrize(
    "cells", [lambda r: r.random(), lambda r: f"{r.random():.4f}", lambda r: r.choice(TOWNS)]
)
def test_a_file_that_stops_in_its_last_cell_is_refused(save, cells):
    draws = random.Random(0)
    text = "y,v\n" + "".join(f"1,{cells(draws)}\n" for _ in range(300))
    assert len(read_table(save(text[:-1]))) == 300
    assert len(read_table(save(text + "1,NA"))) == 301
    cut = text[: text.rindex(",") + 4]
    with pytest.raises(InputError, match="seems cut short"):
        read_table(save(cut))
    assert len(read_table(save(cut + "\n"))) == 300


def test_a_file_that_stops_in_mid_row_is_refused(save):
    with pytest.raises(InputError, match="line 5 has 2 cells"):
        read_table(save(CLEAN + "0,9"))


@example([["\n"], ["", "", "a", ""]])
@example([["", "", "a", ""], ["", "", ",", ","]])
@given(st.lists(st.lists(st.text('a ,"\n', max_size=4), min_size=1, max_size=4), max_size=6))
def test_any_text_gives_the_rows_that_python_reads_or_a_refusal(tmp_path_factory, rows):
    text = io.StringIO()
    csv.writer(text).writerows([["x", "y", "z"]] * 9 + rows)
    path = tmp_path_factory.getbasetemp() / "ragged.csv"
    path.write_bytes(b"sep=,\r\n" + text.getvalue().encode())
    filled = [row for row in rows if "".join(row).strip()]
    if all(row[2:3] and row[2].strip() for row in filled):
        filled = [row[:3] if row[3:] == [""] else row for row in filled]
    if all(len(row) == 3 for row in filled):
        read = read_table(path).frame.fill_null("").rows()[8:]
        assert [list(row) for row in read] == filled
    else:
        with pytest.raises(InputError, match="where the header has 3"):
            read_table(path)


@pytest.mark.parametrize("title", ["", "Export des scores, mars 2024\n\n"])
def test_the_spaces_and_commas_of_french_prices_are_no_separators(save, title):
    text = title + "y;prix en €;score\n" + "1;1 234,50 €;0,125\n" * 30
    assert read_table(save(text)).features().row(0) == (1, 1234.5, 0.125)


def test_a_null_character_in_a_cell_does_not_hide_the_separator(save):
    assert read_table(save("a|b\n" + "1|x\n" * 200 + "2|y\0z\n")).columns == ["a", "b"]


def test_the_separator_is_the_one_between_the_wanted_names(save):
    table = read_table(save("first\tsecond\nx,x\tx,x\nx,x\tx,x\n"), columns=["first", "second"])
    assert table.frame.rows() == [("x,x", "x,x")] * 2


def test_a_hard_space_inside_a_name_is_a_space(save):
    table = read_table(save("n,ville\n1,Le Mans\n2,Le\u00a0Mans\n"))
    assert table.text("ville").to_list() == ["Le Mans"] * 2
