"""The data that workloads train on. Each reader takes the data folder and a number of training rows."""

import collections
import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

TEST_ROWS = 5000  # at most
SENSOR_HOURS = 48
FRUIT_PIXELS = 96


class Rows(NamedTuple):
    """Inputs and targets."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


@dataclass(frozen=True)
class Source:
    """A data set, and what is known of it without reading it."""

    read: Callable[[Path, int], Rows]
    shape: tuple[int, ...]  # of one input. For text, about what dlcli pads it to
    most_rows: int
    target: str = "class"  # or "mask", "number" or "input"
    is_text: bool = False
    columns: dict = field(default_factory=dict)  # the config's data.columns


def made_up_table(folder, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(55_000, 20)).astype("float32")
    y = (x @ rng.normal(size=(20, 10))).argmax(1)
    return _first_and_last(x, y, rows, TEST_ROWS)


def made_up_ids(folder, rows):
    rng = np.random.default_rng(0)
    telling = rng.integers(200, size=55_000)
    long_tailed = (100_000 * rng.random((55_000, 3)) ** 6).astype(int)
    x = np.column_stack([telling, long_tailed]).astype("int32")
    return _first_and_last(x, telling % 10, rows, TEST_ROWS)


def digits(folder, rows):
    """MNIST."""
    mnist = np.load(folder / "mnist.npz")
    return Rows(
        x_train=mnist["x_train"][:rows, ..., None],
        y_train=mnist["y_train"][:rows],
        x_test=mnist["x_test"][:TEST_ROWS, ..., None],
        y_test=mnist["y_test"][:TEST_ROWS],
    )


def tinted_digits(folder, rows):
    x, y = _joined(digits(folder, rows))
    tints = np.random.default_rng(0).uniform(0.3, 1, (len(x), 1, 1, 3))
    return _first_and_last((_padded_to_32(x) * tints).astype("uint8"), y, rows, TEST_ROWS)


def photos(folder, rows):
    """CIFAR-10."""
    cifar = np.load(folder / "images/cifar10-part.npz")
    names, y_train = np.unique(cifar["y_train"], return_inverse=True)
    chosen = _balanced(y_train, rows)
    return Rows(cifar["x_train"][chosen], y_train[chosen], cifar["x_test"], np.searchsorted(names, cifar["y_test"]))


def digits_on_photos(folder, rows):
    """A pixel's class is 0 on the photo, and one more than the digit on its ink."""
    backgrounds, _ = _joined(photos(folder, rows))
    images, labels = _joined(digits(folder, rows))
    ink = _padded_to_32(images[: len(backgrounds)])
    masks = (ink[..., 0] > 127) * (labels[: len(ink), None, None] + 1)
    return _first_and_last(np.maximum(backgrounds, ink), masks.astype("uint8"), rows, len(ink) - rows)


def fruit(folder, rows):
    """Phone photos from the Grocery Store data set."""

    def read(part):
        files = sorted((folder / "images" / part).glob("*/*.jpg"))
        images = [Image.open(file).convert("RGB").resize((FRUIT_PIXELS, FRUIT_PIXELS)) for file in files]
        _, labels = np.unique([file.parent.name for file in files], return_inverse=True)
        return np.stack(images), labels

    x, y = read("grocery")
    chosen = _balanced(y, rows)
    return Rows(x[chosen], y[chosen], *read("grocery_test"))


def sensors(folder, rows):
    """ETTh2: from two days of its seven columns, the oil's temperature six hours later."""
    series = np.loadtxt(folder / "series/ETTh2.csv", "float32", delimiter=",", skiprows=1, usecols=range(1, 8))
    series = (series - series.mean(0)) / series.std(0)
    y = series[SENSOR_HOURS + 5 :, -1]
    x = np.stack([series[start : start + SENSOR_HOURS] for start in range(len(y))])
    return _first_and_last(x, y, rows, 2000)


def questions(folder, rows):
    """Banking77, as text."""
    texts, intents = _banking77(folder, "train")
    chosen = _balanced(intents, rows)
    return Rows(texts[chosen], intents[chosen], *_banking77(folder, "test"))


def question_ids(folder, rows):
    """Banking77, as 32 word ids a row."""
    train = _banking77(folder, "train")
    test = _banking77(folder, "test")
    texts, intents = _joined(Rows(*train, *test))
    sentences = [re.findall(r"\w+", text.lower())[:32] for text in texts]
    common = collections.Counter(word for words in sentences for word in words).most_common(2498)
    ids = {word: number for number, (word, _) in enumerate(common, 2)}
    x = np.zeros((len(sentences), 32), "int32")
    for row, words in zip(x, sentences, strict=True):
        row[: len(words)] = [ids.get(word, 1) for word in words]
    _, y = np.unique(intents, return_inverse=True)
    return _first_and_last(x, y, rows, len(test[0]))


def _banking77(folder, part):
    with (folder / f"text/banking77-{part}.csv").open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    return np.array([record["text"] for record in records]), np.array([record["category"] for record in records])


def _balanced(labels, count):
    """Row numbers that take each class in turn, so that even a few rows have every class."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    seen = collections.Counter()
    turns = []
    for label in labels[shuffled]:
        turns.append(seen[label])
        seen[label] += 1
    return shuffled[np.argsort(turns, kind="stable")[:count]]


def _first_and_last(x, y, rows, test_rows):
    return Rows(x[:rows], y[:rows], x[-test_rows:], y[-test_rows:])


def _joined(rows):
    return np.concatenate([rows.x_train, rows.x_test]), np.concatenate([rows.y_train, rows.y_test])


def _padded_to_32(images):
    return np.pad(images, ((0, 0), (2, 2), (2, 2), (0, 0)))


UNSCALED = {"scale": "none"}
SOURCES = {
    "made_up_table": Source(made_up_table, (20,), 50_000, columns={"x": UNSCALED}),
    "made_up_ids": Source(made_up_ids, (4,), 50_000),
    "digits": Source(digits, (28, 28, 1), 60_000),
    "digits_to_rebuild": Source(digits, (28, 28, 1), 60_000, target="input"),
    "tinted_digits": Source(tinted_digits, (32, 32, 3), 60_000),
    "photos": Source(photos, (32, 32, 3), 10_000),
    "digits_on_photos": Source(digits_on_photos, (32, 32, 3), 10_000, target="mask", columns={"y": "mask"}),
    "fruit": Source(fruit, (FRUIT_PIXELS, FRUIT_PIXELS, 3), 231, columns={"x": {"size": FRUIT_PIXELS}}),
    "sensors": Source(sensors, (SENSOR_HOURS, 7), 15_000, target="number", columns={"x": UNSCALED, "y": UNSCALED}),
    "questions": Source(questions, (48,), 10_003, is_text=True, columns={"x": "text", "y": "category"}),
    "question_ids": Source(question_ids, (32,), 10_003),
}
