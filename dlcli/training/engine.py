"""Runs a task's step: traced once, on any number of devices, and a whole block of steps in one call."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from dlcli.events import log
from dlcli.rundir.record import Plan
from dlcli.tasks.base import Task
from dlcli.tasks.step import Batch, ComputeLoss, StepResult
from dlcli.training.devices import Devices
from dlcli.training.forward import ForwardPass, Network
from dlcli.training.kernels import fast_kernels
from dlcli.training.optimizers import Optimizers
from dlcli.training.replicas import Share, on_every_replica, weighted


class Engine:
    """Its methods return NumPy arrays: a loss and metrics for each step, and predictions for each example."""

    def __init__(
        self,
        task: Task,
        network: Network,
        optimizers: Optimizers,
        plan: Plan,
        devices: Devices,
        sample: Batch,
        autograph: bool,
    ) -> None:
        self.task = task
        self.network = network
        self.optimizers = optimizers
        self.plan = plan
        self.devices = devices
        self.model = network.model
        self.weights = network.model.trainable_weights
        uses_fast_kernels = devices.kind == "cpu" and devices.replicas == 1 and plan.compile != "eager"
        self._fast_layers = list(network.layers.values()) if uses_fast_kernels else []
        signature = [sample.map(lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype))]

        def compiled(function: Callable[[Batch], StepResult]) -> Any:
            return function if plan.compile == "eager" else tf.function(function, signature, autograph=autograph)

        # One trace of the step serves full batches, inside the loop, and the short last one.
        self._step = compiled(self._train_on)
        self._score = compiled(self._score_on)
        self._score_in_training_mode = compiled(partial(self._score_on, training=True))
        self._loop = self._compiled_loop()
        self._has_run_a_block = False

    def trace(self) -> None:
        if self.plan.compile != "eager":
            with self.devices.placed():
                self._step.get_concrete_function()

    def _train_on(self, batch: Batch) -> StepResult:
        return self._declared(self.task.train_step(self._minimize, batch))

    def _minimize(self, compute_loss: ComputeLoss, batch: Batch, group: str) -> StepResult:
        updater = self.optimizers.updaters[group]

        def gradients_of(part: Batch, share: Share | None) -> tuple[StepResult, list[Any]]:
            with tf.GradientTape() as tape:
                result = weighted(compute_loss(ForwardPass(self.network, True, share), part), share)
                scaled = updater.optimizer.scale_loss(result.loss)
            return result, tape.gradient(scaled, updater.weights)

        with fast_kernels(self._fast_layers, self.plan.compile == "xla"):
            result, gradients = on_every_replica(self.devices.strategy, gradients_of, batch)
        # Outside the replicas, Keras sees one summed gradient, and accumulates and clips it as on one device.
        updater.apply(gradients)
        return result

    def _score_on(self, batch: Batch, training: bool = False) -> StepResult:
        def score(part: Batch, share: Share | None) -> tuple[StepResult, list[Any]]:
            return weighted(self.task.compute_loss(ForwardPass(self.network, training, share), part), share), []

        result, _ = on_every_replica(self.devices.strategy, score, batch)
        return self._declared(result)

    def _declared(self, result: StepResult) -> StepResult:
        """Only what the task says that it returns leaves the device."""
        metrics = {name: tf.cast(result.metrics[name], tf.float32) for name in self.task.step_metrics}
        predictions = result.predictions if self.task.returns_predictions else {}
        return StepResult(tf.cast(result.loss, tf.float32), predictions, metrics)

    def _compiled_loop(self) -> Any:
        def loop(block: Batch, count: Any) -> StepResult:
            def body(index: Any, written: StepResult) -> tuple[Any, StepResult]:
                result = self._step(block.map(lambda array: tf.gather(array, index)))
                return index + 1, tf.nest.map_structure(lambda into, value: into.write(index, value), written, result)

            steps, rows = next(iter(block.inputs.values())).shape[:2]  # each array is (steps, batch, ...)
            start = (0, self._empty_results(steps, rows))
            # `index < count`, not a range: XLA then compiles once for every count.
            _, written = tf.while_loop(lambda index, _: index < count, body, start, parallel_iterations=1)
            return tf.nest.map_structure(lambda array: array.stack(), written)

        return tf.function(loop, jit_compile=self.plan.compile == "xla", autograph=False)

    def _empty_results(self, steps: int, rows: int) -> StepResult:
        def scalars() -> Any:
            return tf.TensorArray(tf.float32, steps, element_shape=())

        targets = [objective.target for objective in self.network.objectives if self.task.returns_predictions]
        predictions = {
            target.key: tf.TensorArray(target.dtype, steps, element_shape=(rows, *target.shape)) for target in targets
        }
        return StepResult(scalars(), predictions, {name: scalars() for name in self.task.step_metrics})

    def run_block(self, block: Batch, count: int) -> StepResult:
        """Train on the first `count` batches of the block."""
        if self.plan.compile != "xla" and self.plan.block_steps == 1:
            return self.run_batch(block.map(lambda array: array[0]))
        try:
            with self.devices.placed():
                result = self._loop(block, np.int32(count))
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError, tf.errors.InternalError):
            if self._has_run_a_block or self.plan.compile != "xla":
                raise
            log.info("XLA cannot compile this model, so the plain graph runs it")
            self.plan = replace(self.plan, compile="graph")
            self._loop = self._compiled_loop()
            return self.run_block(block, count)
        self._has_run_a_block = True
        by_step = tf.nest.map_structure(lambda tensor: tensor.numpy()[:count], result)
        by_example = {key: array.reshape(-1, *array.shape[2:]) for key, array in by_step.predictions.items()}
        return by_step._replace(predictions=by_example)

    def run_batch(self, batch: Batch) -> StepResult:
        return self._once(self._step, batch)

    def score(self, batch: Batch, training: bool = False) -> StepResult:
        """With `training`, layers such as Dropout and BatchNormalization act, and change their state, as in a step."""
        return self._once(self._score_in_training_mode if training else self._score, batch)

    def _once(self, function: Any, batch: Batch) -> StepResult:
        with self.devices.placed():
            loss, predictions, metrics = function(batch.map(tf.convert_to_tensor))
        return StepResult(
            loss.numpy().reshape(1),
            {key: tensor.numpy() for key, tensor in predictions.items()},
            {name: tensor.numpy().reshape(1) for name, tensor in metrics.items()},
        )

    def gradient_norms(self, batch: Batch) -> list[float]:
        """Of each trainable weight, computed eagerly."""
        with tf.GradientTape() as tape:
            loss = self.task.compute_loss(ForwardPass(self.network, True), batch.map(tf.convert_to_tensor)).loss
        gradients = tape.gradient(loss, self.weights)
        return [0.0 if each is None else float(tf.norm(tf.convert_to_tensor(each))) for each in gradients]
