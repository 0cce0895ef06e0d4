"""One cell, one value: the readers, and the columns' quick paths against them."""

import datetime
import math
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import column, fitted

from dlcli import InputError
from dlcli.cells.arrays import to_array
from dlcli.cells.dates import DateReader
from dlcli.cells.images import ImageReader
from dlcli.cells.numbers import NumberReader
from dlcli.cells.rows import flat_row
from dlcli.cells.tags import TagsReader
from dlcli.data.dates import read_dates
from dlcli.data.numbers import read_numbers
from dlcli.data.sources.typed import from_arrow

NAN = math.nan


def stamp(text):
    return pd.Timestamp(text).timestamp()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5 €", 1234.5),
        ("(12)", -12),
        ("12 %", 0.12),
        ("１２．５", 12.5),
        ("2,5", 2.5),
        ("$51,756", 51756),
        (" $-   ", 0),
        ("1.125", 1.125),
        ("np.float64(1.125)", 1.125),
        (Decimal("1.125"), 1.125),
        (np.float32(0.5), 0.5),
        *((cell, NAN) for cell in (None, pd.NA, pd.NaT, "n/a", "inf", "-Infinity", math.inf, -200, "-200.0")),
    ],
)
def test_numbers(cell, value):
    np.testing.assert_equal(NumberReader(missing=["-200"])(cell), value)


@pytest.mark.parametrize("cell", ["1,125", "5²", "1e39", "12:30", [1], datetime.date(2024, 1, 1)])
def test_what_is_no_sure_number_is_refused(cell):
    with pytest.raises(ValueError, match=r"ambiguous|expected a number|too large"):
        NumberReader()(cell)


def test_training_settles_a_mark_only_as_it_used_it():
    assert NumberReader(",")("1,125") == 1.125 and NumberReader(",", ".")("1.125") == 1125
    with pytest.raises(ValueError, match="ambiguous"):
        NumberReader(",")("1.125")


def test_a_duration_is_its_seconds_in_every_spelling():
    span = datetime.timedelta(days=1, hours=2, minutes=30)
    encoder = fitted("number", [span, span * 2])
    cells = [
        span,
        pd.Timedelta(span),
        np.timedelta64(span),
        str(span),
        str(pd.Timedelta(span)),
        "26:30:00",
        "P1DT2H30M",
    ]
    assert set(encoder.values(column(cells))) == {95_400} == set(encoder.values(column(pd.Series([span] * 2))))
    assert encoder.values(column([datetime.time(1, 30), -span, str(pd.Timedelta(-span))])).tolist() == [
        5400,
        -95_400,
        -95_400,
    ]
    with pytest.raises(InputError, match="expected a number"):
        fitted("number", [1, 2]).values(column([span]))


NUMBERS = st.one_of(
    st.none(),
    st.floats(-1e30, 1e30),
    st.integers(-(2**70), 2**70),
    st.decimals(-1000, 1000, places=3),
    st.floats().map(repr),
    st.from_regex(r"[-+]?\d{0,4}[.,]?\d{0,4}(e-?\d)?%?", fullmatch=True, alphabet="0123456789+-.,e%"),
    st.from_regex(r"-?[$€]?\d{1,3}([.,]\d{3})?[.,]\d\d( €)?", fullmatch=True, alphabet="0123456789-.,$€ "),
    st.sampled_from(["NA", "-", "nan", "-inf", "7", "-200"]),
)


def alone(read, cell):
    try:
        return read(cell)
    except ValueError:
        return None


@given(st.lists(NUMBERS, min_size=1, max_size=5), st.sampled_from([(".", ""), (",", ""), (",", "."), (".", ",")]))
def test_a_column_of_numbers_is_its_cells_alone(cells, marks):
    reader = NumberReader(*marks, missing=["-200"])
    cells = [cell for cell in cells if alone(reader, cell) is not None] or [None]
    for some in (cells, *([cell] for cell in cells)):
        np.testing.assert_equal(read_numbers(column(some), reader), list(map(reader, some)))


ZONES = st.sampled_from([None, *(datetime.timezone(datetime.timedelta(hours=hours)) for hours in (0, 9, -3.5))])
MOMENTS = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1), timezones=ZONES)
SPELLINGS = [
    lambda moment: moment,
    pd.Timestamp,
    str,
    datetime.datetime.isoformat,
    lambda moment: f"{moment:%d/%m/%Y %H:%M:%S.%f%z}",
    lambda moment: f"{moment:%a, %d %b %Y %I:%M:%S.%f %p %z}".strip(),
    lambda moment: f"{moment:%B %d, %Y %H:%M:%S.%f}",
]


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(SPELLINGS)), min_size=1, max_size=4))
def test_a_date_is_its_clock_as_written_whatever_its_neighbours(pairs):
    expected = [pd.Timestamp(moment.replace(tzinfo=None)).timestamp() for moment, _ in pairs]
    cells = [spell(moment) for moment, spell in pairs]
    assert read_dates(column(cells), DateReader(day_first=True)) == pytest.approx(expected, rel=0, abs=1e-5)
    series = pd.Series([pairs[0][0], None])
    assert read_dates(column(series), DateReader())[0] == pytest.approx(expected[0], rel=0, abs=1e-5)


@pytest.mark.parametrize(
    "cell", ["Apr-24", "2024 Apr", "2024M04", "04/2024", "2024Q2", "Q2 2024", "2024-W14", pd.Period("2024Q2")]
)
def test_a_period_is_its_first_day(cell):
    assert DateReader().seconds(cell) == stamp("2024-04-01")


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(["", " %H:%M", " %H:%M:%S", " %I:%M %p"])), min_size=1, max_size=4))
def test_the_quick_path_for_times_gives_what_the_reader_does(pairs):
    reader = DateReader(day_first=True)
    cells = [None, "n/a", *(moment.strftime(f"%d.%m.%Y{time}") for moment, time in pairs)]
    np.testing.assert_equal(read_dates(column(cells), reader), list(map(reader.seconds, cells)))


def test_a_date_beside_a_time_keeps_the_time():
    cells = [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 18), 1704218400000]
    assert read_dates(column(cells), DateReader()).tolist() == [stamp("2024-01-02"), *[stamp("2024-01-02 18:00")] * 2]


@pytest.mark.parametrize(
    ("years", "cell", "year"),
    [
        ([1940, 1999], "45", 1945),
        ([1940, 1999], "01", 2001),
        ([2010, 2024], "45", 2045),
        ([f"{year:02}" for year in range(30, 100, 3)], "45", 1945),
        (["35", "41", "60"], "41", 1941),
        (["98", "99", "00", "04"], "04", 2004),
        (["21", "28", "34"], "34", 2034),
    ],
)
def test_two_digits_mean_the_century_that_training_implies(years, cell, year):
    encoder = fitted("date", [f"15/03/{each}" for each in years])
    for spelt in (f"15/03/{cell}", f"15-Mar-{cell}"):
        assert encoder.seconds(column([spelt]))[0] == stamp(f"{year}-03-15")


def test_rows_in_memory_do_not_settle_each_others_dates():
    with pytest.raises(InputError, match=r"row 1.*ambiguous"):
        fitted("date", ["2024-01-01", "2024-05-01"]).seconds(column(["13/01/2024", "01/02/2024"]))
    assert fitted("date", ["18.00.00", "19.30.00"]).seconds(column(["10.03.04"]))[0] == 10 * 3600 + 184


@pytest.mark.parametrize(
    ("trained", "cells"),
    [
        ("4006381333932", [4006381333932, 4006381333932.0, "4006381333932.0", Decimal(4006381333932)]),
        ("1000000000000000001", [10**18 + 1, Decimal(10**18 + 1)]),
        ("AB-12", ["ＡＢ－１２", "ab-12", " AB-12\u3000"]),
        ("ｶﾀｶﾅ", ["カタカナ"]),
        ("1.10", [1.1, np.float32(1.1), "1,1", Decimal("1.100")]),
        ("2024-01-02", [datetime.date(2024, 1, 2), pd.Timestamp("2024-01-02"), "2024-01-02T00:00:00"]),
        ("True", [True, np.True_, "TRUE"]),
        (str(uuid.UUID(int=7)), [uuid.UUID(int=7)]),
        ("(0, 5]", [pd.Interval(0, 5)]),
    ],
)
def test_a_category_is_found_under_any_type_and_beside_a_blank(trained, cells):
    encoder = fitted("category", [trained, "other"])
    expected = encoder.values.index(trained) + 1
    for cell in cells:
        for neighbours in ([cell], [cell, None], [cell, "other", 2.5]):
            assert encoder.encode(column(neighbours))[0] == expected
        assert encoder.encode(column(pd.Series([cell, cell])))[0] == expected


def test_values_that_differ_stay_apart_and_widths_do_not():
    assert fitted("category", ["3.1", "3.10", "m²", "m2", "AB", "AB", "ＡＢ"]).values == [
        "3.1",
        "3.10",
        "AB",
        "m2",
        "m²",
    ]
    assert fitted("category", ["a", "b"], rename={"a": "b", "b": "c"}).encode(column(["a", "b"])).tolist() == [1, 2]


def test_a_code_that_a_float_has_rounded_is_refused():
    encoder = fitted("category", [str(10**18), str(10**18 + 1)])
    with pytest.raises(InputError, match="lost digits"):
        encoder.encode(column(pd.Series([10**18 + 1, None], dtype=float)))


def test_parquet_uuids_are_their_text():
    key = uuid.UUID(int=12345)
    assert from_arrow(pa.array([key.bytes, None], pa.uuid())).to_pylist() == [str(key), None]


@pytest.mark.parametrize(
    "cell",
    [
        "a b|it's",
        ["it's", "a b"],
        *map(str, (["a b", "it's"], ("a b", "it's"), np.array(["a b", "it's"]))),
        "{'a b', \"it's\"}",
        repr(np.array(["a b", "it's"])),
        str(list(np.array(["a b", "it's"]))),
        '["a b", "it\'s"]',
        "[a b, it's]",
        '{"a b",it\'s}',
    ],
)
def test_tags_however_they_are_printed(cell):
    assert TagsReader().tags(cell) == ["a b", "it's"]


def test_an_empty_list_is_no_tag_and_brackets_may_be_part_of_one():
    assert fitted("tags", ["['a', 'b']", "[]", "['b']", "set()", None]).values == ["a", "b"]
    assert TagsReader("|", ["[x]", "y"])("[x]").tolist() == [1, 0]


MATRIX = np.array([[1.5, -2e-9], [NAN, 4]])


@pytest.mark.parametrize(
    "cell",
    [
        str(MATRIX),
        repr(MATRIX),
        repr(MATRIX.astype(np.float32)),
        str(MATRIX.tolist()),
        str(list(MATRIX)),
        str([tuple(row) for row in MATRIX]),
        "[[1.5, -2e-9], [null, 4]]",
        "tensor([[1.5, -2e-9], [nan, 4.]], device='cuda:0')",
        [[1.5, -2e-9], [None, 4]],
    ],
)
def test_arrays_however_they_are_printed(cell):
    np.testing.assert_allclose(to_array(cell), MATRIX, 1e-6)


def test_a_bad_array_is_named_by_its_own_row():
    encoder = fitted("array", ["[1. 2.]", "[3. 4.]"])
    for cell, words in ((str(np.arange(2000)), "'...' in place of its middle"), ("[1 2 3]", "one shape"), ("x", "'x'")):
        with pytest.raises(InputError, match=f"row 1.*{words}"):
            encoder.encode(column(["[1 2]", cell]))
    np.testing.assert_equal(encoder.encode(column(["[inf 2]"])), [[NAN, 2]])


def test_a_dark_image_does_not_depend_on_its_neighbours():
    bright, dark = np.full((4, 4), 200.0), np.eye(4)
    encoder = fitted("image", np.stack([bright, dark]))
    assert encoder.encode(column([dark])).max() == encoder.encode(column([dark, bright]))[0].max() == 1
    assert encoder.encode(column([bright / 255, bright])).min() == 200
    assert encoder.encode(column([np.full((8, 8), 9, np.uint8), bright])).mean((1, 2, 3)).tolist() == [9, 200]


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, np.int32])
def test_deep_pixels_are_scaled_by_the_training_range(dtype):
    ramp = np.linspace(460, 1480, 256).reshape(16, 16)
    tiles = {"low.tif": np.minimum(ramp, 900), "ramp.tif": ramp}
    for name, tile in tiles.items():
        Image.fromarray(tile.astype(dtype)).save(name)
    for cells in (list(tiles), np.stack(list(tiles.values())).astype(dtype)):
        pixels = fitted("image", cells).encode(column(cells))
        assert pixels[1].ravel().tolist() == list(range(256)) and pixels[0].max() == 110


def test_transparency_is_put_on_white_as_pillow_composites_it():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32, 4), np.uint8))
    expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    np.testing.assert_equal(ImageReader([32, 32], 3)(image), np.asarray(expected))


def disc(radius, value=255):
    y, x = np.mgrid[:32, :32]
    return np.where(np.hypot(x - 15, y - 17) < radius, value, 0).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_blurred_masks_have_two_classes(suffix):
    files = [f"{radius}.{suffix}" for radius in range(6, 12)]
    for radius, file in enumerate(files, 6):
        Image.fromarray(disc(radius)).resize((64, 64), Image.Resampling.BILINEAR).save(file)
    encoder = fitted("mask", files, size=32)
    assert encoder.codes == [0, 255] and np.mean(encoder.encode(column(files))[0] == disc(6, 1)) > 0.99


def test_grey_classes_are_classes_in_a_png_and_refused_in_a_jpeg():
    for file in ("m.png", "m.jpg"):
        Image.fromarray(disc(14, 128) + disc(6, 127)).save(file)
    assert fitted("mask", ["m.png"]).codes == [0, 128, 255]
    with pytest.raises(InputError, match="JPEG"):
        fitted("mask", ["m.jpg"])


def test_a_row_finds_its_columns_by_case_and_inside_objects():
    wanted = ["age", "sensor.heat", "raw"]
    row = {"AGE ": 3, "Sensor": {"heat": 6}, "raw": {"a": 1}}
    assert flat_row(row, wanted) == {"age": 3, "sensor.heat": 6, "raw": {"a": 1}}
    assert flat_row({"sensor": None, "Age": 1, "AGE": 2}, wanted) == {"sensor.heat": None, "Age": 1, "AGE": 2}
    assert flat_row({"Order Id": 7}, ["order_id"]) == {"order_id": 7}
