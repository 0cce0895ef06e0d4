"""What dlcli 0.1.0 wrote still opens, predicts and resumes as it did. `format_1/make_runs.py` describes the runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import ROOT, assert_same_weights

import dlcli
from dlcli.data.sources import read
from dlcli.data.sources.memory import from_memory
from dlcli.data.table import Origin
from dlcli.encoding.encoding import Encoding
from dlcli.rundir.directory import RunDir

FORMAT_1 = ROOT / "tests/format_1"
CELLS = FORMAT_1 / "cells"
KINDS = sorted(path.parent.name for path in FORMAT_1.glob("*/expected"))
KINDS_WITH_ONNX = [kind for kind in KINDS if (FORMAT_1 / kind / "run/cache").exists()]
RESUMED_EPOCHS = 3
# Room for another processor's rounding. One training step moves a weight by about 1e-2.
WEIGHT_TOLERANCE = 1e-4
TOLERANCE = {"rtol": 1e-4, "atol": 1e-5}


def copy_kind(kind):
    """Copies its data, `run` and `expected` into the working folder."""
    shutil.copytree(FORMAT_1 / kind, Path.cwd(), dirs_exist_ok=True)


def open_run(kind):
    return dlcli.load("run", trust_code=kind == "custom_code")


def assert_predicts(run, expected_file, data=None):
    run.write_predictions("predictions.npz", data)
    with np.load("predictions.npz") as actual, np.load(expected_file) as expected:
        assert list(actual) == list(expected)
        for name in expected:
            assert actual[name].dtype == expected[name].dtype, name
            if expected[name].dtype.kind == "f":
                np.testing.assert_allclose(actual[name], expected[name], err_msg=name, **TOLERANCE)
            else:
                np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)


def assert_predicts_and_scores(run):
    assert_predicts(run, "expected/test_split.npz")
    assert_predicts(run, "expected/new_data.npz", next(Path().glob("rows.*"), "images"))
    actual = pd.json_normalize(run.evaluate())
    expected = pd.json_normalize(json.loads(Path("expected/scores.json").read_text()))
    pd.testing.assert_frame_equal(actual, expected, **TOLERANCE)


@pytest.fixture
def onnx_calls(monkeypatch):
    """A list that grows whenever ONNX Runtime predicts, since a run falls back to Keras without an error."""
    from onnxruntime import InferenceSession

    calls = []
    original = InferenceSession.run

    def run(session, *arguments):
        calls.append(session)
        return original(session, *arguments)

    monkeypatch.setattr(InferenceSession, "run", run)
    return calls


@pytest.mark.parametrize("kind", KINDS_WITH_ONNX)
def test_a_run_predicts_and_scores_the_same_through_its_onnx_model(kind, onnx_calls):
    copy_kind(kind)
    assert_predicts_and_scores(open_run(kind))
    assert onnx_calls


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_predicts_and_scores_the_same_through_keras(kind, onnx_calls):
    copy_kind(kind)
    shutil.rmtree("run/cache", ignore_errors=True)
    assert_predicts_and_scores(open_run(kind))
    assert not onnx_calls


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_resumes_to_the_same_model_and_opens_again(kind, onnx_calls):
    copy_kind(kind)
    epochs = None if kind == "stopped" else RESUMED_EPOCHS
    dlcli.resume("run", epochs=epochs, trust_code=kind == "custom_code")
    assert_same_weights("run", "expected/resumed", WEIGHT_TOLERANCE)

    run = open_run(kind)
    expected_history = pd.read_csv("expected/resumed/history.csv").drop(columns="seconds")
    pd.testing.assert_frame_equal(run.history.drop(columns="seconds"), expected_history, check_dtype=False, **TOLERANCE)
    onnx_calls.clear()
    assert_predicts(run, "expected/resumed/test_split.npz")
    assert onnx_calls


def test_a_run_with_code_of_its_own_still_needs_trust():
    copy_kind("custom_code")
    code = Path("run/code/own.py")
    code.write_text(code.read_text() + "# unlike any copy that this machine has trained\n")
    with pytest.raises(dlcli.InputError, match="--trust-code"):
        dlcli.load("run")


@pytest.mark.parametrize("rows", ["spelt/rows.csv", "typed/rows.parquet"])
def test_a_file_is_encoded_as_it_was(rows):
    folder = (CELLS / rows).parent
    encoding = Encoding.load(RunDir(folder))
    (chunk,) = read(str(CELLS / rows), encoding.reading())
    expected = np.load(folder / "encoded.npz")
    encoded = encoding.encode(chunk)
    assert set(encoded) == set(expected)
    for name, array in encoded.items():
        np.testing.assert_allclose(array, expected[name], atol=1e-6)


def test_a_row_alone_takes_the_training_file_s_spellings(tmp_path):
    encoding = Encoding.load(RunDir(CELLS / "spelt"))
    cells = {"price": ["1,125", 1.125], "day": ["01.02.60", "1960-02-01"], "clock": ["10.03.04", "10:03:04"]}
    spelt, plain = encoding.encode(from_memory(cells, Origin("rows", tmp_path)))["features"]
    np.testing.assert_array_equal(spelt, plain)


@pytest.mark.parametrize("fast", [True, False])
def test_a_run_of_mixed_columns_and_blocks_still_predicts(fast):
    shutil.copytree(FORMAT_1 / "mixed", "old")
    if not fast:
        shutil.rmtree("old/run/cache")
    expected = pd.read_csv("old/expected.csv")
    pd.testing.assert_frame_equal(
        dlcli.load("old/run").predict("old/rows.csv"), expected, check_dtype=False, rtol=1e-4, atol=1e-6
    )
    assert dlcli.load("old/run").evaluate()["mood"]["rows"] == 12
    assert fast or len(dlcli.resume("old/run", epochs=3).history) == 3
