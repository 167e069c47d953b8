"""Tables as instruments, agencies and other programs write them."""

import csv
import io

import numpy as np
import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from rgcv_framework import InputError
from rgcv_framework.files import tables

DATA = np.array([[400 + i / 2, 100 + 7 * i % 11, 0.25 * i] for i in range(8)])
NAMES = ["time", "level", "spread"]


def rows(delimiter, data=DATA, names=None):
    cells = [[f"{value:g}" for value in row] for row in data]
    return "".join(
        delimiter.join([*(names[i : i + 1] if names else []), *row]) + "\n" for i, row in enumerate(cells)
    )


def columns(table, names):
    return np.column_stack([table.numbers(table.find(name)) for name in names])


QUOTED = [f'"{2 * i + 1}"' for i in range(8)]
HEADED = {
    "savetxt": "# time level spread\n" + rows(" "),
    "savetxt with commas": "# time level spread\n" + rows(","),
    "savetxt with tabs": "# time level spread\n" + rows("\t"),
    "commas over spaces": "# time, level, spread\n" + rows(" "),
    "no space after the mark": "#time level spread\n" + rows(" "),
    "a tab after the mark": "#\ttime\tlevel\tspread\n" + rows("\t"),
    "matlab": "% Run 7 of the day\n% time level spread\n" + rows("   "),
    "a label": "# Columns: time level spread\n" + rows(" "),
    "a sentence below": "# time level spread\n# level against time\n" + rows(" "),
    "a sentence above": '# The level, in "mm, over time, with its spread\ntime,level,spread\n' + rows(","),
    "a sentence between": "time level spread\n# measured near Bern\n" + rows(" "),
    "units in a comment": "# time level spread\n# (s) (m) (m)\n" + rows(" "),
    "formats": "# US data\ntime\tlevel\tspread\n5s\t16N\t14n\n" + rows("\t"),
    "no units": "time,level,spread\n,-,-\n" + rows(","),
    "units that could be names": "#time level spread\n#sec volts m/s\n" + rows(" "),
    "words after the values": "time level spread\n" + rows(" ").replace("0.5\n", "0.5 only provisional\n"),
    "joined with a mark": "\ufefftime,level,spread\n"
    + rows(",", DATA[:4])
    + "\ufefftime,level,spread\n"
    + rows(",", DATA[4:]),
    "a rule": "time  level  spread\n----  -----  ------\n" + rows("   "),
    "write.table": '"time" "level" "spread"\n' + rows(" ", names=QUOTED),
    "write.table with commas": '"time","level","spread"\n' + rows(",", names=QUOTED),
    "write.table unquoted": "time\tlevel\tspread\n" + rows("\t", names=list("12345678")),
    "write.table with names": "time level spread\n" + rows(" ", names=list("abcdefgh")),
    "row numbers": "#,time,level,spread\n" + rows(",", names=list("12345678")),
    "settings": "Operator,Ann\nGain,5\nDate,2024-01-31\n\ntime,level,spread\n"
    + rows(",")
    + "\nLamp,3\nEnd\n",
    "long notes": "A note, with 2 commas, here\n" * 400 + "time level spread\n" + rows(" "),
    "decimal commas": "time level spread\n" + rows(" ").replace(".", ","),
    "remarks": "time level spread\n" + rows(" ").replace("0.5\n", "0.5 # lamp on\n"),
}


@pytest.mark.parametrize("content", HEADED.values(), ids=HEADED)
@pytest.mark.parametrize("wanted", [(), ("time", "level")])
def test_each_name_finds_its_own_column_in_and_out(read, content, wanted):
    table = read(content, wanted)
    np.testing.assert_array_equal(columns(table, NAMES), DATA)
    for suffix in (".txt", ".csv", ".xlsx"):
        again = read(tables.encode(table, {"fit": DATA[:, 1] / 4}, suffix, seal=True), wanted)
        np.testing.assert_array_equal(columns(again, [*NAMES, "fit"]), np.c_[DATA, DATA[:, 1] / 4])


def test_numpy_reads_back_what_came_from_it(read):
    result = tables.encode(read(HEADED["savetxt"]), {"fit": DATA[:, 1] / 3}, ".txt", seal=True)
    np.testing.assert_array_equal(np.genfromtxt(io.BytesIO(result), names=True)["fit"], DATA[:, 1] / 3)


@pytest.mark.parametrize(
    "header", ["Wave length   Level (mV)", "# Wave length\tLevel (mV)", '"Wave length" "Level (mV)"']
)
def test_a_name_may_have_several_words(read, header):
    table = read(f"{header}\n{rows('  ', DATA[:, :2])}", ["level (mv)"])
    np.testing.assert_array_equal(columns(table, ["wave length", "level (mv)"]), DATA[:, :2])


NOTES = {
    "a spectrometer's": "USB4000\nDate: Mon Jan 15 2024\nScans to average: 10\n>>>>>Begin Spectral Data<<<<<\n",
    "a sentence": "# This is the level of the lake, measured daily by the town.\n",
    "settings": "TITLE{0}sample 7\nORIGIN{0}lab\nNPOINTS{0}8\nFIRSTX{0}400\nXYDATA\n",
    "a setting last": "Sample 7 of the day\nOperator{0}Ann\nGain{0}5\nAverages{0}1\n",
    "a count": "Spectrum of a lamp\n8\n",
    "colons": "Operator:{0}Ann\n",
}


@pytest.mark.parametrize("notes", NOTES.values(), ids=NOTES)
@pytest.mark.parametrize("delimiter", [" ", "\t", ",", ";"])
def test_notes_above_bare_columns_are_no_header(read, notes, delimiter):
    table = read(notes.format(delimiter) + rows(delimiter, DATA[:, :2]) + ">>>>>End<<<<<\n", ["1", "2"])
    assert table.names == ["", ""]
    np.testing.assert_array_equal(columns(table, "12"), DATA[:, :2])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1880 *** 3\n1881 2 4\n1882 3 5\n", [np.nan, 2, 3]),
        ("400 123\n401 456\n402 789\n", [123, 456, 789]),
        ("2024-01-01 123.5\n2024-01-02 124.5\n", [123.5, 124.5]),
        ("t y\n2024-01-01 12:00 1.5\n2024-01-01 13:00 2.5\n", [1.5, 2.5]),
        ("x y z\n1 5 7\n2  8\n3 6 9\n", [5, np.nan, 6]),
        ("x    y   z\n1  5.5   7\n2        8\n3  6.5  19\n4  7.5  20\n", [5.5, np.nan, 6.5, 7.5]),
        ("x y flag\n1 5\n2 6.25 estimated\n3 7\n4 8\n", [5, 6.25, 7, 8]),
        ("x,y\n1,+ 0.142\n2,- 0.5\n3,*****\n4,1.5D+01\n", [0.142, -0.5, np.nan, 15]),
        ("1 + 0.142\n2 - 0.5\n3   0.25\n4 - 1\n", [0.142, -0.5, 0.25, -1]),
        ("x y z\n1 - 0.5\n2 3 0.5\n3 4 0.5\n", [np.nan, 3, 4]),
        ("0,1\n0.0,5.5\n0.5,6.5\n1.0,7.5\n", [5.5, 6.5, 7.5]),
        ("0,1\n0.1,0.9\n0.2,0.8\n", [1, 0.9, 0.8]),
        ("site,Jan-24,Feb-24\na,1,2\nb,3,4\n", [1, 3]),
        ("nm,1,2\n400,5,6\n401,7,8\n", [5, 7]),
    ],
)
def test_the_second_column(read, content, expected):
    np.testing.assert_array_equal(read(content).numbers(1), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# time level\n" + rows(" "), "names on line 1 do not match the 3 cells"),
        ("time level\n" + rows(" "), "names on line 1 do not match the 3 cells"),
        ("Elapsed time level spread\n" + rows(" "), "names on line 1 do not match"),
        ("time,level\n1,2,5\n2,3,25\n3,1,5\n", "line 2 has 3 cells"),
        ("time level spread\n1 10.5 3\n20 4\n300 1.25 5\n4 1 1\n", "line 3 has 2 cells"),
        ("city time level\nNew York 1 2\nBern 2 3\nRome 3 4\n", "line 2 has 4 cells"),
        ("1,5\n0,25\n1,75\n", "line 1.*decimal comma"),
        ("level\n1,5\n2,25\n3,75\n", "line 2 has 2 cells"),
        ("time,level\n1,oops\n2,2\n3,3\n4,4\n5,5\n", "line 2.*'oops'"),
        ("time,level\noops,1\n2,2\n3,3\n4,4\n5,5\n", "line 2.*'oops'"),
    ],
)
def test_what_could_shift_or_lose_a_value_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        columns(read(content, NAMES[:2]), NAMES[:2])


@pytest.mark.parametrize(
    ("note", "code"),
    [
        ("# missing value: -99.99", "-99.990"),
        ("# Missing months of 1964 are denoted by -9.99.", "-9.99"),
        ("Note: -1 = no data", "-1"),
        ("NODATA_value,0", "0.0"),
        ("# _FillValue = 1e20", "1.0E+20"),
        ('# missing values are marked with "M"', "M"),
        ("# Missing: 999.9", "999.9"),
        ("# 4 missing values, 1964-1965", "-9999"),
    ],
)
def test_missing_codes(read, note, code):
    table = read(f"{note}\nyear,y\n1963,4\n1964,{code}\n1965,-5\n1966,{code}\n1967,6\n", ["y"])
    np.testing.assert_array_equal(
        columns(table, ["year", "y"]).T, [range(1963, 1968), [4, np.nan, -5, np.nan, 6]]
    )
    assert code == "M" or "missing value, 2 times" in table.notes[-1]


def test_the_users_codes_replace_the_files(read):
    content = "# missing value: -99\nx,y\n1,-99\n2,7\n3,ND\n4,1\n5,2\n6,-9999\n"
    np.testing.assert_array_equal(
        read(content, missing=("7", "ND")).numbers(1), [-99, np.nan, np.nan, 1, 2, -9999]
    )


def test_nines_among_the_values_are_values(read):
    assert read("x,y\n1,-99\n2,-80\n3,-20\n4,10\n").numbers(1).tolist() == [-99, -80, -20, 10]


@pytest.mark.parametrize(
    ("spelling", "step"), [("17000000000000000{:02}", 1), ("1700000000.0000000{:02}", 1e-9)]
)
def test_positions_keep_all_their_digits(read, spelling, step):
    table = read("x,y\n" + "".join(f"{spelling.format(10 * i + 3)},1\n" for i in range(9)))
    np.testing.assert_allclose(table.positions(0), 10 * step * np.arange(9), rtol=1e-12)


HARMLESS = [
    "-80C",
    "-5 dB",
    "+41 00 000",
    " a",
    "b ",
    "1E5",
    "-5 m/s",
    "-4 °C",
    "+41 (0)44 1",
    "007",
    "\tc",
    'a "b"',
]
RUN = ["=1+1", "-2+3", "+A1", "-1E5+A1", "-5%+A1", "@SUM(A1)", "-1 cmd|' /C calc'!A0", "-2x+SUM(A1)", " =1"]


def test_text_comes_back_unchanged_unless_a_spreadsheet_would_run_it(read):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["x", "note"], *enumerate(HARMLESS + RUN)])
    table, added = read("# a,=1+1\n" + buffer.getvalue()), {"fit": np.ones(len(HARMLESS + RUN))}
    for suffix, delimiter in [(".csv", ","), (".tsv", "\t")]:
        comment, _, *body = csv.reader(
            io.StringIO(tables.encode(table, added, suffix).decode()), delimiter=delimiter
        )
        assert [row[1] for row in body] == HARMLESS + ["'" + text for text in RUN]
        assert not any(cell.startswith("=") for cell in comment)
    page = openpyxl.load_workbook(io.BytesIO(tables.encode(table, added, ".xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in page["B"][2:]] == [
        (text, "s") for text in HARMLESS + RUN
    ]


def test_quotes_stay_where_they_were(read):
    result = tables.encode(read('"id","y"\n"007",1\n"1E5",2\n'), {"fit": np.ones(2)}, ".csv")
    assert result == b'"id","y",fit\n"007",1,1.0\n"1E5",2,1.0\n'


def test_a_code_among_whole_numbers_stays_text_in_a_workbook(read):
    result = tables.encode(read("id,y\n101,1E5\n1E5,2.5\n103,3\n"), {"fit": np.ones(3)}, ".xlsx")
    assert list(openpyxl.load_workbook(io.BytesIO(result)).active.values)[1:3] == [
        (101, 1e5, 1),
        ("1E5", 2.5, 1),
    ]


def test_a_workbook_keeps_rich_text_and_reports_formulas(read):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    name = CellRichText("CO", TextBlock(InlineFont(vertAlign="subscript"), "2"), " level")
    for row in [["x", name, "twice"], [1, 5, "=2*B2"], [2, 6]]:
        book.active.append(row)
    book.save(buffer)
    table = read(buffer.getvalue())
    result = tables.encode(table, {"fit": table.numbers(table.find("co2 level"))}, ".xlsx")
    assert openpyxl.load_workbook(io.BytesIO(result), rich_text=True).active["B1"].value == name
    assert "formulas" in tables.losses(table, result)[0]


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("named", ["utf-8", "utf-8-sig", "UTF8"])
def test_utf_8_under_any_name(read, saved, named):
    table = read("Größe,y\n1,2\n".encode(saved), encoding=named)
    assert tables.encode(table, {"fit": np.ones(1)}, ".csv") == "Größe,y,fit\n1,2,1.0\n".encode(saved)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_sealed_table_is_known_until_a_cell_changes(read, encoding):
    fit = np.array([0.1, -1 / 3, np.nan])
    result = tables.encode(
        read("x;Größe\n1;2,5\n2;3,5\n;4\n".encode(encoding)), {"fit": fit}, ".csv", seal=True
    )
    np.testing.assert_array_equal(read(result).numbers(2), fit)
    assert tables.is_result(result)
    assert not tables.is_result(result.decode(encoding).replace("2,5", "2,6").encode(encoding))
    assert tables.is_result(tables.encode(read(result), {"fit": fit[::-1]}, ".csv", seal=True))


def test_codes_can_be_turned_off(read):
    table = read("drug,y\nnone,-999\na,1\nb,2\na,3\n", missing=("none",))
    assert (table.categories(0)[0], table.numbers(1)[0]) == ("none", -999)
