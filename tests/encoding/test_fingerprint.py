"""A run's fingerprint is of the bytes that it read."""

import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from reading import saved_as
from samples import people, prepared

from dlcli import InputError
from dlcli.config.load import load_config
from dlcli.data import sources
from dlcli.data.sources import delimited
from dlcli.encoding.fingerprint import Fingerprint
from dlcli.pipeline import data as pipeline
from dlcli.preparation.load import read_table, training_reading

WRITERS = {
    "d.csv": lambda frame, name: frame.to_csv(name, index=False),
    "d.csv.gz": lambda frame, name: frame.to_csv(name, index=False),
    "d.parquet": lambda frame, name: frame.to_parquet(name),
    "d.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "d.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "d.npz": lambda frame, name: np.savez(name, noise=frame.noise, bought=frame.bought.to_numpy(str)),
}


def stated(path):
    return {"data": {"path": path, "target": "bought"}, "model": {"layers": ["Head"]}}


def digest_of(name):
    """What a run records for one file with no split of its own."""
    return hashlib.sha256(b"None" + hashlib.sha256(Path(name).read_bytes()).digest()).hexdigest()


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_changes_after_it_was_read_keeps_its_fingerprint(name):
    WRITERS[name](people(60), name)
    before = digest_of(name)
    config = load_config(stated(name))
    table = read_table(config)
    WRITERS[name](people(60)[::-1], name)
    assert pipeline.load_data(config, table).fingerprint == before != digest_of(name)


def between_passes(monkeypatch, change):
    find_layout = delimited.find_layout
    monkeypatch.setattr(delimited, "find_layout", lambda *arguments: change() or find_layout(*arguments))


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace a file that is open")
def test_a_file_that_is_replaced_during_the_read_is_read_to_its_end(monkeypatch):
    people(60).to_csv("d.csv", index=False)
    people(50).to_csv("new.csv", index=False)
    before = digest_of("d.csv")
    between_passes(monkeypatch, lambda: os.replace("new.csv", "d.csv"))  # noqa: PTH105
    data = prepared(stated("d.csv"))
    assert (data.fingerprint, len(data.assignment)) == (before, 60)


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(0)])
def test_a_file_that_is_rewritten_during_the_read_is_refused(monkeypatch, rows):
    people(60).to_csv("d.csv", index=False)
    between_passes(monkeypatch, lambda: people(60)[rows].to_csv("d.csv", index=False))
    with pytest.raises(InputError, match=r"d\.csv changed while it was being read"):
        prepared(stated("d.csv"))


def test_a_file_that_is_only_touched_is_read(monkeypatch):
    people(60).to_csv("d.csv", index=False)
    between_passes(monkeypatch, lambda: os.utime("d.csv", (1, 1)))
    assert prepared(stated("d.csv")).fingerprint == digest_of("d.csv")


@pytest.mark.parametrize("memory", ["4GB", "100B"])
def test_an_array_does_not_change_with_its_file(memory):
    np.save("x.npy", np.eye(9))
    table = read_table(load_config({"data": {"path": "x.npy", "target": "x"}, "runtime": {"memory": memory}}))
    np.save("x.npy", np.zeros((9, 9)))
    np.testing.assert_equal(table.chunks[0].columns["x"], np.eye(9))


def test_a_second_pass_is_held_to_the_bytes_of_the_first():
    people(60).to_csv("d.csv", index=False)
    config = load_config(stated("d.csv"))
    fingerprint = Fingerprint(pipeline.load_data(config).dataset.encoding)
    fingerprint.of(read_table(config).chunks)
    assert len(list(fingerprint.unchanged(read_table(config).chunks))) == 1
    people(60)[::-1].to_csv("d.csv", index=False)
    with pytest.raises(InputError, match="changed while"):
        next(fingerprint.unchanged(sources.read_data(config.data, training_reading(config))))


@pytest.mark.parametrize("path", ["im", "t.csv"])
def test_an_image_that_changes_while_it_is_encoded_is_refused(monkeypatch, path):
    names = [saved_as(f"im/{'ab'[n % 2]}/{n}.png", b"") for n in range(20)]
    for n, name in enumerate(names):
        Image.new("L", (4, 4), n).save(name)
    saved_as("t.csv", "image,label\n" + "".join(f"{name},{name[3]}\n" for name in names))
    config = {"data": {"path": path, "target": "label"}}
    before = prepared(config).fingerprint
    monkeypatch.setattr(pipeline, "audit", lambda dataset: Image.new("L", (4, 4), 99).save(names[1]) or [])
    assert prepared(config).fingerprint == before
    encode = pipeline.encode_table
    monkeypatch.setattr(
        pipeline, "encode_table", lambda *given: Image.new("RGB", (4, 4)).save(names[0]) or encode(*given)
    )
    with pytest.raises(InputError, match=r"0\.png changed while"):
        prepared(config)
