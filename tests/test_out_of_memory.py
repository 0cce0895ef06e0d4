"""Running out of memory at any stage either costs only speed, or gives advice that works there."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import tensorflow as tf
from samples import assert_same_weights, config, history, write

import dlcli
from dlcli.out_of_memory import ShrinkingBatches, is_out_of_memory

OrtFailure = onnxruntime.capi.onnxruntime_pybind11_state.Fail
# A layer for which there is only room for so many rows.
CRAMPED = """
import os

import keras
import tensorflow as tf

def require_room(rows):
    if rows > int(os.environ["ROOM"]):
        raise MemoryError  # which TensorFlow reports as ResourceExhaustedError
    return rows

class Cramped(keras.Layer):
    def call(self, x):
        with tf.control_dependencies([tf.numpy_function(require_room, [tf.shape(x)[0]], tf.int32)]):
            return tf.identity(x)
"""


def exhausted(*_, **__):
    raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")


@pytest.fixture
def cramped(table, bare):
    write("cramped.py", CRAMPED)
    layers = ["cramped.py:Cramped", "Head"]
    training = {"epochs": 1, "batch_size": 8}
    return write("c.yaml", config(layers=layers, optimizer="sgd", training=training, runtime={"compile": "graph"}))


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (MemoryError(), True),
        (tf.errors.ResourceExhaustedError(None, None, ""), True),
        (tf.errors.InternalError(None, None, "Failed copying input tensor: Dst tensor is not initialized."), True),
        (tf.errors.UnknownError(None, None, "CUDNN_STATUS_ALLOC_FAILED"), True),
        (OrtFailure("Failed to allocate memory for requested buffer of size 4096"), True),
        (tf.errors.InternalError(None, None, "something else"), False),
        (ValueError("there is no column 'out of memory'"), False),
    ],
)
def test_each_library_s_failed_allocation_is_recognised(error, expected):
    assert is_out_of_memory(error) == expected


def test_batches_shrink_for_good_and_cover_every_row_once():
    tried = []

    def run(rows):
        tried.append(rows.stop - rows.start)
        if tried[-1] > 3:
            raise MemoryError
        return list(range(rows.start, rows.stop))

    batches = ShrinkingBatches(100)
    assert batches.map(run, 7) == [[0, 1, 2], [3, 4, 5], [6]]
    assert batches.map(run, 4) == [[0, 1, 2], [3]]
    assert tried == [7, 3, 3, 1, 3, 1]
    assert batches.map(run, 0) == [[]]


def test_validation_and_every_later_stage_take_smaller_batches(cramped, monkeypatch, cli):
    monkeypatch.setenv("ROOM", "10000")
    roomy = dlcli.train(cramped, run_dir="roomy")
    predicted = roomy.predict()
    importances = pd.DataFrame(roomy.explain()["columns"])
    monkeypatch.setenv("ROOM", "8")
    run = dlcli.train(cramped, run_dir="run")
    assert_same_weights(run, roomy)
    pd.testing.assert_frame_equal(history(run), history(roomy), atol=1e-6)
    assert run.metrics["test"]["bought"]["accuracy"] == roomy.metrics["test"]["bought"]["accuracy"]
    assert run.evaluate()["bought"]["accuracy"] == roomy.metrics["test"]["bought"]["accuracy"]
    pd.testing.assert_frame_equal(run.predict(), predicted, atol=1e-6)
    pd.testing.assert_frame_equal(pd.DataFrame(run.explain()["columns"]), importances, atol=1e-5)
    monkeypatch.setenv("ROOM", "0")
    assert "on a single row, so a smaller batch cannot help" in cli("predict", "run", status=1).err


@pytest.mark.parametrize("overrides", [["runtime.replicas=2"], ["loss={type: binary_crossentropy, reduction: sum}"]])
def test_where_validation_cannot_be_split_it_takes_batches_that_trained(cramped, monkeypatch, overrides):
    monkeypatch.setenv("ROOM", "8")
    assert np.isfinite(dlcli.train(cramped, overrides).history.val_loss).all()


def test_the_batch_size_that_training_advises_works(cramped, monkeypatch):
    monkeypatch.setenv("ROOM", "5")
    with pytest.raises(dlcli.JobError, match=r"while training\. Try training\.batch_size=4,"):
        dlcli.train(cramped)
    assert dlcli.train(cramped, ["training.batch_size=4"]).metrics


def test_a_batch_of_one_row_gets_no_smaller_size(table, monkeypatch):
    monkeypatch.setattr("dlcli.training.loop.Loop.run", exhausted)
    with pytest.raises(dlcli.JobError, match="training on a single row, so a smaller batch cannot help"):
        dlcli.train(config(training={"batch_size": 1}))


@pytest.mark.parametrize("failing", ["keras.layers.Dense.build", "keras.optimizers.Adam.build"])
def test_weights_that_do_not_fit_are_not_a_mistake_in_the_config(failing, table, monkeypatch):
    monkeypatch.setattr(failing, lambda self, shape: exhausted())
    with pytest.raises(dlcli.JobError, match=r"for the model's weights.*Use a smaller model"):
        dlcli.train(config())


def test_weights_that_do_not_fit_are_not_a_damaged_run(copy, monkeypatch):
    monkeypatch.setattr("dlcli.model.graph.ModelGraph.assign", exhausted)
    with pytest.raises(dlcli.JobError, match="for the model's weights"):
        dlcli.load(copy).predict(layer="hidden")


def test_an_export_is_checked_in_smaller_batches(copy, monkeypatch):
    run = onnxruntime.InferenceSession.run

    def cramped_run(session, names, inputs):
        if len(next(iter(inputs.values()))) > 10:
            raise OrtFailure("Failed to allocate memory for requested buffer")
        return run(session, names, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", cramped_run)
    assert dlcli.load(copy).export("onnx", "exported")["checked_rows"] > 10


def test_a_command_with_no_config_is_not_advised_to_change_one(copy, monkeypatch, cli):
    monkeypatch.setattr("dlcli.inference.scoring.parts", exhausted)
    assert "Out of memory. Use fewer rows" in cli("evaluate", copy, status=1).err
