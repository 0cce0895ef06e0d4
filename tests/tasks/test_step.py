"""The engine runs any task's step: with two optimizers, with no labels, or with no predictions sent to the host."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from jobs import job_of
from samples import assert_same_weights

import dlcli
from dlcli.pipeline.fit import make_loop
from dlcli.registry import TASKS
from dlcli.tasks.step import StepResult
from dlcli.tasks.supervised import Supervised

pytestmark = pytest.mark.usefixtures("bare")
X = np.random.default_rng(0).normal(size=(101, 4)).astype(np.float32)


class TakingTurns(Supervised):
    """An autoencoder that calls its own layers, and whose halves each have an optimizer."""

    needs_labels = False
    returns_predictions = False
    step_metrics = {"code_size": "min"}

    name: str = "taking_turns"

    def weight_groups(self, layers, weights):
        return {name: layers[name].trainable_weights for name in ("encoder", "decoder")}

    def compute_loss(self, forward, batch):
        assert not batch.labels
        x = batch.inputs["x"]
        code = forward.layers["encoder"](x)
        loss = forward.ops.mean(forward.ops.square(forward.layers["decoder"](code) - x))
        return StepResult(loss, {"x": code}, {"code_size": forward.ops.mean(forward.ops.abs(code))})

    def train_step(self, minimize, batch):
        minimize(self.compute_loss, batch, "encoder")
        return minimize(self.compute_loss, batch, "decoder")


@pytest.fixture
def stated(own_registries):
    TASKS.register(TakingTurns)
    np.savez("x.npz", x=X)
    layers = [{"type": "Dense", "name": "encoder", "units": 2}, {"type": "Dense", "name": "decoder", "units": 4}]
    return {
        "task": "taking_turns",
        "data": {"path": "x.npz", "target": "x", "columns": {"x": {"scale": "none"}}},
        "model": {"layers": layers},
        "optimizer": {"type": "Adam", "learning_rate": 0.05},
        "training": {"epochs": 2, "batch_size": 15, "keep": "last"},
    }


@pytest.mark.parametrize("runtime", [{"compile": "xla"}, {"compile": "graph"}, {"compile": "eager"}, {"replicas": 2}])
def test_two_optimizers_train_as_a_plain_loop_does(stated, runtime):
    job = job_of(stated | {"runtime": runtime})
    twin = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2), keras.layers.Dense(4)])
    twin.set_weights(job.network.model.get_weights())
    optimizers = [keras.optimizers.Adam(0.05) for _ in twin.layers]
    loop = make_loop(job, None)
    loop.run()

    for epoch, row in enumerate(loop.state.progress.history):
        order = loop.loader.order(42, epoch)
        losses, sizes = [], []
        for x in np.split(X[order], range(15, len(order), 15)):
            for layer, optimizer in zip(twin.layers, optimizers, strict=True):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean(tf.square(twin(x) - x))
                optimizer.apply(tape.gradient(loss, layer.trainable_weights), layer.trainable_weights)
            losses += [float(loss)] * len(x)
            sizes += [np.abs(twin.layers[0](x)).mean()] * len(x)
        validation = X[job.dataset.splits["validation"]]
        assert (row["loss"], row["code_size"]) == pytest.approx((np.mean(losses), np.mean(sizes)), 1e-4)
        assert row["val_code_size"] == pytest.approx(np.abs(twin.layers[0](validation)).mean(), 1e-4)
    for ours, theirs in zip(job.network.model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_only_the_declared_figures_leave_the_device(stated):
    loop = make_loop(job_of(stated), None)
    block = next(loop.loader.blocks(loop.loader.order(0, 0), 15, loop.engine.plan.block_steps, 0))
    result = loop.engine.run_block(block.batch, block.steps)
    assert not result.predictions and result.loss.shape == result.metrics["code_size"].shape == (block.steps,)


def test_such_a_run_resumes_exactly_and_is_scored(stated):
    whole = dlcli.train(stated, ["training.monitor=val_code_size"])
    assert list(whole.history) == [
        "epoch",
        "loss",
        "val_loss",
        "code_size",
        "val_code_size",
        "learning_rate",
        "seconds",
    ]
    assert whole.evaluate()["x"]["rmse"] == pytest.approx(whole.metrics["test"]["x"]["rmse"], 1e-4)
    assert_same_weights(dlcli.resume(dlcli.train(stated, ["training.epochs=1"]), 2), whole)


def test_a_rate_that_a_callback_sets_reaches_every_optimizer(stated):
    stated["training"]["callbacks"] = [{"type": "ReduceLROnPlateau", "patience": 0, "min_delta": 100, "factor": 0.5}]
    stated["training"]["epochs"] = 3
    job = job_of(stated)
    loop = make_loop(job, None)
    loop.run()
    assert loop.state.progress.history[-1]["learning_rate"] == pytest.approx(0.025)
    assert float(job.optimizers.updaters["decoder"].optimizer.learning_rate) == pytest.approx(0.025)
