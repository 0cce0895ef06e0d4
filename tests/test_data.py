from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import column, config, fitted, people, prepared

import dlcli
from dlcli import InputError
from dlcli.columns import TYPES
from dlcli.columns.inputs import NUMPY
from dlcli.config.schema import Column
from dlcli.splits.partition import by_stratum


def with_columns(stated=None, **columns):
    people().assign(**columns).to_csv("people.csv", index=False)
    return prepared(stated or config())


RAW = {
    "number": [1.5, None, 3.0],
    "category": ["a", "b", None],
    "tags": ["a|b", "", "b"],
    "date": ["2024-01-01", None, "2025-03-04 10:00"],
    "text": ["one two", "", "two one"],
    "image": np.arange(48, dtype=np.uint8).reshape(3, 4, 4),
    "array": np.arange(12.0).reshape(3, 2, 2),
    "mask": np.arange(12).reshape(3, 2, 2) % 3,
}


@pytest.mark.parametrize("kind", TYPES)
def test_every_column_type_keeps_the_contract(kind):
    encoder = fitted(kind, RAW[kind])
    encoded = encoder.encode(column(RAW[kind]))
    assert encoded.shape == (3, *encoder.shape)
    restored = type(encoder).model_validate_json(encoder.model_dump_json())
    vars(restored).update({"definition": encoder.definition} if kind == "text" else {})
    np.testing.assert_equal(restored.encode(column(RAW[kind][2:])), encoded[2:])
    assert Column(**encoder.settings()).type == kind


def test_types_are_inferred_and_what_is_no_feature_is_told(cli):
    rng, n = np.random.default_rng(0), range(301)
    people().assign(
        code=[f"{k % 9:03}" for k in n],
        region=[["NA", "EU", "None"][k % 3] for k in n],
        wordy=["n.d." if k % 60 == 0 else k % 50 + 0.5 for k in n],
        labels=["|".join(rng.choice(list("abcde"), k % 3 + 1, replace=False)) for k in n],
        review=[f"this is review number {k} here" for k in n],
        seen=[f"2024-01-{k % 28 + 1:02}" for k in n],
        CustomerId=rng.permutation(301) + 5000,
        uuid=[f"u{k}x" for k in n],
        same=1,
        blank="",
    ).to_csv("people.csv")
    columns = prepared(config()).dataset.encoding.columns
    expected = {
        "code": "category",
        "region": "category",
        "wordy": "number",
        "labels": "tags",
        "review": "text",
        "seen": "date",
    }
    assert {name: encoder.type for name, encoder in columns.items()} == {
        "age": "number",
        "noise": "number",
        "city": "category",
    } | expected
    assert columns["region"].values == ["EU", "NA", "None"] and columns["code"].values[7] == "007"
    told = cli("init", "people.csv", "--target", "bought").err
    for name in ("CustomerId", "uuid", "same", "blank", "column_1", "'n.d.'"):
        assert name in told


def test_rows_without_a_target_are_left_out_and_ones_stay_ones():
    data = with_columns(bought=[None if k % 10 == 0 else k % 2 for k in range(301)])
    assert sum(map(len, data.dataset.splits.values())) == 270 and (data.assignment[::10] == -1).all()
    assert data.dataset.encoding.targets[0].classes == ["0", "1"]


@pytest.mark.parametrize(
    ("values", "stated", "kind"),
    [
        (20, {}, "multiclass"),
        (21, {}, "regression"),
        (5, {"loss": "mse"}, "regression"),
        (30, {"loss": "categorical_crossentropy"}, "multiclass"),
        (5, {"layers": [{"type": "Dense", "units": 1}]}, "regression"),
    ],
)
def test_an_integer_target_is_what_the_config_implies(values, stated, kind):
    assert with_columns(config(**stated), bought=np.arange(301) % values).dataset.encoding.targets[0].kind == kind


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [("1", "0", "1"), ("yes", "no", "yes"), ("TRUE", "FALSE", "TRUE"), ("stay", "leave", "leave"), ("a", "b", "b")],
)
def test_the_positive_class(common, rare, positive):
    assert (
        with_columns(bought=[rare if k % 4 == 0 else common for k in range(301)]).dataset.encoding.targets[0].classes[1]
        == positive
    )


def test_encoders_see_only_training_rows():
    held = with_columns().assignment > 0
    data = with_columns(noise=np.where(held, 1e6, people().noise), city=np.where(held, "Atlantis", people().city))
    columns = data.dataset.encoding.columns
    assert (
        columns["noise"].shift == pytest.approx(people().noise[~held].mean())
        and "Atlantis" not in columns["city"].values
    )
    assert not data.dataset.arrays["features_ids"][held].any()


def test_scales():
    scales = {"noise": {"scale": "minmax"}, "flat": "number", "stamp": "number", "age": {"scale": "bins", "bins": 4}}
    dataset = with_columns(
        config(data={"columns": scales, "inputs": {name: [name] for name in scales}}),
        flat=7.1,
        stamp=1.7e9 + np.arange(301),
    ).dataset
    seen = {item.name: item.view(NUMPY, dataset.inputs(dataset.splits["train"])) for item in dataset.encoding.inputs}
    assert (seen["noise"].min(), seen["noise"].max()) == pytest.approx((0, 1), abs=1e-6)
    assert np.abs(seen["flat"]).max() < 1e-5 and len(np.unique(seen["stamp"])) == len(seen["stamp"])
    assert seen["age"].shape[1] == 6 and set(seen["age"][:, -1]) == {0, 1} and np.abs(seen["age"][:, 1:5]).max() == 0.5


def test_new_data_may_spell_categories_differently():
    assert fitted("category", ["T", "F", "N", "F"]).values == ["F", "N", "T"]
    assert fitted("category", ["00501", "01234", "90210"]).encode(column([1234, 501, 12])).tolist() == [2, 1, 0]
    assert fitted("category", ["Yes", "no", "YES", "Yes"]).encode(column(["TRUE", "0", "maybe"])).tolist() == [2, 1, 0]
    assert fitted("category", ["1", "2", "007", "Oslo"]).encode(column(["2.0", "7", " oslo "])).tolist() == [2, 0, 4]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=300), st.floats(0, 0.5), st.floats(0, 0.4))
def test_stratified_splits_keep_every_class_in_training(strata, test, validation):
    strata = np.array(strata)
    codes = by_stratum(strata, test, validation, np.random.default_rng(0))
    assert set(strata[codes == 0]) == set(strata)
    assert all(abs((codes[strata == kind] == 2).sum() - test * (strata == kind).sum()) < 3.5 for kind in set(strata))


def test_group_order_and_column_splits():
    groups = np.arange(301) // 7
    found = with_columns(config(data={"split": {"group": "family"}}), family=groups)
    assert all(len(set(found.assignment[groups == group])) == 1 for group in set(groups)) and set(found.assignment) == {
        0,
        1,
        2,
    }
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 99, 301), "D")
    codes = with_columns(config(data={"split": {"order": "day"}}), day=days.strftime("%d/%m/%Y")).assignment
    assert days[codes == 0].max() < days[codes == 1].min() and days[codes == 1].max() < days[codes == 2].min()
    named = with_columns(
        config(data={"split": {"column": "part"}}), part=[["train", "Val", "test"][k % 3] for k in range(301)]
    )
    assert named.assignment.tolist() == [k % 3 for k in range(301)] and "part" not in named.dataset.encoding.columns


def test_an_unknown_class_in_a_test_file_is_named_and_can_be_renamed(table):
    table.assign(bought=table.bought + ".").to_csv("test.csv", index=False)
    with pytest.raises(
        InputError, match=r"test\.csv, line 2 \(row 0\), column 'bought': the class '\w+\.' is not in the training data"
    ):
        prepared(config(data={"split": {"test": "test.csv"}}))
    renamed = {"split": {"test": "test.csv"}, "columns": {"bought": {"rename": {"yes.": "yes", "no.": "no"}}}}
    labels = prepared(config(data=renamed)).dataset.labels["bought"]
    assert labels[301:].tolist() == labels[:301].tolist()


def test_the_audit():
    assert not with_columns().findings
    frame = people()
    assert (
        "copy gives the target bought away" in with_columns(copy=frame.bought.map({"yes": "a", "no": "b"})).findings[0]
    )
    assert (
        "noise, rest give the target"
        in with_columns(
            config("Spend ($)"), noise=frame.noise * 4e4, rest=frame["Spend ($)"] - frame.noise * 4e4
        ).findings[0]
    )
    small = " ".join(with_columns(bought=["rare"] * 2 + ["a", "b"] * 149 + ["a"]).findings)
    assert "too small to be in every split" in small and "strongly imbalanced" in small


def test_dates_mean_one_thing():
    encoder = fitted("date", ["13/01/2023", "01/02/2023"])
    same = ["01/02/2023", "2023-02-01", "20230201", "44958", "1 Feb 2023", "2023-02-01T00:00:00+02:00"]
    assert set(encoder.seconds(column(same))) == {pd.Timestamp("2023-02-01").timestamp()}
    with pytest.raises(InputError, match="day_first"):
        encoder.seconds(column(["01/02/2023", "02/13/2023"]))
    assert with_columns(day=20230101 + np.arange(301) % 28).dataset.encoding.columns["day"].type == "date"


def test_text_in_any_script_is_never_empty():
    texts = ["ÉCOLE Straße", "école straße", "日本語です", "語本日", "a\u2028b", "b a", "", "   "] * 2
    encoder = fitted("text", texts)
    ids = encoder.encode(column(texts))
    assert ids[0].tolist() == ids[1].tolist() and ids[2, 1:4].tolist() == ids[3, 1:4].tolist()[::-1]
    assert ids[:, 0].all() and not (ids == 1).any() and ids[6].tolist() == [2] + [0] * (encoder.max_length - 1)


def test_images_as_cameras_and_editors_save_them():
    upright = Image.fromarray(np.repeat(np.linspace(0, 255, 32, dtype=np.uint8)[None], 16, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.save("plain.png")
    upright.rotate(90, expand=True).save("turned.jpg", exif=exif, quality=98)
    Image.fromarray(np.asarray(upright).astype(np.uint16) * 257).save("deep.png")
    upright.convert("CMYK").save("print.tif")
    upright.resize((64, 32)).convert("P").save("large.gif")
    Image.merge("LA", (Image.new("L", upright.size), Image.eval(upright, lambda value: 255 - value))).save("alpha.png")
    files = ["plain.png", "turned.jpg", "deep.png", "print.tif", "large.gif", "alpha.png"]
    pixels = fitted("image", files, size=[16, 32]).encode(column(files))
    assert np.abs(pixels.astype(int) - np.asarray(upright)[..., None]).max() <= 4


def test_real_images(real):
    photos = sorted(map(str, (real / "images/exif-orientation").glob("Landscape*")))
    pixels = fitted("image", photos).encode(column(photos)).astype(int)
    assert np.abs(pixels - pixels[1]).mean((1, 2, 3)).max() < 4
    suite = [str(real / f"images/pngsuite/{name}.png") for name in ("basn0g16", "basi0g16", "basn6a08", "basn6a16")]
    pixels = fitted("image", suite).encode(column(suite))
    assert (pixels[0] == pixels[1]).all() and 60 < pixels[0].mean() < 200 and (pixels[2:, :, 0] == 255).all()


def test_decoded_images_are_cached_until_a_file_changes(monkeypatch):
    files = [f"{number}.png" for number in range(100)]
    for file in files:
        Image.new("L", (4, 4), 9).save(file)
    encoder = fitted("image", files)
    encoder.encode(column(files))
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", None)
        assert encoder.encode(column(files)).max() == 9
    Image.new("L", (4, 4), 200).save(files[0])
    assert encoder.encode(column(files)).max() == 200 and len(list(Path().iterdir())) == 100


def test_windows_never_see_the_future_or_another_series():
    days = np.tile(np.arange(100), 2)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "shop": np.repeat(["a", "b"], 100),
            "v": days + np.repeat([0, 1000], 100),
        }
    )
    frame.sample(frac=1, random_state=0).to_csv("s.csv", index=False)
    dataset = prepared(
        {
            "data": {
                "path": "s.csv",
                "target": "v",
                "split": {"order": "day"},
                "window": {"length": 5, "horizon": 3, "series": "shop"},
            }
        }
    ).dataset
    target, slot = dataset.encoding.targets[0], dataset.encoding.inputs[0].slots()["v"][1]
    for split, (low, high) in {"train": (5, 69), "validation": (70, 79), "test": (80, 99)}.items():
        rows = dataset.splits[split]
        past, truth = dataset.inputs(rows)["features"][..., slot.start], dataset.truth(target, rows)
        assert (np.diff(np.hstack([past, truth])) == 1).all() and ((truth % 1000).min(), (truth % 1000).max()) == (
            low,
            high,
        )
        np.testing.assert_equal(dataset.trivial(target, rows), np.repeat(past[:, -1:], 3, 1))
    with pytest.raises(InputError, match=r"window\.series"):
        prepared({"data": {"path": "s.csv", "target": "v", "split": {"order": "day"}, "window": {"length": 5}}})


def test_data_on_disk_trains_and_predicts_like_data_in_memory(bare, monkeypatch):
    monkeypatch.setattr("dlcli.data.sources.delimited.ARROW_BYTES", 1)
    people(6000).to_csv("people.csv", index=False)
    small = {"runtime.memory": "10kB"}
    assert isinstance(prepared(config(runtime={"memory": "10kB"})).dataset.arrays["features"].base, np.memmap)
    first, second = (dlcli.train(config(training={"epochs": 1}), overrides) for overrides in (None, small))
    pd.testing.assert_frame_equal(first.predict(), second.predict())
    assert second.evaluate()["bought"]["auc"] == pytest.approx(first.metrics["test"]["bought"]["auc"])
