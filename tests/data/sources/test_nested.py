"""Objects inside cells become columns."""

import pandas as pd
import pytest
from frames import measurements, types
from samples import prepared


def test_objects_in_a_file_without_a_header_cost_no_other_column():
    frame = measurements()[["a", "b", "c", "y"]]
    frame.assign(c=[f'{{"heat": {heat:.0f}}}' for heat in frame.c]).to_csv("d.csv", index=False, header=False)
    data = prepared({"data": {"path": "d.csv", "target": "column_4"}})
    assert list(types(data)) == ["column_1", "column_2", "column_3"]


@pytest.mark.parametrize("path", ["d.jsonl", "d.parquet"])
def test_an_object_with_a_count_of_bytes_keeps_its_other_fields(path):
    frame = measurements()[["y"]].assign(net=[{"bytes": row % 7 or None, "packets": row % 5} for row in range(400)])
    frame.to_parquet("d.parquet")
    frame.to_json("d.jsonl", orient="records", lines=True)
    assert list(types(prepared({"data": {"path": path, "target": "y"}}))) == ["net.bytes", "net.packets"]


def test_nested_columns_keep_the_files_order_whichever_the_config_names():
    frame = measurements()
    rows = pd.DataFrame({"m": frame[list("ebdac")].to_dict("records"), "y": frame.y})
    rows.to_json("d.jsonl", orient="records", lines=True)
    stated = {"path": "d.jsonl", "target": "y", "columns": {f"m.{name}": "number" for name in "acd"}}
    assert list(types(prepared({"data": stated}))) == [f"m.{name}" for name in "ebdac"]
