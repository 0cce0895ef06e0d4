"""A run is the same whether or not Keras sees a GPU, and so takes cuDNN."""

import zipfile

import numpy as np
import pytest
from pretend_gpu import show_gpu, stand_in_for_cudnn
from samples import assert_same_weights

import dlcli

RECURRENT = [
    "Masking",
    {"type": "Bidirectional", "layer": {"type": "GRU", "units": 2, "return_sequences": True}},
    "inner",
    "Flatten",
    "Head",
]


@pytest.fixture
def stated():
    """Sequences with holes, padding at either end, and empty rows."""
    rng = np.random.default_rng(0)
    is_present = rng.random((80, 3, 1)) < 0.5
    np.savez("steps.npz", x=(rng.normal(size=(80, 3, 2)) * is_present).astype("float32"), y=rng.normal(size=80))
    blocks = {"inner": {"layers": [{"type": "LSTM", "units": 2, "return_sequences": True}]}}
    return {
        "data": {"path": "steps.npz", "columns": {"x": {"scale": "none"}}},
        "model": {"blocks": blocks, "layers": RECURRENT},
        "optimizer": {"type": "SGD", "learning_rate": 0.1},
        "training": {"epochs": 1, "batch_size": 14},
    }


def test_masked_layers_train_predict_and_ship_as_on_the_cpu(stated, monkeypatch):
    import keras

    on_cpu = dlcli.train(stated, run_dir="cpu")
    expected = on_cpu.predict().y
    with monkeypatch.context() as patch:
        show_gpu(patch)
        uses = stand_in_for_cudnn(patch)
        run = dlcli.train(stated, run_dir="gpu")
        assert set(uses) == {"lstm", "gru"}
        assert_same_weights(run, on_cpu, 1e-5)
        np.testing.assert_allclose(run.history.val_loss, on_cpu.history.val_loss, rtol=1e-5)
        assert run.directory.record().onnx.used
        uses.clear()
        assert run.export("onnx", "exported")["checked_rows"] and not uses
        (run.path / "cache/model.onnx").unlink()
        np.testing.assert_allclose(dlcli.load(run).predict().y, expected, atol=1e-5)
        assert uses
    assert b"inner_loop" not in zipfile.ZipFile(run.directory.model).read("config.json")
    inputs = run.encode("steps.npz")
    np.testing.assert_allclose(keras.saving.load_model(run.directory.model)(inputs), on_cpu.model(inputs), atol=1e-5)


def test_a_run_on_the_cpu_never_takes_cudnn(stated, bare, monkeypatch):
    show_gpu(monkeypatch)
    uses = stand_in_for_cudnn(monkeypatch)
    stated["model"]["layers"] = ["inner", "Flatten", "Head"]
    run = dlcli.train(stated, ["runtime.device=cpu"])
    assert len(run.predict()) and not uses
