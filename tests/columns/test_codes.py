"""Whole numbers that name something are categories, and quantities are not."""

import numpy as np
import pandas as pd
import pytest
from frames import measurements, split, types
from samples import prepared


def test_years_of_school_are_a_quantity():
    years = np.random.default_rng(0).integers(6, 19, 400)
    inferred = types(split(measurements().assign(school=years, school_no=years[::-1])))
    assert (inferred["school"], inferred["school_no"]) == ("number", "category")


@pytest.mark.parametrize("as_classes", [False, True])
def test_ids_that_repeat_are_categories_and_quantities_are_not(as_classes):
    rng = np.random.default_rng(0)
    names = ["who", "what", "smooth", "wavy", "idle", "age", "user_id", "Store", "ZipCode", "n_items", "stated_id"]
    frame = pd.DataFrame({name: rng.integers(0, 60, 3000) for name in names})
    effects = rng.normal(size=(3, 60))
    y = (
        effects[0, frame.who]
        + effects[1, frame.what]
        + effects[2, frame.age]
        + frame.smooth / 15
        + np.sin(frame.wavy / 4)
    )
    frame = frame.assign(what=frame.what * 137 + 5000, y=np.where(y > y.median(), "a", "b") if as_classes else y)
    inferred = types(split(frame, columns={"stated_id": "number"}))
    assert [name for name in names if inferred[name] == "category"] == ["who", "what", "user_id", "Store", "ZipCode"]


def test_real_ids_are_categories_and_real_quantities_are_not(real):
    for kind in ("category", "number"):
        stated = {"path": str(real / "tables/movielens-100k.tsv"), "target": "column_3", "columns": {"column_3": kind}}
        assert types(prepared({"data": stated})) == {
            "column_1": "category",
            "column_2": "category",
            "column_4": "number",
        }
    data = prepared({"data": {"path": str(real / "tables/adult-train.csv"), "target": "column_15"}})
    assert [name[7:] for name, kind in types(data).items() if kind == "number"] == ["1", "3", "5", "11", "12", "13"]
