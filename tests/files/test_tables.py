import csv
import datetime
import io

import numpy as np
import openpyxl
import pytest

from rgcv_framework import InputError
from rgcv_framework.files import tables

X, Y = [1, 2, 3, 4], [0.5, -1234.25, np.nan, 8]


def as_workbook(*sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        page = book.create_sheet()
        for row in rows:
            page.append(row)
    book.save(buffer)
    return buffer.getvalue()


PLAIN = "x,Größe\n1,0.5\n2,-1234.25\n3,\n4,8\n"
SPELLINGS = {
    "plain": PLAIN,
    "semicolons": "x;Größe\r\n1;0,5\r\n2;-1.234,25\r\n3;NA\r\n4;8",
    "tabs": "X\tGRÖSSE \r1\t0,5\r2\t\N{MINUS SIGN}1\N{NO-BREAK SPACE}234,25\r3\t#N/A\r4\t8\r",
    "spaces": "x Größe\n1  0.5\n 2 -1234.25\n3 nan\n4 8\n",
    "accounts": 'x, Größe\n1, 0.5\n2, "(1,234.25)"\n3, -\n4, 8e0\n',
    "titles": "Run 7, by Ann\nSamples,4\n\nx,Größe\n(s),(m)\n1,0.5\n\n2,-1234.25\n# pause\n3\n4,8\n,\nTotal,7\n",
    "stated": "sep=;\nx;Größe;\n1;0.5;\n2;-1'234.25;\n3;;\n4;8;\n",
    "joined": "x,Größe\n1,0.5\n2,-1234.25\nx,Größe\n3,\n4,8\nSource: a lab\n",
    "numpy": "# " + PLAIN,
    "windows": PLAIN.encode("cp1252"),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "workbook": as_workbook(
        [["Notes"]], [["Run 7"], [], ["x", "Größe"], [1, 0.5], [2, -1234.25], [3], [4, "8"]]
    ),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("wanted", [(), ("x", "größe")])
def test_every_spelling_gives_the_same_numbers_in_and_out(read, content, wanted):
    table = read(content, wanted)
    for suffix in (None, ".csv", ".tsv", ".xlsx"):
        again = read(tables.encode(table, {"fit": np.arange(4) - 1.5}, suffix), wanted) if suffix else table
        np.testing.assert_array_equal(again.numbers(again.find("x")), X)
        np.testing.assert_array_equal(again.numbers(again.find("größe")), Y)
        if suffix:
            np.testing.assert_array_equal(again.numbers(again.find("fit")), np.arange(4) - 1.5)


def test_a_table_needs_no_header(read):
    table = read("1,0.5\n2,-1234.25\n3,\n4,8\n")
    np.testing.assert_array_equal(table.numbers(table.find("2")), Y)


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        (["2024-01-02", "2024-01-31"], {}),
        (["02/01/2024", "31/01/2024"], {}),
        (["1/2/2024", "1/31/2024 12:00 AM"], {}),
        (["02.01.2024", "31.01.24"], {}),
        (["2 Jan 2024", "January 31, 2024"], {}),
        (["20240102", "20240131"], {}),
        (["2024-01-02T01:00+01:00", "2024-01-31T00:00Z"], {}),
        (["24/01/02", "24/01/31"], {"date_order": "ymd"}),
    ],
)
def test_dates(read, cells, reading):
    table = read("day;y\n" + "".join(f"{cell};1\n" for cell in [*cells, ""]), **reading)
    np.testing.assert_array_equal(table.positions(0), np.array(["2024-01-02", "2024-01-31", "NaT"], "M8[us]"))


def test_workbook_dates_and_clock_times(read):
    rows = [[datetime.datetime(2024, 1, day, 6), datetime.time(1, day), 1] for day in (2, 3)]
    table = read(as_workbook([["day", "time", "y"], *rows]))
    assert table.positions(0).tolist() == [row[0] for row in rows]
    assert table.positions(1).tolist() == [3720, 3780]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1;1.234\n2;987\n", r"line 2, column 'y': '1.234' could mean 1.234 or 1234; add --decimal"),
        ('x,y\n1,987\n2,"1,234"\n', r"line 3.*'1,234' could mean"),
        ("x;y\n1;1,5\n2;2,5\n3;3.5\n", r"line 4.*'3.5' does not suit the decimal comma"),
        ("x,y\n01/02/2024,1\n01/03/2024,2\n", r"line 2.*'01/02/2024'.*--date-order"),
        ("x,y\n13/02/2024,1\n02/13/2024,2\n", r"line 3.*not a valid date"),
        ("x,y\n1,1\n2,about 5\n3,3\n4,4\n", r"line 3.*'about 5' is not a finite number"),
        ("x,y\n1,1\n2,2\n3,3\n4,oops\n", r"line 5.*'oops'"),
        ("x,y\n1,1\n2,inf\n3,3\n4,4\n", r"line 3.*'inf'"),
        ("x,y\n1,1\n2,10²\n3,3\n4,4\n", r"line 3.*'10²' is not a finite number"),
        ("x,y\n1,1\n2,1_2\n3,3\n4,4\n", r"line 3.*'1_2' is not a finite number"),
        ("x,y\n1,5%\n2,0.06\n", r"line 3.*another unit"),
        ("x,y\n1,1\n2,2,5\n3,3\n", r"line 3 has 3 cells"),
        ('x,y,note\n1,1,"a\n2,2,b\n3,3,c\n', r"line 2 has a quote"),
        ("x,y\n", "no column of numbers"),
        ("", "empty"),
        (bytes(range(256)), "not a table"),
        (b"PK\x03\x04 cut", "not a readable"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(read, content, message):
    with pytest.raises(InputError, match=message):
        table = read(content)
        table.positions(0), table.numbers(1)


def test_an_option_or_another_column_settles_the_decimal_mark(read):
    assert read("x;y\n1;1.234\n2;987\n", decimal=",").numbers(1).tolist() == [1234, 987]
    assert read("x;y\n1;1.234\n2;987\n", decimal=".").numbers(1).tolist() == [1.234, 987]
    assert read("x;y\n1,5;1.234\n2;987\n").numbers(1).tolist() == [1234, 987]
    assert read("x,y\n1,1.234\n2,987\n").numbers(1).tolist() == [1.234, 987]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-8-sig"])
def test_the_output_keeps_what_was_written(read, encoding):
    text = "Опыт\r\n\r\nx;fit;имя\r\n001;1,50;Юля\r\n;;\r\n2;;Я\r\nTotal;1,50;\r\n"
    expected = "Опыт\r\n\r\nx;fit;имя;fit_2\r\n001;1,50;Юля;-0,25\r\n;;;\r\n2;;Я;\r\nTotal;1,50;;\r\n"
    assert tables.encode(
        read(text.encode(encoding)), {"fit": np.array([-0.25, np.nan])}, ".csv"
    ) == expected.encode(encoding)


def test_a_workbooks_own_numbers_are_never_in_doubt(read):
    table = read(as_workbook([["x", "y"], ["1,5", 1.234], [2.125, 987], ["3,5", 5]]))
    assert [table.numbers(0).tolist(), table.numbers(1).tolist()] == [[1.5, 2.125, 3.5], [1.234, 987, 5]]


def test_another_encoding_can_be_named(read):
    assert read("x,имя\n1,2\n".encode("cp1251"), encoding="cp1251").find("ИМЯ") == 1


def test_formulas_stay_text_and_negative_numbers_stay_numbers(read):
    notes = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "a\r=1"]
    text = "x,y,=name\n" + "".join(f'{i},-1e-3,"{note}"\n' for i, note in enumerate(notes))
    added = {"fit": -np.ones(len(notes))}
    rows = list(csv.reader(io.StringIO(tables.encode(read(text), added, ".csv").decode(), newline="")))
    assert [row[2] for row in rows] == ["'" + note for note in ["=name", *notes[:-1]]] + notes[-1:]
    assert {(row[1], row[3]) for row in rows[1:]} == {("-1e-3", "-1.0")}
    page = openpyxl.load_workbook(io.BytesIO(tables.encode(read(text), added, ".xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in page[2]] == [
        (0, "n"),
        (-1e-3, "n"),
        ("=1+1", "s"),
        (-1, "n"),
    ]


def test_a_workbook_keeps_its_sheets_and_types(read):
    day = datetime.datetime(2024, 1, 2)
    table = read(as_workbook([["x", "y", "note"], [day, 1, "=1+1"], [day, 2, "007"]], [["other"]]))
    book = openpyxl.load_workbook(io.BytesIO(tables.encode(table, {"fit": np.array([1.5, 2.5])}, ".xlsx")))
    assert list(book.worksheets[0].values)[1:] == [(day, 1, "=1+1", 1.5), (day, 2, "007", 2.5)]
    assert book.worksheets[0]["C2"].data_type == "s"
    assert book.worksheets[1]["A1"].value == "other"


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        ("table", "MAX_TEXT_BYTES", PLAIN),
        ("grid", "MAX_CELLS", PLAIN),
        ("workbook", "MAX_WORKBOOK_BYTES", SPELLINGS["workbook"]),
    ],
    ids=["bytes", "cells", "unzipped"],
)
def test_size_limits(read, monkeypatch, module, limit, content):
    monkeypatch.setattr(f"rgcv_framework.files.tables.{module}.{limit}", 5)
    with pytest.raises(InputError, match="limit"):
        read(content)
