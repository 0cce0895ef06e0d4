from dlcli.cells.rows import flat_row


def test_a_row_finds_its_columns_by_case_and_inside_objects():
    wanted = ["age", "sensor.heat", "raw"]
    row = {"AGE ": 3, "Sensor": {"heat": 6}, "raw": {"a": 1}}
    assert flat_row(row, wanted) == {"age": 3, "sensor.heat": 6, "raw": {"a": 1}}
    assert flat_row({"sensor": None, "Age": 1, "AGE": 2}, wanted) == {"sensor.heat": None, "Age": 1, "AGE": 2}
    assert flat_row({"Order Id": 7}, ["order_id"]) == {"order_id": 7}
