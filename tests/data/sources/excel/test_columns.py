import datetime

from reading import (
    chunks_of,
    columns_of,
    sheet,
)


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
