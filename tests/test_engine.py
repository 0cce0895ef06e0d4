import json

import keras
import numpy as np
import pytest
from samples import DENSE, assert_same_weights, config, weights, write

import dlcli
from dlcli.config.load import load_config
from dlcli.pipeline.data import load_data
from dlcli.pipeline.fit import make_loop
from dlcli.pipeline.setup import begin, set_up

pytestmark = pytest.mark.usefixtures("bare", "table")
NOISY = [DENSE, "BatchNormalization", {"type": "Dropout", "rate": 0.3}, "Head"]


def job_of(stated):
    loaded = load_config(stated)
    return set_up(begin(loaded), load_data(loaded))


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
    job.plan.block_steps = 4 if mode != "eager" else 1
    twin = keras.Sequential(
        [
            keras.Input((6,)),
            keras.layers.Dense(8, "relu", False, kernel_regularizer="l2"),
            keras.layers.BatchNormalization(),
            keras.layers.Dense(3, "softmax"),
        ]
    )
    twin.set_weights(job.model.get_weights())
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
        return dataset.encoding.inputs[0].view(keras.ops, dataset.inputs(rows)), labels[rows], row_weights[rows]

    assert len(dataset.splits["train"]) % 32 and job.plan.compile == mode
    for epoch, row in enumerate(loop.state.position.history):
        x, y, w = arrays(loop.feed.order(42, epoch))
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
    for ours, theirs in zip(job.model.get_weights(), twin.get_weights(), strict=True):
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
    twin.set_weights(job.model.get_weights())
    twin.compile(keras.optimizers.AdamW(**optimizer), "sparse_categorical_crossentropy")
    loop, dataset = make_loop(job, None), job.data.dataset
    loop.run()
    rows = [loop.feed.order(42, epoch) for epoch in range(3)]
    for order in rows:
        twin.fit(dataset.arrays["x"][order], dataset.labels["y"][order], batch_size=8, shuffle=False, verbose=0)
    assert job.updater.tables and job.updater.bundled
    for ours, theirs in zip(job.model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_the_faster_dropout_is_fair_and_fresh():
    from dlcli.training.kernels import fast_kernels

    layer, ones = keras.layers.Dropout(0.3, seed=0), np.ones((400, 500), "float32")
    with fast_kernels([layer], xla=True):
        first, second = (layer(ones, training=True).numpy() for _ in range(2))
        assert (layer(ones).numpy() == 1).all()
    assert np.unique(first) == pytest.approx([0, 1 / 0.7]) and (first == 0).mean() == pytest.approx(0.3, abs=0.004)
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01


def test_each_epoch_uses_every_row_in_a_new_order():
    feed = make_loop(job_of(config()), None).feed
    first, second = feed.order(42, 0), feed.order(42, 1)
    assert (
        sorted(first) == sorted(second) == feed.dataset.splits["train"].tolist() and first.tolist() != second.tolist()
    )
    np.testing.assert_equal(
        np.concatenate([block.truth("bought") for block in feed.blocks(first, 32, 4, 0)]),
        feed.dataset.labels["bought"][first],
    )


def test_early_stopping_keeps_the_best_epoch():
    stated = config(
        layers=[DENSE | {"units": 200}, "Head"],
        optimizer={"learning_rate": 0.1},
        training={"epochs": 200, "early_stopping": {"patience": 3}},
    )
    run = dlcli.train(stated)
    losses = run.history.val_loss
    assert len(losses) == losses.argmin() + 4 and run.metrics["validation"]["bought"]["log_loss"] == pytest.approx(
        losses.min(), 1e-4
    )
    last = dlcli.train(stated, ["training.keep=last"])
    assert last.metrics["validation"]["bought"]["log_loss"] == pytest.approx(losses.iloc[-1], 1e-4)


def test_averaged_weights_are_the_ones_validated_and_kept():
    run = dlcli.train(config(optimizer={"use_ema": True, "ema_momentum": 0.95, "learning_rate": 0.05}))
    assert run.metrics["validation"]["bought"]["log_loss"] == pytest.approx(run.history.val_loss.min(), 1e-4)


def test_a_nan_loss_fails_with_a_cause(cli):
    stated = config("Spend ($)", optimizer={"type": "SGD", "learning_rate": 1e6})
    assert (
        "learning rate of 1e+06 is too high" in cli("train", write("c.yaml", stated), "--run-dir", "run", status=1).err
    )
    assert dlcli.compare(["run"])[0]["status"] == "failed"


def test_what_xla_cannot_compile_runs_as_a_plain_graph():
    write(
        "mine.py",
        "import tensorflow as tf\ndef odd(x):\n    return x *"
        " tf.cast(tf.strings.length(tf.strings.as_string(tf.shape(x)[1] + tf.cast(x[0, 0], tf.int32))), x.dtype)",
    )
    run = dlcli.train(config(layers=["mine.py:odd", "Head"], runtime={"compile": "xla"}))
    assert run.directory.record()["plan"]["compile"] == "graph" and len(run.history) == 2


def test_callbacks_work_and_write_into_the_run():
    write(
        "mine.py",
        "import keras\nclass Count(keras.callbacks.Callback):\n    def on_train_batch_end(self, batch, logs):\n       "
        " print(batch, logs['loss'], file=open('steps.txt', 'a'))",
    )
    callbacks = [
        "mine.py:Count",
        "TensorBoard",
        {"type": "CSVLogger", "filename": "log.csv"},
        {"type": "ReduceLROnPlateau", "patience": 1, "min_delta": 9, "monitor": "val_auc"},
    ]
    run = dlcli.train(config(training={"epochs": 3, "callbacks": callbacks}))
    assert np.loadtxt("steps.txt")[:, 0].tolist() == list(range(7)) * 3
    assert run.history.learning_rate.tolist() == pytest.approx([1e-3, 1e-3, 1e-4])
    assert len((run.path / "log.csv").read_text().splitlines()) == 4 and list(
        run.path.glob("tensorboard/train/events*")
    )


def test_a_callback_that_restores_weights_decides_what_is_kept():
    restoring = {
        "type": "EarlyStopping",
        "monitor": "val_loss",
        "mode": "max",
        "patience": 9,
        "restore_best_weights": True,
    }
    callbacks = [restoring, {"type": "CSVLogger", "filename": "logs/log.csv"}]
    run = dlcli.train(
        config(optimizer={"use_ema": True, "ema_momentum": 0.8}, training={"epochs": 3, "callbacks": callbacks})
    )
    assert run.summary()["kept_epoch"] == 1
    assert run.metrics["validation"]["bought"]["log_loss"] == pytest.approx(run.history.val_loss[0], 1e-4)


def test_own_losses_and_metrics():
    write(
        "mine.py",
        "from keras import ops\ndef one(y, p):\n    return ops.mean((y - p) ** 2)\ndef eager(y, p):\n    return p *"
        " y.numpy()",
    )
    stated = config(loss="mine.py:one", optimizer="sgd", training={"class_weight": {"yes": 1}})
    assert_same_weights(dlcli.train(stated), dlcli.train(stated, ["runtime.replicas=2"]), 1e-5)
    with pytest.raises(dlcli.InputError, match="compile: eager"):
        dlcli.check(config(loss="mine.py:eager"))
    with pytest.raises(dlcli.InputError, match="which way 'val_one' is better"):
        dlcli.check(
            config(metrics="mine.py:one", training={"callbacks": {"type": "EarlyStopping", "monitor": "val_one"}})
        )


def test_a_missing_extra_is_named_before_training(cli, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert (
        "'tensorboard' extra"
        in cli("train", write("c.yaml", config(training={"callbacks": ["TensorBoard"]})), status=2).err
    )


def test_outside_settings_do_not_change_a_run(monkeypatch):
    monkeypatch.setenv("KERAS_MAX_EPOCHS", "1")
    assert len(dlcli.train(config()).history) == 2


def test_diagnostics_flag_what_is_wrong(cli):
    deep = [
        {"type": "Dense", "name": "deep", "units": 4, "activation": "sigmoid", "repeat": 14},
        DENSE,
        "Head",
    ]
    stated = config(layers=deep, optimizer={"type": "SGD", "learning_rate": 1}, training={"diagnostics": True})
    found = " ".join(json.loads(cli("train", write("c.yaml", stated), "--json").out)["findings"])
    assert (
        "Vanishing gradients in deep_1" in found
        and "ratio is above 0.01" in found
        and "no better than the baseline" in found
        and "never predicted" in found
    )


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


def test_float16_that_keeps_skipping_fails_with_the_cause():
    stated = config(
        data={"columns": {"Spend ($)": {"scale": "none"}}, "drop": []},
        runtime={"precision": "mixed_float16"},
        training={"epochs": 30},
    )
    with pytest.raises(dlcli.JobError, match="keeps skipping updates"):
        dlcli.train(stated)


def test_an_overflow_on_one_replica_never_reaches_the_weights():
    job = job_of(config("Spend ($)", optimizer={"type": "SGD"}, runtime={"precision": "mixed_float16", "replicas": 2}))
    loop = make_loop(job, None)
    batch, before = loop.feed.batch(job.data.dataset.splits["train"][:32]), job.model.get_weights()
    job.updater.optimizer.dynamic_scale.assign(8)
    batch["y"]["Spend"][-1] = 1e14
    loop.engine.run_batch(batch)
    np.testing.assert_equal(job.model.get_weights(), before)
    assert job.updater.optimizer.dynamic_scale.numpy() == 4
    batch["y"]["Spend"][-1] = 2e5
    loop.engine.run_batch(batch)
    assert not np.array_equal(job.model.get_weights()[0], before[0])


def test_replicas_draw_different_dropout_masks():
    job = job_of(config(layers=NOISY, runtime={"replicas": 2}))
    loop = make_loop(job, None)
    predicted = loop.engine.run_batch(loop.feed.batch(np.tile(job.data.dataset.splits["train"][:16], 2))).predicted[
        "bought"
    ]
    assert not np.allclose(predicted[:16], predicted[16:])


def test_running_out_of_device_memory_suggests_a_batch_size(monkeypatch):
    import tensorflow as tf

    def fail(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    monkeypatch.setattr("dlcli.training.engine.Engine.run_block", fail)
    with pytest.raises(dlcli.JobError, match=r"training\.batch_size=16"):
        dlcli.train(config())


def test_init_from_takes_encoders_and_matching_layers(table, cli):
    first = dlcli.train(config(), run_dir="first")
    table.assign(age=table.age + 50, bought=table.bought.map({"yes": "a", "no": "b"})).to_csv("people.csv", index=False)
    stated = config(optimizer={"learning_rate": 0}, training={"init_from": "first"})
    assert "head (other classes)" in cli("train", write("c.yaml", stated), "--run-dir", "second").err
    np.testing.assert_equal(weights("second")["hidden/kernel"], weights(first)["hidden/kernel"])
    assert not np.array_equal(weights("second")["head/kernel"], weights(first)["head/kernel"])
    assert dlcli.load("second").predictor.encoding.columns["age"].shift == first.predictor.encoding.columns["age"].shift
