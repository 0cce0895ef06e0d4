import zipfile

from reading import (
    columns_of,
    for_predicting,
    for_training,
    sheet,
)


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


def test_merged_cells_are_filled_in_opendocument_too():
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
