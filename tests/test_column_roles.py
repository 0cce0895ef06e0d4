"""Indices and ids, what a target is, and names in another letter case."""

import numpy as np
import pandas as pd
import pytest
from frames import measurements, split
from samples import config, prepared

import dlcli
from dlcli import InputError
from dlcli.config.load import load_config
from dlcli.preparation.hints import signature

RNG = np.random.default_rng(0)
SORTED = measurements().sort_values("y")
GAPS = RNG.integers(1, 90, 400).cumsum()


def types(data):
    return {name: encoder.type for name, encoder in data.dataset.encoding.columns.items()}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", GAPS),
        ("", RNG.permutation(GAPS)),
        ("", np.arange(400) % 50),
        ("", [f"row {number} of the data" for number in range(400)]),
        ("Unnamed: 0", GAPS // 200),
        ("Unnamed: 0.1", GAPS),
        ("index", np.arange(400) % 50),
        ("level_0", RNG.permutation(GAPS)),
        ("X", GAPS),
        ("specimen", GAPS),
        ("sample_num", GAPS),
    ],
)
def test_an_index_is_no_feature(name, values):
    frame = SORTED.copy()
    frame.insert(0, name, values)
    assert list(types(split(frame))) == [*"abcde", "kind"]


def test_a_count_of_rows_that_are_sorted_by_a_number_is_no_feature():
    frame = measurements().sort_values("a").assign(record=range(5000, 5400), cause=GAPS)
    assert list(types(split(frame, "a")))[-2:] == ["y", "cause"]


def test_a_quantity_that_the_file_is_sorted_by_stays():
    age = np.arange(18, 66)
    assert "age" in types(split(measurements(48).assign(age=age, y=age * 1000.5)))
    assert "score" in types(split(measurements(48).assign(score=3 * age, y=np.where(age > 40, "pass", "fail"))))


def test_objects_in_a_file_without_a_header_cost_no_other_column():
    frame = measurements()[["a", "b", "c", "y"]]
    frame.assign(c=[f'{{"heat": {heat:.0f}}}' for heat in frame.c]).to_csv("d.csv", index=False, header=False)
    data = prepared({"data": {"path": "d.csv", "target": "column_4"}})
    assert list(types(data)) == ["column_1", "column_2", "column_3"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["[18-25]", "[26-35]", "[36-45]"], "category"),
        ([f"[A study of the case numbered {number}, once more]" for number in range(200)], "text"),
        (["2010-11", "2011-12", "2012-13", "2013-14"], "category"),
        (["(40.7, -74.0)", "(41.2, -73.5)", None], "category"),
        (["(40.7, -74.0)", "(41.2, -73.5)"], "array"),
        (["{red,round}", "{red}", "{round}", "{}"], "tags"),
        ([str({f"w{number}-{place}": 1 for place in range(4)}) for number in range(400)], "text"),
    ],
)
def test_brackets_and_dashes_alone_make_no_list_or_date(cells, kind):
    assert types(split(measurements().assign(c=np.resize(np.array(cells, object), 400))))["c"] == kind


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


def test_years_of_school_are_a_quantity():
    years = np.random.default_rng(0).integers(6, 19, 400)
    inferred = types(split(measurements().assign(school=years, school_no=years[::-1])))
    assert (inferred["school"], inferred["school_no"]) == ("number", "category")


def test_a_column_typed_as_numbers_is_not_refused_for_its_held_out_words():
    frame = measurements()
    assignment = split(frame).assignment
    strays = [*np.flatnonzero(assignment == 0)[:13], *np.flatnonzero(assignment == 2)[:9]]
    frame["a"] = [f"note {row}" if row in strays else value for row, value in enumerate(frame.a)]
    assert types(split(frame))["a"] == "number"


def test_real_first_columns_stay():
    frame = measurements()
    frame.insert(0, "", pd.Timestamp("2020-01-01") + pd.to_timedelta(GAPS, "D"))
    assert types(split(frame))["column_1"] == "date"
    SORTED.assign(a=RNG.permutation(GAPS)).to_csv("d.csv", index=False, header=False)
    assert "column_1" in types(prepared({"data": {"path": "d.csv", "target": "column_7"}}))
    assert {"a", "index"} <= types(split(SORTED.assign(a=RNG.permutation(GAPS), index=RNG.integers(1, 6, 400)))).keys()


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


def test_real_ids(real):
    for kind in ("category", "number"):
        stated = {"path": str(real / "tables/movielens-100k.tsv"), "target": "column_3", "columns": {"column_3": kind}}
        assert types(prepared({"data": stated})) == {
            "column_1": "category",
            "column_2": "category",
            "column_4": "number",
        }
    data = prepared({"data": {"path": str(real / "tables/adult-train.csv"), "target": "column_15"}})
    assert [name[7:] for name, kind in types(data).items() if kind == "number"] == ["1", "3", "5", "11", "12", "13"]


@pytest.mark.parametrize(
    ("values", "stated", "kind"),
    [
        (5, {"metrics": ["rmse"]}, "regression"),
        (5, {"metrics": ["MeanAbsoluteError"]}, "regression"),
        (5, {"training": {"monitor": "val_r2"}}, "regression"),
        (5, {"tune": {"metric": "val_mae", "space": {"seed": [1]}}}, "regression"),
        (30, {"metrics": ["accuracy"]}, "multiclass"),
        (30, {"training": {"class_weight": "balanced"}}, "multiclass"),
        (300, {"metrics": ["accuracy"]}, "regression"),
        (2, {"metrics": ["mse"]}, "binary"),
    ],
)
def test_metrics_and_class_weights_imply_the_targets_kind(values, stated, kind):
    measurements().assign(y=np.arange(400) % values).to_csv("d.csv", index=False)
    plain = {"data": {"path": "d.csv", "target": "y"}}
    assert prepared(plain | stated).dataset.encoding.targets[0].kind == kind
    assert signature(load_config(plain | stated)) != signature(load_config(plain))


def test_a_number_metric_on_true_classes_is_refused(table):
    with pytest.raises(InputError, match=r"'rmse' does not suit 'city', which is 3 classes"):
        dlcli.check(config("city", metrics=["rmse"]))


def test_names_match_in_another_letter_case(table):
    targets = ["BOUGHT", "spend ($)"]
    layers = [{"type": "Dense", "units": 2, "name": "Age", "from": "features"}]
    layers += [{"type": "Embedding", "output_dim": 2, "from": "CITY", "name": "place"}]
    layers += [{"type": "Concatenate", "from": ["Age", "place"], "name": "both"}]
    layers += [{"type": "Head", "from": "both", "target": name} for name in targets]
    data = {
        "path": "people.csv",
        "target": targets,
        "id": "ID",
        "drop": "Tier",
        "columns": {"AGE": {"scale": "minmax"}},
    }
    training = {"loss_weights": {"Bought": 2}, "class_weight": {"Bought": "balanced"}, "monitor": "val_BOUGHT_auc"}
    stated = {"data": data, "model": {"layers": layers}, "loss": {"SPEND ($)": "mae"}, "metrics": {"Bought": ["auc"]}}
    resolved = dlcli.check(stated | {"training": training})["config"]
    assert resolved["data"]["target"] == ["bought", "Spend ($)"]
    assert resolved["data"]["id"] == "id"
    assert resolved["data"]["columns"]["age"]["scale"] == "minmax"
    assert resolved["loss"]["Spend ($)"] == "mae"
    assert resolved["training"]["monitor"] == "val_bought_auc"
    assert [layer["from"] for layer in resolved["model"]["layers"][1:3]] == ["city", ["Age", "place"]]
    assert "target: bought" in dlcli.init("people.csv", "Bought").read_text()


def test_a_name_that_two_columns_could_mean_is_refused():
    frame = measurements().rename(columns={"a": "Size", "b": "SIZE"})
    assert split(frame, "SIZE").dataset.encoding.targets[0].name == "SIZE"
    with pytest.raises(InputError, match="no column 'size'"):
        split(frame, "size")


def test_imbalance_calls_for_a_threshold():
    (finding,) = split(measurements().assign(y=np.arange(400) % 20 == 0)).findings
    assert "threshold: best_f1" in finding
    assert "class_weight" not in finding
