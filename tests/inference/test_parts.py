"""The rows of new data to predict."""

import pandas as pd

import dlcli


def test_a_headerless_file_may_leave_the_target_out(table, bare):
    table[["bought", "age", "city"]].to_csv("bare.csv", index=False, header=False)
    table[["age", "city"]].to_csv("new.csv", index=False, header=False)
    run = dlcli.train(
        {"data": {"path": "bare.csv", "target": "column_1"}, "model": {"layers": ["Head"]}, "training": {"epochs": 1}}
    )
    pd.testing.assert_frame_equal(run.predict("new.csv"), run.predict("bare.csv"))
