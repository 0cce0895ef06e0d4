import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest
from reading import chunks_of, columns_of, for_predicting, for_training, messages, numbers_of, saved_as

from dlcli import InputError

BODY = [[50 + n, 2.5 + n, 48 + n, 3.5 + n, ["poor", "good"][n % 2]] for n in range(6)]
JOINED = ["before width", "before load", "after width", "after load", "grade"]
GROUPS = [["before", None, "after", None, "grade"], ["width", "load", "width", "load", None]]


def sheet(rows, *merges, others=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for merge in merges:
        book.active.merge_cells(merge)
    for name in others:
        book.create_sheet(name).append(["Made by the lab"])
    book.save("t.xlsx")
    return "t.xlsx"


def test_a_merged_cell_has_its_value_in_every_place():
    rows = [["Crops"], ["soil", "am", "pm"], ["clay", 1, 2], [None, 3], [None, 5, 6], ["sand", 7, 8], [None, 9, 1]]
    assert columns_of(sheet(rows, "A1:C1", "A3:A5", "B4:C4"), for_training("pm")) == {
        "soil": ["clay", "clay", "clay", "sand", None],
        "am": [1, 3, 5, 7, 9],
        "pm": [2, 3, 6, 8, 1],
    }


def test_rows_that_are_two_cells_high_count_once():
    name = sheet([["a", "y"], [], [1, 2], [], [3, 4]], "A1:A2", "B1:B2", "A3:A4", "B3:B4")
    assert columns_of(name, for_predicting("a", "y")) == {"a": [1, 3], "y": [2, 4]}


def test_merged_cells_in_opendocument():
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def text(value, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'

    rows = row(text("soil"), text("y")) + row(text("clay", 'table:number-rows-spanned="2"'), text("a"))
    rows += row("<table:covered-table-cell/>", text("b"))
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">{rows}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert columns_of("t.ods", for_training("y")) == {"soil": ["clay", "clay"], "y": ["a", "b"]}


@pytest.mark.parametrize("reading", [for_training("grade"), for_training("after load"), for_predicting(*JOINED)])
def test_groups_are_joined_to_the_names_under_them(reading):
    expected = dict(zip(JOINED, map(list, zip(*BODY, strict=True)), strict=True))
    assert columns_of(sheet(GROUPS + BODY, "A1:B1", "C1:D1", "E1:E2"), reading) == expected
    assert columns_of(sheet([["Beams"], [], *GROUPS, *BODY], "A1:E1", "A3:B3", "C3:D3"), reading) == expected
    assert columns_of(sheet(GROUPS + BODY), reading) == expected
    assert columns_of(sheet(GROUPS + BODY[:1], "A1:B1", "C1:D1"), reading)["after load"] == [3.5]


@pytest.mark.parametrize("index_name", [None, "beam"])
@pytest.mark.parametrize("top", [(), ("lab",)])
def test_the_column_levels_of_pandas_are_joined(index_name, top):
    levels = [(*top, *name.split()) for name in JOINED[:4]] + [("grade", "", *[""] * len(top))]
    frame = pd.DataFrame(BODY, columns=pd.MultiIndex.from_tuples(levels)).rename_axis(index_name)
    names = [" ".join(parts).strip() for parts in levels]
    frame.to_excel("t.xlsx")
    frame.to_csv("t.csv")
    frame.to_csv("bare.csv", index=False)
    for reading in (for_training("grade"), for_predicting(*names)):
        for path in ("t.xlsx", "t.csv"):
            assert list(columns_of(path, reading)) == [index_name or "column_1", *names]
            assert numbers_of(path, reading) == list(range(6))
        assert list(columns_of("bare.csv", reading)) == names


def test_groups_stay_a_title_for_a_config_that_names_the_lower_row():
    rows = [["In", None, None, "Out", None, None], list("abcdey"), *([n, n, n, n, n, n + 1] for n in range(5))]
    assert list(columns_of(sheet(rows, "A1:C1", "D1:F1"), for_training("y"))) == list("abcdey")
    assert list(columns_of("t.xlsx", for_training("Out y")))[:2] == ["In a", "In b"]
    rows = [["Place", "Values"], ["soil", "rain", "crop"], ["clay", 1, 2], ["sand", 3, 4]]
    assert list(columns_of(sheet(rows, "B1:C1"), for_training("crop"))) == rows[1]


def test_units_are_not_joined_to_the_header():
    rows = [["a", "b", "c", "d", "grade"], ["cm", "kN", "cm", "kN"], *BODY]
    with pytest.raises(InputError, match="line 2: this row holds words"):
        chunks_of(sheet(rows, "E1:E2"), for_training("grade"))


def test_a_merged_name_does_not_swallow_the_first_row():
    rows = [["Name", None, "age"], ["Ann", "Lee", 30], ["Bo", "Kim", 41], ["Cy", "Ng", 52]]
    assert columns_of(sheet(rows, "A1:B1"), for_training("age"))["age"] == [30, 41, 52]


def test_cells_keep_their_types():
    columns = {
        "number": [1.125, 0.3, None],
        "code": [4006381333931, None, 7],
        "took": [datetime.timedelta(hours=30), datetime.timedelta(seconds=90), None],
        "when": [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 10, 30), None],
        "clock": [datetime.time(9, 15), None, datetime.time(23)],
        "ok": [True, False, None],
        "text": ["2,5", "10,25", "3"],
    }
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    rows[2][0] = 0.1 + 0.2
    assert columns_of(sheet(rows)) == columns
    assert chunks_of("t.xlsx")[0].origin.decimal == ","


def test_other_sheets_are_named():
    with messages() as said:
        chunks_of(sheet([["x", "y"], [1, 2]], others=["Notes"]), for_training("y"))
    assert "not Notes" in said[0]


def test_an_empty_row_of_a_sheet_counts():
    name = sheet([["x", "y"], [1, 2], [], [3, 4], [" "]])
    assert numbers_of(name, for_training("y")) == [0, 2]
    assert columns_of(name, for_predicting("x", "y"))["x"] == [1, None, 3]
    assert columns_of(sheet([["x"], [], [1], [], [3], [" "]]), for_predicting("x", "y"))["x"] == [None, 1, None, 3]
    with pytest.raises(InputError, match="workbook"):
        chunks_of(saved_as("t.xlsx", "x,y\n"))
