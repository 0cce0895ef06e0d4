"""The faster forms of Keras's layers and updates compute what Keras's do."""

import keras
import numpy as np
import pytest
from jobs import job_of
from samples import config

from dlcli.pipeline.fit import make_loop
from dlcli.rundir.record import Plan

pytestmark = pytest.mark.usefixtures("bare", "table")


@pytest.mark.parametrize("mode", ["xla", "graph"])
def test_the_faster_kernels_and_updates_equal_fit_too(mode, monkeypatch):
    monkeypatch.setattr("dlcli.training.tables.LARGE", 1)
    rng, kinds = np.random.default_rng(0), keras.layers
    np.savez("d.npz", x=rng.integers(40, size=(130, 5)), y=rng.integers(3, size=130))
    layers = [
        {"type": "Embedding", "input_dim": 50, "output_dim": 4},
        {"type": "LSTM", "units": 6, "return_sequences": True},
        {"type": "Reshape", "target_shape": [5, 2, 3]},
        {"type": "BatchNormalization", "momentum": 0.5},
        {"type": "Reshape", "target_shape": [5, 6]},
        {"type": "LSTM", "units": 3},
        {"type": "Dense", "units": 3, "activation": "softmax"},
    ]
    optimizer = {"learning_rate": 0.01, "weight_decay": 0.1, "epsilon": 1e-4}
    stated = {
        "data": {"path": "d.npz"},
        "model": {"layers": layers},
        "optimizer": {"type": "AdamW", **optimizer},
        "runtime": {"compile": mode},
    }
    job = job_of(stated | {"training": {"epochs": 3, "batch_size": 8, "keep": "last"}})
    twin = keras.Sequential([keras.Input((5,)), *(getattr(kinds, spec.pop("type"))(**spec) for spec in layers)])
    twin.set_weights(job.network.model.get_weights())
    twin.compile(keras.optimizers.AdamW(**optimizer), "sparse_categorical_crossentropy")
    loop, dataset = make_loop(job, None), job.data.dataset
    loop.run()
    rows = [loop.loader.order(42, epoch) for epoch in range(3)]
    for order in rows:
        twin.fit(dataset.arrays["x"][order], dataset.labels["y"][order], batch_size=8, shuffle=False, verbose=0)
    (updater,) = job.optimizers.updaters.values()
    assert updater.tables and updater.bundled
    for ours, theirs in zip(job.network.model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_the_faster_dropout_is_fair_and_fresh():
    from dlcli.training.kernels import fast_kernels

    layer, ones = keras.layers.Dropout(0.3, seed=0), np.ones((400, 500), "float32")
    with fast_kernels([layer], Plan("xla", "float32", "single", 1, 1, 1, 1)):
        first, second = (layer(ones, training=True).numpy() for _ in range(2))
        assert (layer(ones).numpy() == 1).all()
    assert np.unique(first) == pytest.approx([0, 1 / 0.7]) and (first == 0).mean() == pytest.approx(0.3, abs=0.004)
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01


def test_eager_mode_uses_none_of_dlclis_kernels(table, monkeypatch):
    monkeypatch.setattr("dlcli.training.tables.LARGE", 1)
    monkeypatch.setattr("dlcli.training.kernels.fast_recurrent", None)
    layers = [
        {"type": "Embedding", "output_dim": 4},
        {"type": "Reshape", "target_shape": [4, 1]},
        {"type": "LSTM", "units": 2},
        "Head",
    ]
    job = job_of(config(layers=layers, data={"inputs": {"city": "city"}}, runtime={"compile": "eager"}))
    make_loop(job, None).run()
    (updater,) = job.optimizers.updaters.values()
    assert not updater.tables and not updater.bundled
