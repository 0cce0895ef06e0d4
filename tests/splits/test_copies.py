"""Copies of a row stay in one split."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frames import measurements, split
from PIL import Image
from samples import prepared

from dlcli.config.load import load_config
from dlcli.preparation.load import read_table
from dlcli.preparation.survey import survey
from dlcli.splits.partition import by_stratum


def with_copies(rows=400, copies=200):
    """`origin` says which rows are one, for the test alone."""
    frame = measurements(rows).assign(origin=range(rows))
    frame = pd.concat([frame, frame.sample(copies, replace=True, random_state=0)]).sample(frac=1, random_state=0)
    return frame.assign(id=range(len(frame)))


def are_together(units, assignment):
    return pd.Series(assignment).groupby(np.asarray(units)).nunique().max() == 1


def plain_split(labels):
    return by_stratum(np.unique(labels, return_inverse=True)[1], 0.2, 0.1, np.random.default_rng(42))


def test_copies_stay_together_whatever_their_id_or_label_and_the_shares_hold():
    frame = with_copies()
    data = split(frame, drop=["origin"])
    assert are_together(frame.origin, data.assignment)
    assert not data.findings
    for label in ("yes", "no"):
        is_label = frame.y == label
        np.testing.assert_allclose(
            np.bincount(data.assignment[is_label]), is_label.sum() * np.array([0.7, 0.1, 0.2]), atol=2
        )
    relabelled = frame.assign(y=np.random.default_rng(0).permutation(frame.y))
    assert are_together(frame.origin, split(relabelled, drop=["origin"]).assignment)


def test_one_copy_is_enough_and_none_changes_nothing():
    frame = with_copies(copies=1)
    assert all(
        are_together(frame.origin, split(frame, drop=["origin"], split={"test": share}).assignment)
        for share in (0.3, 0.4, 0.5)
    )
    np.testing.assert_equal(split(measurements()).assignment, plain_split(measurements().y))


def test_copies_join_groups_and_stay_in_one_fold():
    frame = with_copies(copies=30).assign(family=np.arange(430) // 3)
    assignment = split(frame, drop=["origin"], split={"group": "family"}).assignment
    assert are_together(frame.origin, assignment)
    assert are_together(frame.family, assignment)
    config = load_config({"data": {"path": "d.csv", "target": "y", "drop": ["origin", "family"]}})
    folds = list(survey(config, read_table(config)).draw.splitter.folds(5))
    assert all(are_together(frame.origin, fold) and abs((fold == 2).sum() - 86) < 4 for fold in folds)
    assert (np.sum(np.equal(folds, 2), axis=0) == 1).all()


def test_copies_of_texts_and_images_stay_together():
    rng = np.random.default_rng(0)
    origin = rng.integers(0, 60, 120)
    texts = [f"this is message number {number} of many" for number in origin]
    assert are_together(origin, split(pd.DataFrame({"text": texts, "y": origin % 2})).assignment)
    for number in range(30):
        folder = Path("images", "ab"[number % 2])
        folder.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8))
        image.save(folder / f"{number:02}.png")
        image.save(folder / f"{number:02}_again.bmp")
        shutil.copy(folder / f"{number:02}.png", folder / f"{number:02}_copy.png")
    assert are_together(np.arange(90) // 3, prepared({"data": {"path": "images"}}).assignment)


def few_values(name):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 12, 1000)
    columns = {
        "one flag": {"a": level % 2},
        "rounded": {"a": rng.normal(size=1000).round(2)},
        "categories": {name: rng.choice(list("uvwxyz"), 1000) for name in "abcd"},
        "correlated": {name: level + rng.integers(0, 2, 1000) for name in "abcdef"},
        "derived": {"a": level, "b": level * 1.5, "c": level**2},
        "one-hot": pd.get_dummies(pd.DataFrame({name: rng.choice(list("vwxyz"), 1000) for name in "abcd"}), dtype=int),
        "sparse": {f"f{index}": (rng.random(1000) < 0.05).astype(int) for index in range(40)},
        "a default row": {name: rng.normal(size=1000).round(4) * (level > 3) for name in "abc"},
    }[name]
    return pd.DataFrame(columns).assign(y=rng.choice(["no", "yes"], 1000))


@pytest.mark.parametrize(
    "name", ["one flag", "rounded", "categories", "correlated", "derived", "one-hot", "sparse", "a default row"]
)
def test_rows_that_coincide_by_chance_are_no_copies(name):
    frame = few_values(name)
    data = split(frame)
    np.testing.assert_equal(data.assignment, plain_split(frame.y))
    assert not data.findings


def test_copies_between_the_sources_own_splits_are_a_finding():
    pd.concat([measurements()[:30], measurements(70, seed=1)]).to_csv("test.csv", index=False)
    data = split(measurements(), split={"test": "test.csv", "validation": 0})
    assert "30 of 100 test rows (30.0%) are duplicates" in data.findings[0]
    assert "remove the repeats from one side" in data.findings[0]


def test_copies_in_real_tables_stay_together(real):
    wine = real / "tables/winequality-red.csv"
    origin = pd.read_csv(wine, sep=";").pipe(lambda frame: frame.groupby(list(frame)[:-1]).ngroup())
    assert are_together(origin, prepared({"data": {"path": str(wine), "target": "quality"}}).assignment)
    titanic = pd.read_csv(real / "tables/titanic.csv").drop(columns=["Name", "Ticket", "Cabin"])
    data = split(titanic, "Survived")
    np.testing.assert_equal(data.assignment, plain_split(titanic.Survived))
    assert not data.findings


@pytest.mark.parametrize("kind", ["text", "image"])
def test_copies_of_a_text_or_image_stay_together_beside_columns_that_differ(kind):
    rng = np.random.default_rng(0)
    words = ["good", "poor", "room", "staff", "price", "clean", "noisy", "view"]
    cells = [" ".join(rng.choice(words, 9)) if kind == "text" else f"{number}.png" for number in range(130)]
    if kind == "image":
        for name in cells:
            Image.fromarray(rng.integers(0, 256, (4, 4), np.uint8)).save(name)
    frame = measurements(390).assign(content=rng.permutation(cells * 3))
    data = split(frame)
    assert data.dataset.encoding.columns["content"].type == kind
    assert are_together(frame.content, data.assignment)
    np.testing.assert_allclose(np.bincount(data.assignment), [273, 39, 78], atol=6)
