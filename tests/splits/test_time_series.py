"""A time series is recognised, and split by time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frames import split
from samples import prepared

import dlcli

ROWS = 400
DAYS = pd.date_range("2020-01-01", periods=ROWS)


def noise(rows=ROWS, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def walk(times=DAYS, seed=0, name="date"):
    """`tick` is the true order, for the test alone."""
    rows = len(times)
    drift = noise(rows, seed + 100).cumsum()
    return pd.DataFrame(
        {name: times, "x": drift.round(2), "y": noise(rows, seed).cumsum().round(2), "tick": range(rows)}
    )


def panel(count=4, times=DAYS[:100]):
    return pd.concat(
        [walk(times, seed).assign(shop=f"s{seed}", y=lambda f, seed=seed: f.y + 50 * seed) for seed in range(count)]
    )


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def at_random(rows=ROWS, days=3000):
    return pd.Timestamp("2001-01-01") + pd.to_timedelta(
        np.sort(np.random.default_rng(0).integers(0, days * 24, rows)), "h"
    )


HOURS = pd.date_range("2021-12-25", periods=ROWS, freq="h")
MONTHS = pd.date_range("1990-01-01", periods=ROWS, freq="MS")
SERIES = {
    "ascending": (walk(), "date"),
    "descending": (walk()[::-1], "date"),
    "shuffled": (shuffled(walk()), "date"),
    "classes": (walk().assign(y=np.where(np.sin(np.arange(ROWS) / 6) + noise() / 2 > 0, "up", "down")), "date"),
    "trend": (walk().assign(y=np.arange(ROWS) / 50 + noise()), "date"),
    "short": (walk(DAYS[:40]).assign(y=np.arange(40) + noise(40)), "date"),
    "weekdays": (walk(pd.bdate_range("2020-01-01", periods=ROWS).strftime("%d/%m/%Y")), "date"),
    "gaps": (walk().sample(frac=0.85, random_state=0), "date"),
    "blank dates": (walk().assign(date=lambda f: f.date.mask(f.tick % 70 == 3)), "date"),
    "irregular": (shuffled(walk(at_random().unique())), "date"),
    "irregular, stacked": (panel(3, at_random().unique()), "date"),
    "stacked": (panel(), "date"),
    "interleaved": (panel().sort_values("tick"), "date"),
    "ragged panel": (shuffled(panel(8)).iloc[:700], "date"),
    "panel with no key": (panel().drop(columns="shop"), "date"),
    "yearly panel": (panel(30, np.arange(2000, 2020)).rename(columns={"date": "Year"}), "Year"),
    "date and time": (walk(HOURS.strftime("%Y-%m-%d")).assign(Time=HOURS.strftime("%H:%M")), "date"),
    "date and hour": (walk(HOURS.strftime("%Y-%m-%d")).assign(hr=HOURS.hour), ["date", "hr"]),
    "parts": (shuffled(walk(DAYS.year, name="year").assign(month=DAYS.month, day=DAYS.day)), ["year", "month", "day"]),
    "month names": (walk(MONTHS.year, name="Year").assign(Month=MONTHS.strftime("%b")), ["Year", "Month"]),
    "parts in German": (walk(MONTHS.year, name="Jahr").assign(Monat=MONTHS.month), ["Jahr", "Monat"]),
    "months as Excel shows them": (shuffled(walk(MONTHS.strftime("%b-%y"))), "date"),
    "quarters": (walk(pd.period_range("1930Q1", periods=ROWS, freq="Q")), "date"),
    "weeks": (walk(pd.date_range("2015", periods=ROWS, freq="W").strftime("%G-W%V")), "date"),
    "unix": (walk(1_600_000_000 + 60 * np.arange(ROWS), name="when"), "when"),
    "milliseconds": (walk(1_600_000_000_000 + 250 * np.arange(ROWS), name="when"), "when"),
    "steps": (walk(np.arange(ROWS), name="step"), "step"),
    "numbered series among categories": (
        panel(40, DAYS[:10])
        .assign(**{f"flag{seed}": np.where(noise(seed=seed) > 0, "on", "off") for seed in range(7)})
        .assign(shop=lambda f: f.shop.str[1:]),
        "date",
    ),
    "elapsed": (walk(np.arange(ROWS) / 2, name="elapsed_time"), "elapsed_time"),
    "with a unit": (walk(20 * np.arange(ROWS), name="timestamp_ms"), "timestamp_ms"),
    "steady growth": (walk(np.arange(1960, 2020), name="year").assign(y=1.03 ** np.arange(60)), "year"),
    "days and heart rates": (panel().assign(hr=(70 + 5 * noise()).round()), "date"),
    "years and home runs": (
        panel(30, np.arange(2000, 2020)).rename(columns={"date": "year"}).assign(hr=np.arange(600) % 3),
        "year",
    ),
    "daily sign-ups": (walk(name="signup_date"), "signup_date"),
}
PEOPLE = pd.DataFrame({"x": noise().round(2)})
AGES = (at_random() - at_random()[0]).days.to_numpy()
NO_SERIES = {
    "noise": walk().assign(y=noise()),
    "births": PEOPLE.assign(born=at_random(), y=AGES // 100),
    "one sign-up a day": PEOPLE.assign(signup_date=DAYS, y=np.arange(ROWS) / 50 + noise(seed=2)),
    "age with noise": PEOPLE.assign(date=at_random(), y=AGES / 300 + noise(seed=2)),
    "age alone": PEOPLE.assign(date=at_random(), y=AGES // 100),
    "age beside a group": PEOPLE.assign(date=at_random(), town=(noise() * 99).astype(int) % 20, y=AGES // 50),
    "age and a group": PEOPLE.assign(date=at_random(), town=np.sign(noise()), y=AGES / 600 + np.sign(noise())),
    "a hump": PEOPLE.assign(date=at_random(), y=np.square(AGES - 1300)),
    "a deadline": PEOPLE.assign(date=at_random(), y=np.where(AGES > 1400, "late", "early")),
    "many a day": PEOPLE.assign(date=at_random(days=60).normalize(), y=np.arange(ROWS) / 50 + noise(seed=2)),
    "the hour": PEOPLE.assign(date=at_random(days=60), y=np.sin(at_random(days=60).hour / 24 * 2 * np.pi)),
    "sorted by class": PEOPLE.assign(date=DAYS, y=np.repeat(list("abcd"), ROWS // 4)),
    "sorted by target": PEOPLE.assign(step=range(ROWS), y=np.sort(noise(seed=2))),
    "sorted, with dates": PEOPLE.assign(
        date=shuffled(pd.Series(at_random(days=90).normalize())).values, y=np.sort(noise(seed=2))
    ),
    "model years": PEOPLE.assign(year=2000 + np.arange(ROWS) // 30, y=np.arange(ROWS) / 50 + noise(seed=2)),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_series_trains_on_its_past(name):
    frame, order = SERIES[name]
    data = split(frame.drop(columns="tick"))
    assert data.defaults["data"]["split"].get("order") == order
    train, validation, test = (frame.tick[data.assignment == code] for code in range(3))
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert (data.assignment >= 0).all()


@pytest.mark.parametrize("name", NO_SERIES)
def test_unrelated_rows_are_split_at_random(name):
    assert "order" not in split(NO_SERIES[name].drop(columns="tick", errors="ignore")).defaults["data"]["split"]


@pytest.mark.parametrize("stated", [{"order": False}, {"group": "part"}, {"column": "part"}, {"test": "d.csv"}])
def test_a_stated_split_wins(stated):
    frame = walk().assign(part=np.resize(["train", "val", "test"], ROWS))
    assert "order" not in split(frame, split=stated).defaults["data"]["split"]


def test_validation_is_the_latest_rows_where_a_test_file_is_the_future():
    frame = walk().drop(columns="tick")
    frame[300:].to_csv("future.csv", index=False)
    assignment = split(frame[:300], split={"test": "future.csv"}).assignment
    assert assignment.tolist() == [0] * 270 + [1] * 30 + [2] * 100
    marked = frame.assign(part=["train"] * 300 + ["test"] * 100)
    assert split(marked, split={"column": "part"}).assignment.tolist() == assignment.tolist()


@pytest.mark.parametrize("index", [MONTHS, MONTHS.to_period()])
def test_an_unnamed_index_of_times_is_a_column_by_every_route(bare, index):
    frame = walk().drop(columns=["date", "tick"]).set_index(index)
    frame.to_parquet("d.parquet")
    frame.to_csv("d.csv")
    run = dlcli.train({"data": {"path": "d.parquet", "target": "y"}, "training": {"epochs": 1}})
    assert np.load(run.path / "splits.npz")["test"].tolist() == list(range(320, ROWS))
    for route in ("d.csv", frame):
        np.testing.assert_equal(run.encode(route), run.encode("d.parquet"))


def test_the_choice_is_told_written_and_recorded(cli):
    frame = SERIES["parts"][0].drop(columns="tick")
    chosen = split(frame).assignment
    assert "data.split.order to false" in cli("init", "d.csv", "--target", "y").err
    assert "order: [year, month, day]" in Path("d.yaml").read_text()
    np.testing.assert_equal(prepared("d.yaml").assignment, chosen)
    resolved = dlcli.check("d.yaml", ["data.split.order=false"])["config"]
    assert resolved["data"]["split"]["order"] is False
    assert (prepared(resolved).assignment != chosen).any()


@pytest.mark.parametrize(
    ("path", "target", "order"),
    [
        ("bikeshare.csv", "count", "datetime"),
        ("AirQualityUCI.csv", "C6H6(GT)", "Date"),
        ("daily-min-temperatures.csv", "Temp", "Date"),
        ("california-housing.csv", "median_house_value", None),
        ("penguins.csv", "species", None),
        ("movielens-100k.tsv", "column_3", None),
    ],
)
def test_real_tables_are_split_by_time_only_if_they_are_series(real, path, target, order):
    data = prepared({"data": {"path": str(real / "tables" / path), "target": target}})
    assert data.defaults["data"]["split"].get("order") == order
