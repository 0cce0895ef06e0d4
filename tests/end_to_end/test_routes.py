"""A row's prediction and id depend neither on its route nor on its neighbours."""

import base64
import csv
import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

import dlcli
from dlcli.inference.export.verify import load_example
from dlcli.inference.server import create_app

CODES = [4006381333930 + number for number in range(4)]
KEYS = [uuid.UUID(int=number << 70) for number in range(1, 4)]
TAGS = ["sweet", "sour", "very dry"]
WORDS = ["good", "bad", "café", "日本", "so,", '"so"', "two\nlines"]
PICTURES = ["rgba.png", "palette.png", "deep.png", "turned.jpg"]
ZONES = [datetime.timezone(datetime.timedelta(hours=hours)) for hours in (0, 9, -5)]
TYPES = {
    "price": "number",
    "amount": "number",
    "wait": "number",
    "code": "category",
    "key": "category",
    "town": "category",
    "member": "category",
    "tags": "tags",
    "day": "date",
    "seen": "date",
    "note": "text",
    "photo": "image",
    "vector": "array",
    "sensor.heat": "number",
}


def maybe(values):
    return st.one_of(values, values, st.none())


ROWS = st.fixed_dictionaries(
    {
        "id": maybe(st.integers(10**18, 10**18 + 9)),
        "price": maybe(st.integers(0, 9999).map(lambda number: number / 1000)),
        "amount": maybe(st.decimals(0, 50, places=3)),
        "wait": maybe(st.integers(0, 200_000).map(lambda seconds: datetime.timedelta(seconds=seconds))),
        "code": maybe(st.sampled_from([*CODES, 1234567890123])),
        "key": maybe(st.sampled_from(KEYS)),
        "town": maybe(st.sampled_from(["Oslo", "São Paulo", "Ｏｓｌｏ", "OSLO", "7", "Atlantis"])),
        "member": maybe(st.booleans()),
        "tags": st.lists(st.sampled_from([*TAGS, "new"]), unique=True),
        "day": maybe(st.dates(datetime.date(2020, 1, 1), datetime.date(2024, 1, 1))),
        "seen": maybe(
            st.datetimes(
                datetime.datetime(2023, 1, 1), datetime.datetime(2024, 1, 1), timezones=st.sampled_from(ZONES)
            ).map(lambda moment: moment.replace(microsecond=0))
        ),
        "note": maybe(st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join)),
        "photo": st.sampled_from(PICTURES),
        "vector": st.lists(st.integers(-999, 999).map(lambda number: number / 100), min_size=3, max_size=3),
        "sensor": maybe(st.fixed_dictionaries({"heat": maybe(st.integers(0, 99))})),
    }
)


def training_row(rng):
    pick = lambda values: values[rng.integers(len(values))]  # noqa: E731
    return {
        "id": int(rng.integers(10**9)),
        "price": round(rng.uniform(0, 10), 2),
        "amount": round(rng.uniform(0, 50), 2),
        "wait": pd.Timedelta(seconds=int(rng.integers(200_000))),
        "code": pick(CODES),
        "key": pick(KEYS),
        "town": pick(["Oslo", "São Paulo", "7", None]),
        "member": pick([True, False]),
        "tags": TAGS[: rng.integers(4)],
        "day": datetime.date(2020, 1, 1) + datetime.timedelta(int(rng.integers(1400))),
        "seen": datetime.datetime(2023, 1, 1, tzinfo=ZONES[1]) + datetime.timedelta(hours=int(rng.integers(8000))),
        "note": " ".join(rng.choice(WORDS, 4)),
        "photo": pick(PICTURES),
        "vector": rng.normal(size=3).round(2),
        "sensor": {"heat": int(rng.integers(99))},
        "y": rng.normal(),
    }


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A run that reads every type of column, with its server and its export."""
    folder, rng = tmp_path_factory.mktemp("routes"), np.random.default_rng(0)
    noise = Image.fromarray(rng.integers(0, 256, (12, 8, 4), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    noise.save(folder / "rgba.png")
    noise.convert("RGB").quantize(4).save(folder / "palette.png", transparency=1)
    Image.fromarray(rng.integers(0, 65_536, (8, 8), np.uint16)).save(folder / "deep.png")
    noise.convert("RGB").save(folder / "turned.jpg", exif=exif)
    pd.DataFrame([training_row(rng) for _ in range(100)]).to_csv(folder / "train.csv", index=False)
    layers = [
        {"type": "Embedding", "from": "note", "input_dim": "auto", "output_dim": 2},
        {"type": "GlobalAveragePooling1D", "name": "words"},
        {"type": "Flatten", "name": "pixels", "from": "photo"},
        {"type": "Concatenate", "from": ["features", "words", "pixels", "vector"]},
        "Head",
    ]
    columns = TYPES | {"photo": {"type": "image", "size": 4}}
    data = {"path": str(folder / "train.csv"), "target": "y", "id": "id", "columns": columns}
    run = dlcli.train({"data": data, "model": {"layers": layers}, "training": {"epochs": 1}}, run_dir=folder / "run")
    run.export("onnx", folder / "onnx")
    run.folder = folder
    run.client = TestClient(create_app(run.predictor), "http://localhost")
    run.example = load_example(folder / "onnx")
    return run


def from_file(run, name):
    return run.predict(Path(name).absolute())


def by_csv(run, rows):
    with Path("rows.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return from_file(run, "rows.csv")


def by_european_csv(run, rows):
    """As pandas prints arrays, booleans and durations. The last column shows the file's decimal mark."""
    frame = pd.DataFrame(rows).assign(id=pd.array([row["id"] for row in rows], "Int64"), shown=0.5)
    frame = frame.astype({"price": float, "amount": float}).assign(vector=frame.vector.map(np.array))
    frame.to_csv("rows.csv", sep=";", decimal=",", index=False, date_format="%Y-%m-%d %H:%M:%S%z")
    return from_file(run, "rows.csv")


def by_parquet(run, rows):
    """A Parquet column has one zone, so the times go in as their clocks."""
    plain = [row | {"seen": row["seen"] and row["seen"].replace(tzinfo=ZONES[2]), "key": None} for row in rows]
    table = pa.Table.from_pylist(plain).drop_columns(["key", "id"])
    table = table.append_column("key", pa.array([row["key"] and row["key"].bytes for row in rows], pa.uuid()))
    ids = pa.array([row["id"] and Decimal(row["id"]) for row in rows], pa.decimal128(38, 0))
    pq.write_table(table.append_column("id", ids), "rows.parquet")
    return from_file(run, "rows.parquet")


def by_excel(run, rows):
    """A sheet holds numbers, dates and durations, and the rest as text."""
    book = openpyxl.Workbook()
    book.active.append(list(rows[0]))
    for row in rows:
        as_text = ("id", "key", "tags", "seen", "vector", "sensor")
        book.active.append([str(cell) if name in as_text and cell is not None else cell for name, cell in row.items()])
    book.save("rows.xlsx")
    return from_file(run, "rows.xlsx")


def by_json_lines(run, rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    return from_file(run, "rows.jsonl")


def by_frame(run, rows):
    return run.predict(pd.DataFrame(rows).assign(id=pd.array([row["id"] for row in rows], "Int64")))


def by_frame_of_csv(run, rows):
    by_csv(run, rows)
    return run.predict(pd.read_csv("rows.csv", dtype={"id": str}))


def by_rows(run, rows):
    return run.predict(rows)


def by_http(run, rows):
    inline = [row | {"photo": base64.b64encode(Path(row["photo"]).read_bytes()).decode()} for row in rows]
    answer = run.client.post("/predict", content=json.dumps(inline, default=str))
    assert answer.status_code == 200, answer.text
    return pd.DataFrame(answer.json(), dtype=object)


def by_export(run, rows):
    return pd.DataFrame({"id": np.array([row["id"] for row in rows], object), "y": run.example(rows)["y"]})


ROUTES = [by_csv, by_european_csv, by_parquet, by_excel, by_json_lines, by_frame, by_frame_of_csv, by_http, by_export]


@settings(max_examples=20, phases=[Phase.generate])  # shrinking through every route takes minutes
@given(st.lists(ROWS, min_size=2, max_size=4), st.randoms())
def test_every_route_order_and_row_alone_gives_the_same_answers(shipped, rows, random):
    rows = [dict(sorted(row.items()), photo=str(shipped.folder / row["photo"])) for row in rows]
    expected = np.array([by_rows(shipped, [row]).y[0] for row in rows])
    shuffled = random.sample(range(len(rows)), len(rows))
    for route in (by_rows, *ROUTES):
        for picked in (list(range(len(rows))), shuffled, *([number] for number in range(len(rows)))):
            said = route(shipped, [rows[number] for number in picked])
            np.testing.assert_allclose(said.y.astype(float), expected[picked], atol=2e-5, err_msg=route.__name__)
            ids = [None if pd.isna(cell) or cell == "" else int(cell) for cell in said.id]
            assert ids == [rows[number]["id"] for number in picked], route.__name__


def test_every_column_bears_on_those_answers(shipped):
    rng = np.random.default_rng(1)
    rows = [training_row(rng) for _ in range(12)]
    rows = [row | {"photo": str(shipped.folder / row["photo"])} for row in rows]
    for name in TYPES:
        key = name.partition(".")[0]
        assert np.ptp(shipped.predict([rows[0] | {key: row[key]} for row in rows]).y) > 1e-3, name


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "npz"])
def test_ids_are_written_with_every_digit(trained, suffix):
    for ids in ([10**18 + 1, None], [Decimal(10**18 + 1)] * 2, [10**18 + 1, "a"], [4006381333931.0, np.nan]):
        trained.write_predictions(f"out.{suffix}", {"id": ids, "age": [1, 2], "noise": [0, 0], "city": ["Oslo"] * 2})
        written = str(np.load("out.npz")["id"].tolist()) if suffix == "npz" else Path(f"out.{suffix}").read_text()
        assert str(int(ids[0])) in written


def test_a_frame_keeps_its_index(trained, table):
    frame = table.sample(9, random_state=0)
    said = trained.predict(frame)
    pd.testing.assert_frame_equal(said, trained.predict(table).loc[frame.index], rtol=1e-5)
    by_id = trained.predict(frame.set_index("id"))
    assert by_id.index.tolist() == by_id.id.tolist() == frame.id.tolist()
    many = pd.concat([table] * 250)
    assert trained.predict(many).index.equals(many.index)
