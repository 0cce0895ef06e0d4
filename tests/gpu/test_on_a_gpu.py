"""A GPU gives what the CPU gives."""

import shutil
import time

import numpy as np
import pandas as pd
import pytest
from samples import assert_same_weights, history

import dlcli
from dlcli.inference.export import FORMATS

pytestmark = pytest.mark.gpu

ROUNDING = 1e-4  # after a few steps in float32
MODELS = {
    "dense": [{"type": "Dense", "units": 256, "activation": "tanh", "repeat": 2}, "Head"],
    "conv": [
        {"type": "Conv2D", "filters": 16, "kernel_size": 3, "activation": "tanh"},
        "BatchNormalization",
        {"type": "AveragePooling2D", "pool_size": 2},
        "Flatten",
        "Head",
    ],
    "masked-recurrent": [
        "Masking",
        {"type": "Bidirectional", "layer": {"type": "GRU", "units": 8, "return_sequences": True}},
        {"type": "LSTM", "units": 8, "return_sequences": True},
        "Flatten",  # it reads the masked steps too
        "Head",
    ],
}


def inputs_of(model, rows):
    rng = np.random.default_rng(0)
    if model == "conv":
        return rng.integers(0, 256, (rows, 8, 8, 3), np.uint8)
    if model == "dense":
        return rng.normal(size=(rows, 64)).astype("float32")
    is_present = rng.random((rows, 4, 1)) < 0.5  # holes, padding at either end, and empty rows
    return (rng.normal(size=(rows, 4, 3)) * is_present).astype("float32")


def config_of(model, rows=400):
    x = inputs_of(model, rows)
    total = x.reshape(rows, -1).sum(1, dtype=float)
    np.savez("data.npz", x=x, y=(total - total.mean()) / total.std())
    return {
        "data": {"path": "data.npz", "columns": {"x": {"scale": "none"}} if model == "masked-recurrent" else {}},
        "model": {"layers": list(MODELS[model])},
        "optimizer": {"type": "SGD", "learning_rate": 0.01},
        "training": {"epochs": 2, "batch_size": 32, "keep": "last"},
        "runtime": {"device": "gpu", "replicas": 1},
    }


def assert_alike(run, reference):
    assert_same_weights(run, reference, ROUNDING)
    pd.testing.assert_frame_equal(history(run), history(reference), atol=ROUNDING, rtol=ROUNDING)
    pd.testing.assert_frame_equal(run.predict(), reference.predict(), atol=ROUNDING, rtol=ROUNDING)


@pytest.mark.parametrize(("model", "compile"), [*((model, "graph") for model in MODELS), ("dense", "xla")])
def test_it_trains_and_predicts_as_the_cpu_does(model, compile, bare, gpus):
    stated = config_of(model)
    run = dlcli.train(stated, [f"runtime.compile={compile}"])
    on_cpu = dlcli.train(stated, ["runtime.device=cpu"])
    assert_alike(run, on_cpu)
    assert run.directory.record().plan.compile == compile
    assert all(weight.value.device.endswith(gpus[0]) for weight in run.model.trainable_weights)
    assert all("CPU" in weight.value.device for weight in on_cpu.model.trainable_weights)


@pytest.mark.parametrize("model", MODELS)
def test_mixed_precision_learns_as_float32_does(model, bare):
    stated = config_of(model)
    if model == "conv":  # so slightly that its random draws do not matter
        stated["model"]["layers"].insert(0, {"type": "RandomRotation", "factor": 1e-4})
    expected = dlcli.train(stated).history.val_loss
    for precision in ("mixed_float16", "mixed_bfloat16"):
        # A small loss scale, or float16 would spend its first steps on finding one.
        inner = {"type": "LossScaleOptimizer", "inner_optimizer": stated["optimizer"], "initial_scale": 128.0}
        optimizer = {"optimizer": inner} if precision == "mixed_float16" else {}
        run = dlcli.train(stated | optimizer, [f"runtime.precision={precision}"])
        np.testing.assert_allclose(run.history.val_loss, expected, rtol=0.1, err_msg=precision)


@pytest.mark.parametrize("model", ["conv", "masked-recurrent"])
def test_two_gpus_train_as_one_does(model, bare, gpus):
    if len(gpus) < 2:
        pytest.skip("there is only one GPU")
    stated = config_of(model)
    run = dlcli.train(stated, ["runtime.replicas=2"])
    assert run.directory.record().plan.replicas == 2
    assert_alike(run, dlcli.train(stated))


@pytest.mark.parametrize("model", MODELS)
def test_a_deterministic_run_resumes_exactly(model, bare):
    stated = config_of(model)
    stated["runtime"]["deterministic"] = True
    stopped = dlcli.train(stated, ["training.epochs=1"])
    resumed = dlcli.resume(stopped, epochs=2)
    whole = dlcli.train(stated)
    assert_same_weights(resumed, whole)
    pd.testing.assert_frame_equal(history(resumed), history(whole), check_exact=True)


@pytest.mark.parametrize("model", MODELS)
def test_each_export_agrees_with_predictions_on_the_gpu(model):
    run = dlcli.train(config_of(model))
    assert run.directory.record().onnx.used
    shutil.rmtree(run.path / "cache")  # so that it predicts through Keras
    # LiteRT needs layers unrolled, and Keras's unrolled backward layer blanks the wrong steps, on a CPU too.
    formats = [name for name in FORMATS if (name, model) != ("litert", "masked-recurrent")]
    for name in formats:
        assert run.export(name, name)["checked_rows"]


@pytest.mark.parametrize("model", ["dense", "conv"])
def test_it_learns_as_fit_does_and_prints_both_speeds(model, bare, gpus, capsys):
    import keras

    stated = config_of(model, rows=20_000)
    run = dlcli.train(stated, ["training.epochs=3", "data.split={validation: 0, test: 0}"])
    plain = keras.models.clone_model(run.network)
    plain.compile(keras.optimizers.SGD(0.01), "mse")
    with np.load("data.npz") as data:
        x = data["x"] / np.float32(255) if model == "conv" else data["x"]
        y = data["y"].astype("float32")
    ends = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    losses = plain.fit(x, y, batch_size=32, epochs=3, verbose=0, callbacks=[clock]).history["loss"]
    ours = run.history.seconds.iloc[-1]
    theirs = ends[-1] - ends[-2]
    with capsys.disabled():
        print(f"\n{model} on {gpus[0]}: an epoch takes {ours:.2f} s, and {theirs:.2f} s in fit ({theirs / ours:.1f}x)")
    assert run.history.loss.iloc[-1] == pytest.approx(losses[-1], abs=0.1)
