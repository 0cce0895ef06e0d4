"""Rows that an ancestor learnt from are never held out."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from frames import measurements
from PIL import Image
from samples import ROOT, prepared, write

import dlcli
from dlcli.config.load import load_config
from dlcli.preparation.load import read_table
from dlcli.preparation.survey import survey
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes
from dlcli.splits.splitter import load_splits

# A frame's index says which row is which, for the tests alone.
FIRST = measurements()
MORE = measurements(200, seed=1).set_axis(range(400, 600))


def job(frame, path="d.csv", parent=None, seed=42, keep=None, **data):
    """The data half of a job. `keep` saves as much of its run as a descendant needs to split."""
    if frame is not None:
        (frame.to_parquet if path.endswith("parquet") else frame.to_csv)(path, index=False)
    result = prepared({"seed": seed, "data": {"path": path, "target": "y"} | data, "training": {"init_from": parent}})
    if keep:
        run = RunDir(Path(keep))
        write_bytes(run.record_file, (ROOT / "tests/format_1/mixed/run/run.json").read_bytes())  # any finished run's
        result.ancestry.save(run)
    return result


def rows(frame, data, code):
    return set(frame.index[data.assignment[: len(frame)] == code])


def assert_held_out_rows_are_unseen(before, parent, after, child):
    assert rows(after, child, 2)
    assert not rows(before, parent, 0) & (rows(after, child, 1) | rows(after, child, 2))
    assert not rows(before, parent, 1) & rows(after, child, 2)


def mixed(frame):
    return frame.sample(frac=1, random_state=1)


CHANGES = {
    "other fractions": (FIRST, {"split": {"test": 0.4, "validation": 0.2}}),
    "smaller fractions": (FIRST, {"split": {"test": 0.1, "validation": 0.15}}),
    "reordered": (mixed(FIRST)[list(FIRST)[::-1]], {}),
    "appended": (pd.concat([MORE, FIRST]), {}),
    "doubled": (pd.concat([FIRST, FIRST]), {}),
    "subset": (mixed(FIRST)[:200], {}),
    "relabelled": (mixed(FIRST).assign(y=np.resize(["p", "q", "r"], 400)), {}),
    "parquet": (mixed(FIRST).astype({"a": "float32"}), {"path": "new.parquet"}),
    "columns gone": (mixed(FIRST).drop(columns=["a", "c", "d"]), {}),
    "columns renamed": (mixed(FIRST).rename(columns={"a": "A", "b": "beta"}), {}),
    "a column added": (mixed(FIRST).assign(f=np.linspace(0, 1, 400) % 0.07), {}),
    "columns edited": (mixed(FIRST.assign(a=FIRST.a * 10, c=FIRST.c.clip(-1, 1))), {}),
    "another target": (mixed(FIRST), {"target": "a"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_rows_that_the_parent_learnt_from_are_never_held_out(change):
    parent = job(FIRST, keep="parent")
    Path("d.csv").unlink()
    frame, stated = CHANGES[change]
    child = job(frame, parent="parent", seed=7, **stated)
    assert_held_out_rows_are_unseen(FIRST, parent, frame, child)
    assert not child.findings


@pytest.mark.parametrize("change", ["reordered", "appended", "subset", "relabelled", "parquet", "a column added"])
def test_a_shared_run_knows_its_whole_rows_and_gives_no_cell_away(change, monkeypatch):
    parent = job(FIRST, keep="parent")
    write("parent/config.yaml", {"data": {"path": "gone.csv"}})
    with np.load("parent/row_hashes.npz") as saved:
        assert all(len(set(hashes)) == len(FIRST) for hashes in saved["hashes_0"])  # even `kind` and `y` repeat nowhere
    monkeypatch.setenv("DLCLI_CACHE", "elsewhere")
    frame, stated = CHANGES[change]
    assert_held_out_rows_are_unseen(FIRST, parent, frame, job(frame, parent="parent", seed=7, **stated))
    assert "cannot be checked" in job(CHANGES["columns gone"][0], parent="parent").findings[0]


def test_the_same_data_keeps_its_split_and_new_data_gets_its_own():
    parent = job(FIRST, keep="parent")
    np.testing.assert_equal(job(FIRST, parent="parent", seed=7).assignment, parent.assignment)
    np.testing.assert_equal(job(MORE, parent="parent").assignment, job(MORE).assignment)
    assert np.bincount(job(pd.concat([FIRST, MORE]), parent="parent").assignment).tolist() == [420, 60, 120]
    assert np.bincount(job(FIRST[parent.assignment == 2], parent="parent").assignment).tolist() == [56, 8, 16]


def test_rows_of_few_values_are_told_apart_by_their_order_or_their_id():
    frame = pd.concat([FIRST, MORE])[["kind", "y"]]
    parent = job(frame[:400], keep="parent")
    child = job(frame, parent="parent", seed=7)
    np.testing.assert_equal(child.assignment[:400], parent.assignment)
    assert (child.assignment[400:] == 2).sum() == 40
    frame = frame.assign(id=frame.index + 1000)
    parent = job(frame[:400], keep="numbered")
    later = mixed(frame[200:])
    assert_held_out_rows_are_unseen(frame[:400], parent, later, job(later, parent="numbered", seed=7))


def test_a_grandparents_rows_are_remembered_through_a_parent_that_lacks_them():
    grandparent = job(FIRST, keep="grandparent")
    parent = job(MORE, parent="grandparent", keep="parent")
    shutil.rmtree("grandparent")
    frame = mixed(pd.concat([FIRST, MORE]))
    child = job(frame, parent="parent", seed=7)
    assert_held_out_rows_are_unseen(FIRST, grandparent, frame, child)
    assert_held_out_rows_are_unseen(MORE, parent, frame, child)


def test_large_tables_hash_columns_together(monkeypatch):
    monkeypatch.setattr("dlcli.splits.ancestry.HASH_BYTES", 1)
    parent = job(FIRST, keep="parent")
    assert len(parent.ancestry.generations[0].hashes) == 2
    assert_held_out_rows_are_unseen(FIRST, parent, mixed(FIRST), job(mixed(FIRST), parent="parent"))


def test_a_group_with_a_trained_row_is_trained():
    frame = FIRST.assign(patient=FIRST.index // 2)
    parent = job(frame, keep="parent", split={"group": "patient"})
    visits = MORE.assign(patient=range(100, 300))
    child = job(visits, parent="parent", seed=7, split={"group": "patient"})
    assert not set(frame.patient[parent.assignment == 0]) & set(visits.patient[child.assignment > 0])
    assert (child.assignment == 2).sum() > 30


def test_images_are_known_under_other_names():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(f"{number}.png")
        Image.fromarray(image).save(f"new{number}.bmp")
    before = pd.DataFrame({"photo": [f"{number}.png" for number in range(40)], "y": ["a", "b"] * 20})
    after = mixed(pd.DataFrame({"y": before.y, "file": [f"new{number}.bmp" for number in range(40)]}))
    parent = job(before, keep="parent")
    assert_held_out_rows_are_unseen(before, parent, after, job(after, parent="parent", seed=7))


def test_a_stated_test_file_loses_the_trained_rows():
    parent = job(FIRST, keep="parent")
    pd.concat([FIRST[parent.assignment == 0][:30], MORE[:70]]).to_csv("test.csv", index=False)
    child = job(FIRST, parent="parent", split={"test": "test.csv"})
    assert child.assignment[400:].tolist() == [-1] * 30 + [2] * 70
    assert "Left out 30 of 100 test rows" in child.findings[0]


def test_with_nothing_left_to_hold_out_there_is_no_score():
    job(FIRST, keep="parent", split={"test": 0, "validation": 0})
    child = job(FIRST, parent="parent", split={"test": 0.2})
    assert list(child.dataset.splits) == ["train"]
    assert "There is no test split: nothing is left to hold out" in child.findings[1]


def test_a_series_keeps_its_trained_past():
    frame = FIRST.assign(step=range(400))
    parent = job(frame, keep="parent", split={"order": "step"})
    child = job(frame, parent="parent", split={"order": "step", "test": 0.5})
    np.testing.assert_equal(child.assignment, parent.assignment)


def test_folds_score_only_unseen_rows():
    parent = job(FIRST, keep="parent")
    config = load_config({"data": {"path": "d.csv", "target": "y"}, "training": {"init_from": "parent"}})
    folds = np.array(list(survey(config, read_table(config)).draw.splitter.folds(4)))
    np.testing.assert_equal((folds == 2).sum(0), parent.assignment == 2)
    assert (folds[:, parent.assignment == 0] == 0).all()


def test_a_real_parents_rows_are_known_with_and_without_its_hashes(bare, monkeypatch):
    FIRST.to_csv("first.csv", index=False)
    stated = {"data": {"path": "first.csv", "target": "y"}, "model": {"layers": ["Head"]}, "training": {"epochs": 1}}
    dlcli.train(stated, run_dir="parent")
    run = RunDir(Path("parent"))
    expected = load_splits(run)[::-1]
    np.testing.assert_equal(job(FIRST[::-1], parent="parent", seed=7).assignment, expected)
    monkeypatch.setenv("DLCLI_CACHE", "elsewhere")
    np.testing.assert_equal(job(FIRST[::-1].drop(columns="a"), parent="parent", seed=7).assignment, expected)
    run.row_hashes.unlink()
    np.testing.assert_equal(job(FIRST[::-1], parent="parent", seed=7).assignment, expected)
    Path("first.csv").unlink()
    assert "cannot be checked" in job(FIRST[::-1], parent="parent", keep="child").findings[0]
    assert "cannot be checked" in job(FIRST[::-1], parent="child").findings[0]
