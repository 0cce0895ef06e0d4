"""The training step gives the weights of `Model.fit`, however it is compiled and in any precision."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from jobs import NOISY, job_of
from samples import DENSE, assert_same_weights, config, weights, write

import dlcli
from dlcli.pipeline.fit import make_loop

pytestmark = pytest.mark.usefixtures("bare", "table")


@pytest.mark.parametrize("mode", ["xla", "graph", "eager"])
@pytest.mark.parametrize(
    "optimizer",
    [{"type": "Adam"}, {"type": "SGD", "momentum": 0.9, "global_clipnorm": 0.5, "gradient_accumulation_steps": 3}],
    ids=["adam", "sgd"],
)
def test_weights_equal_fits_on_the_same_batches(mode, optimizer, table):
    layers = [DENSE | {"kernel_regularizer": "l2", "use_bias": False}, "BatchNormalization", "Head"]
    stated = config(
        "tier",
        layers,
        {"weight": "Spend ($)", "columns": {}},
        optimizer=optimizer,
        runtime={"compile": mode},
        training={"keep": "last", "class_weight": {"1": 2}},
    )
    stated["data"]["drop"] = ["bought"]
    job = job_of(stated)
    job = replace(job, plan=replace(job.plan, block_steps=4 if mode != "eager" else 1))
    twin = keras.Sequential(
        [
            keras.Input((6,)),
            keras.layers.Dense(8, "relu", False, kernel_regularizer="l2"),
            keras.layers.BatchNormalization(),
            keras.layers.Dense(3, "softmax"),
        ]
    )
    twin.set_weights(job.network.model.get_weights())
    twin.compile(
        getattr(keras.optimizers, optimizer["type"])(**{k: v for k, v in optimizer.items() if k != "type"}),
        "sparse_categorical_crossentropy",
        metrics=["accuracy"],
    )
    loop, dataset = make_loop(job, None), job.data.dataset
    loop.run()

    labels = dataset.labels["tier"]
    spend = table["Spend ($)"].to_numpy()
    row_weights = spend / spend[dataset.splits["train"]].mean() * np.where(labels == 0, 2, 1)

    def arrays(rows):
        return dataset.encoding.inputs[0].preprocess(keras.ops, dataset.inputs(rows)), labels[rows], row_weights[rows]

    assert len(dataset.splits["train"]) % 32 and job.plan.compile == mode
    for epoch, row in enumerate(loop.state.progress.history):
        x, y, w = arrays(loop.loader.order(42, epoch))
        logs = twin.fit(
            x,
            y,
            sample_weight=w,
            batch_size=32,
            shuffle=False,
            verbose=0,
            validation_data=arrays(dataset.splits["validation"]),
        ).history
        assert {name: row[name] for name in logs} == pytest.approx(
            {name: values[0] for name, values in logs.items()}, 1e-5
        )
    for ours, theirs in zip(job.network.model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-6)


@pytest.mark.parametrize("mode", ["xla", "graph"])
def test_a_seed_gives_the_same_weights_whatever_the_block_length(mode, monkeypatch):
    stated = config(layers=NOISY, runtime={"compile": mode})
    first = dlcli.train(stated)
    monkeypatch.setattr("dlcli.training.plan.MAX_BLOCK_STEPS", 2)
    assert_same_weights(first, dlcli.train(first.path / "config.yaml", {"training.diagnostics": True}))
    if mode == "graph":
        assert not np.allclose(
            weights(first)["hidden/kernel"], weights(dlcli.train(stated, ["seed=1"]))["hidden/kernel"]
        )


def test_what_xla_cannot_compile_runs_as_a_plain_graph_unless_xla_was_demanded(monkeypatch):
    write(
        "mine.py",
        "import tensorflow as tf\ndef odd(x):\n    return x *"
        " tf.cast(tf.strings.length(tf.strings.as_string(tf.shape(x)[1] + tf.cast(x[0, 0], tf.int32))), x.dtype)",
    )
    monkeypatch.setattr("dlcli.training.plan.SAVED_PER_LAYER", 1)
    stated = config(layers=["mine.py:odd", "Head"])
    assert job_of(stated).plan.compile == "xla"
    run = dlcli.train(stated)
    assert run.directory.record().plan.compile == "graph" and len(run.history) == 2
    with pytest.raises(dlcli.InputError, match=r"(?s)runtime\.compile.*XLA cannot compile this model"):
        dlcli.train(stated | {"runtime": {"compile": "xla"}})


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("replicas", [1, 2])
def test_mixed_precision_keeps_scaling_and_outputs_in_float32(precision, replicas):
    stated = config(
        "Spend ($)",
        [{"type": "Reshape", "target_shape": [-1]}, DENSE, {"type": "Dense", "units": 1}],
        optimizer={"learning_rate": 0.03},
        training={"epochs": 6},
    )
    run = dlcli.train(stated | {"runtime": {"precision": precision, "replicas": replicas}})
    assert run.metrics["test"]["Spend ($)"]["r2"] > 0.7 and {array.dtype.name for array in weights(run).values()} == {
        "float32"
    }
    assert run.evaluate()["Spend ($)"]["rmse"] == pytest.approx(run.metrics["test"]["Spend ($)"]["rmse"], 1e-5)


def test_mixed_precision_reaches_float32s_accuracy_on_mnist(real):
    layers = ["Flatten", DENSE | {"units": 32}, "Head"]
    stated = {
        "data": {"path": str(real / "mnist.npz")},
        "model": {"layers": layers},
        "training": {"epochs": 2, "batch_size": 256},
    }

    def accuracy(**runtime):
        return dlcli.train(stated | {"runtime": runtime}).metrics["test"]["y"]["accuracy"]

    mixed = [
        accuracy(precision=f"mixed_{kind}", replicas=count) for kind in ("float16", "bfloat16") for count in (1, 2)
    ]
    assert mixed == pytest.approx([accuracy()] * 4, abs=0.005) and min(mixed) > 0.9


def test_running_out_of_device_memory_suggests_a_batch_size(monkeypatch):
    import tensorflow as tf

    def fail(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    monkeypatch.setattr("dlcli.training.engine.Engine.run_block", fail)
    with pytest.raises(dlcli.JobError, match=r"training\.batch_size=16"):
        dlcli.train(config())
