"""What `predict` says about columns that the model gets less of than in training."""

import numpy as np
import pandas as pd
import pytest
from samples import people

import dlcli


def warnings_for(cli, run, frame):
    frame.to_csv("new.csv", index=False)
    return cli("predict", run.path, "--data", "new.csv").err


def test_rows_like_the_training_rows_raise_no_alarm(trained, cli):
    assert not warnings_for(cli, trained, people(2000, seed=5))


@pytest.mark.parametrize("rows", [3, 90_000])
def test_unseen_and_empty_cells_are_counted_over_all_the_rows(trained, cli, rows):
    frame = people(rows).assign(noise=np.nan, age=30)
    frame.loc[rows - rows // 3 :, "city"] = "Atlantis"
    stderr = warnings_for(cli, trained, frame)
    assert f"city: {rows // 3:,} of {rows:,} rows (33%) have a value that the model has not learnt" in stderr
    assert f"noise: {rows:,} of {rows:,} rows (100%) are empty" in stderr
    assert "'Atlantis'" in stderr
    assert "age" not in stderr


def test_a_column_in_another_unit_is_reported(trained, cli):
    frame = people(20)
    assert "age: 20 of 20 rows (100%) lie outside" in warnings_for(cli, trained, frame.assign(age=frame.age * 365))


def test_a_column_that_had_some_gaps_is_reported_once_it_has_many(trained, cli):
    frame = people(300)
    assert "age: 1" in warnings_for(cli, trained, frame.assign(age=frame.age.where(frame.index % 3 > 0, np.inf)))


def test_tags_texts_dates_and_forecasts_are_watched_too(made, cli, bare):
    data = {"path": str(made / "reviews.csv"), "target": "mood", "id": "review_id"}
    run = dlcli.train({"data": data, "training": {"epochs": 1}})
    frame = pd.read_csv(made / "reviews.csv", keep_default_na=False)[:2]
    stderr = warnings_for(cli, run, frame.assign(topics=["price|new", "price"], text=["word " * 500, ""], bought=""))
    for line in ("topics: 1 of 2 rows (50%) have", "text: 1 of 2 rows (50%) are longer", "bought: 2 of 2"):
        assert line in stderr
    window = {"length": 4, "series": "shop", "static": "shop"}
    data = {"path": str(made / "sales.csv"), "target": "units", "split": {"order": "date"}, "window": window}
    run = dlcli.train({"data": data, "training": {"epochs": 1}})
    assert "shop: 9 of 9 rows" in warnings_for(cli, run, pd.read_csv(made / "sales.csv")[:9].assign(shop="new"))
