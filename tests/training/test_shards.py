"""A batch that is split between cores, or cut short, trains as `fit` does on the whole of it."""

import gc
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
from jobs import NOISY, job_of
from samples import assert_same_weights, config, history
from texts import ATTENTION, AVERAGE, EMBEDDING, text_config

import dlcli
from dlcli.model.build import build_model
from dlcli.pipeline.fit import make_loop

pytestmark = pytest.mark.usefixtures("bare", "shortcuts")
SGD = {"type": "SGD", "learning_rate": 0.1, "momentum": 0.9, "global_clipnorm": 0.5}
CONV = {"type": "Conv2D", "filters": 3, "kernel_size": 3, "activation": "relu", "kernel_regularizer": "l2"}


def assert_trains_as_fit(job, optimizer):
    twin = build_model(job.factory, job.dataset.encoding).training_model([])
    twin.set_weights(job.network.model.get_weights())
    twin.compile(optimizer, {"y": "sparse_categorical_crossentropy"})
    loop = make_loop(job, None)
    gc.collect()  # the traced functions must outlive their Python objects
    loop.run()
    assert loop.engine.plan == job.plan

    def arrays(rows):
        return job.dataset.inputs(rows), {"y": job.dataset.labels["y"][rows]}

    for epoch, row in enumerate(loop.state.progress.history):
        logs = twin.fit(
            *arrays(loop.loader.order(42, epoch)),
            batch_size=job.config.training.batch_size,
            shuffle=False,
            verbose=0,
            validation_data=arrays(job.dataset.splits["validation"]),
        ).history
        assert [row["loss"], row["val_loss"]] == pytest.approx([*logs["loss"], *logs["val_loss"]], 1e-4)
    for ours, theirs in zip(job.network.model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def sgd():
    return keras.optimizers.SGD(0.1, 0.9, global_clipnorm=0.5)


def test_batch_normalization_uses_the_whole_batchs_statistics():
    rng = np.random.default_rng(0)
    np.savez("d.npz", x=rng.normal(3, 2, (101, 6, 6, 2)).astype("float32"), y=rng.integers(3, size=101))
    norm = {"type": "BatchNormalization", "momentum": 0.5}
    layers = [
        {"type": "Normalization", "mean": 1, "variance": 2},
        norm,
        CONV,
        norm | {"scale": False},
        norm | {"axis": 1},
        "Flatten",
        norm,
        "Head",
    ]
    data = {"path": "d.npz", "columns": {"x": {"scale": "none"}}}
    training = {"epochs": 2, "batch_size": 7, "keep": "last"}
    job = job_of({"data": data, "model": {"layers": layers}, "optimizer": SGD, "training": training})
    assert job.plan.shards == [4, 3] and len(job.dataset.splits["train"]) % 7 == 1
    assert_trains_as_fit(job, sgd())


def test_masked_recurrent_layers_under_xla_on_shards_that_are_cut():
    gru = {"type": "Bidirectional", "layer": {"type": "GRU", "units": 3}}
    job = job_of(text_config([EMBEDDING, gru], runtime={"compile": "xla"}, optimizer={"type": "Adam", "epsilon": 1e-3}))
    first, second = job.plan.shards
    assert first > second and job.plan.compiles_update and job.plan.lengths
    job = replace(job, plan=replace(job.plan, lengths={"text": [8, 24]}))
    assert_trains_as_fit(job, keras.optimizers.Adam(epsilon=1e-3))


def test_attention_and_masked_statistics_on_shards_that_are_cut():
    job = job_of(text_config([EMBEDDING, "PositionEmbedding", ATTENTION, "BatchNormalization", AVERAGE], optimizer=SGD))
    assert job.plan.shards and len(job.plan.lengths["text"]) > 2
    assert_trains_as_fit(job, sgd())


@pytest.mark.parametrize("runtime", [{"compile": "xla"}, {"replicas": 2}], ids=["xla", "replicas"])
def test_a_whole_batch_is_cut_where_there_are_no_shards(runtime):
    job = job_of(text_config([EMBEDDING, AVERAGE], optimizer=SGD, runtime=runtime))
    plan = replace(job.plan, shards=[], compiles_update=False, lengths={"text": [12, 24]})
    assert_trains_as_fit(replace(job, plan=plan), sgd())


def test_a_recurrence_and_the_update_are_compiled_beside_convolutions(monkeypatch):
    monkeypatch.setattr("dlcli.training.plan.SAVED_PER_RECURRENT_STEP", 1)
    monkeypatch.setattr("dlcli.training.plan.SAVED_PER_UPDATED_WEIGHT", 1)
    rng = np.random.default_rng(0)
    np.savez("d.npz", x=rng.normal(size=(69, 6, 2)).astype("float32"), y=rng.integers(3, size=69))
    layers = [CONV | {"type": "Conv1D"}, {"type": "SimpleRNN", "units": 3}, "Head"]
    training = {"epochs": 1, "batch_size": 8, "keep": "last"}
    job = job_of({"data": {"path": "d.npz"}, "model": {"layers": layers}, "optimizer": SGD, "training": training})
    assert job.plan.compile == "graph" and job.plan.compiles_recurrence and job.plan.compiles_update
    assert_trains_as_fit(job, sgd())


@pytest.mark.usefixtures("table")
def test_shards_draw_different_dropout_masks_in_each_step():
    job = job_of(config(layers=NOISY, optimizer={"learning_rate": 0.0}, runtime={"compile": "graph"}))
    loop = make_loop(job, None)
    batch = loop.loader.batch(np.tile(job.dataset.splits["train"][:16], 2))
    first, second = (loop.engine.run_batch(batch).predictions["bought"] for _ in range(2))
    assert job.plan.shards and not np.allclose(first[:16], first[16:]) and not np.allclose(first, second)


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_on_shards_is_near_float32(precision):
    layers = [{"type": "Reshape", "target_shape": [-1, 1]}, {"type": "GRU", "units": 4, "return_sequences": True}]
    stated = config(layers=[*layers, "BatchNormalization", "Flatten", "Head"], optimizer="sgd")
    losses = []
    for each in ("float32", precision):
        loop = make_loop(job_of(stated | {"runtime": {"precision": each, "compile": "graph"}}), None)
        loop.run()
        assert loop.engine.plan.shards
        losses.append(loop.state.progress.history[-1]["loss"])
    assert losses[1] == pytest.approx(losses[0], 0.05)


def test_a_run_on_shards_resumes_exactly():
    stated = text_config([EMBEDDING, {"type": "Dropout", "rate": 0.3}, AVERAGE, "BatchNormalization"])
    straight = dlcli.train(stated, ["training.epochs=3"], "straight")
    dlcli.train(stated, run_dir="extended")
    extended = dlcli.resume("extended", epochs=3)
    plan = extended.directory.record().plan
    assert plan.shards and plan.lengths
    assert_same_weights(straight, extended)
    pd.testing.assert_frame_equal(history(straight), history(extended))
