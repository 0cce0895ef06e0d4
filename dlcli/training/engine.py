"""Runs a task's step: traced once, on any number of devices, and a whole block of steps in one call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf

from dlcli.events import log
from dlcli.out_of_memory import is_out_of_memory
from dlcli.rundir.record import Plan
from dlcli.tasks.base import WHOLE_MODEL, Task
from dlcli.tasks.step import Batch, ComputeLoss, StepResult
from dlcli.training import cores
from dlcli.training.block_loop import block_loop
from dlcli.training.cutting import cut
from dlcli.training.devices import Devices, cause_of
from dlcli.training.forward import ForwardPass, Network
from dlcli.training.kernels import fast_kernels
from dlcli.training.optimizers import Optimizers
from dlcli.training.replicas import Share, on_every_replica, weighted
from dlcli.training.shards import Shards
from dlcli.training.traced_update import TracedUpdate
from dlcli.training.update import Updater
from dlcli.training.validation import within_memory

_COMPILER_ERRORS = (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError, tf.errors.InternalError)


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
        on_xla_failure: Callable[[str], None] = lambda cause: None,
    ) -> None:
        self.task = task
        self.network = network
        self.optimizers = optimizers
        self.plan = plan
        self.devices = devices
        self.model = network.model
        self.weights = network.model.trainable_weights
        self._autograph = autograph
        self._on_xla_failure = on_xla_failure  # it may raise; otherwise the plain graph takes over
        self._signature = _signature(sample, plan)
        self._score = self._compiled(self._score_on)
        self._validate = within_memory(partial(self._once, self._score), network, devices.replicas)
        self._score_in_training_mode = self._compiled(partial(self._score_on, training=True))
        self._has_run_a_block = False

    def _compiled(self, function: Callable[[Batch], StepResult]) -> Any:
        if self.plan.compile == "eager":
            return function
        return tf.function(function, [self._signature], autograph=self._autograph)

    @cached_property
    def _step(self) -> Any:
        """One trace of the model serves full batches, inside the loop, and the short last one."""
        return self._compiled(self._train_on)

    @cached_property
    def _updates(self) -> dict[str, Callable[[list[Any]], None]]:
        """For each group of weights, what applies its gradients."""
        updaters = self.optimizers.updaters
        if not self.plan.shards and not self.plan.compiles_update:
            return {group: updater.apply for group, updater in updaters.items()}
        tokens = (sum(self.plan.shards) or 1) * max([1, *(lengths[-1] for lengths in self.plan.lengths.values())])
        return {
            group: TracedUpdate(updater, self.plan.compiles_update, tokens, self._autograph)
            for group, updater in updaters.items()
        }

    @cached_property
    def _training_shards(self) -> Shards:
        updater = self.optimizers.updaters[WHOLE_MODEL]
        work = partial(self._gradients, self.task.compute_loss, updater)
        return Shards(work, [*self.model.variables, *updater.loss_scale], self._signature, self._autograph)

    @cached_property
    def _loop(self) -> Any:
        plan = self.plan
        targets = [objective.target for objective in self.network.objectives if self.task.returns_predictions]
        loop_of = partial(block_loop, targets=targets, metrics=self.task.step_metrics)
        if plan.shards:
            return loop_of(self._train_on_planned_shards, uses_xla=False)
        if not plan.lengths:
            return loop_of(self._step, uses_xla=plan.compile == "xla")
        step = tf.function(lambda batch: self._step(batch), jit_compile=plan.compile == "xla", autograph=False)
        return loop_of(lambda batch: step(cut(batch)), uses_xla=False)  # XLA compiles the step once for each length

    def trace(self) -> None:
        if self.plan.compile != "eager":
            with self.devices.placed(), cores.update_device(self.plan):
                self._step.get_concrete_function()

    def _fast_kernels(self, plan: Plan) -> AbstractContextManager[None]:
        applies = self.devices.kind == "cpu" and self.devices.replicas == 1 and plan.compile != "eager"
        return fast_kernels(self.network.layers.values() if applies else [], plan)

    def _train_on(self, batch: Batch) -> StepResult:
        return self._declared(self.task.train_step(self._minimize, batch))

    def _minimize(self, compute_loss: ComputeLoss, batch: Batch, group: str) -> StepResult:
        if self.plan.shards:
            result, gradients = self._training_shards.evenly(batch, len(self.plan.shards))
        else:
            work = partial(self._gradients, compute_loss, self.optimizers.updaters[group])
            result, gradients = on_every_replica(self.devices.strategy, work, batch)
        # Keras sees one summed gradient, and accumulates and clips it as on one device.
        self._updates[group](gradients)
        return result

    def _train_on_planned_shards(self, batch: Batch) -> StepResult:
        result, gradients = self._training_shards.as_planned(batch, self.plan.shards, self.plan.compile == "xla")
        self._updates[WHOLE_MODEL](gradients)
        return self._declared(result)

    def _gradients(
        self, compute_loss: ComputeLoss, updater: Updater, rows: Batch, share: Share | None
    ) -> tuple[StepResult, list[Any]]:
        values = [weight.value for weight in updater.weights]  # variables, or in a shard their values
        with self._fast_kernels(self.plan), tf.GradientTape() as tape:
            tape.watch(values)
            result = weighted(compute_loss(ForwardPass(self.network, True, share), rows), share)
            scaled = updater.optimizer.scale_loss(result.loss)
        return result, tape.gradient(scaled, values)

    def _score_on(self, batch: Batch, training: bool = False) -> StepResult:
        def score(part: Batch, share: Share | None) -> tuple[StepResult, list[Any]]:
            with self._fast_kernels(replace(self.plan, compiles_recurrence=False)):  # batches here have many sizes
                result = self.task.compute_loss(ForwardPass(self.network, training, share), part)
            return weighted(result, share), []

        if self.plan.shards:
            shards = Shards(score, self.model.variables, self._signature, self._autograph)
            result, _ = shards.evenly(batch, len(self.plan.shards))
        else:
            result, _ = on_every_replica(self.devices.strategy, score, batch)
        return self._declared(result)

    def _declared(self, result: StepResult) -> StepResult:
        """Only what the task says that it returns leaves the device."""
        metrics = {name: tf.cast(result.metrics[name], tf.float32) for name in self.task.step_metrics}
        predictions = result.predictions if self.task.returns_predictions else {}
        return StepResult(tf.cast(result.loss, tf.float32), predictions, metrics)

    def run_block(self, block: Batch, count: int) -> StepResult:
        """Train on the first `count` batches of the block."""
        plan = self.plan
        if plan.block_steps == 1 and not (plan.compile == "xla" or plan.shards or plan.lengths):
            return self.run_batch(block.map(lambda array: array[0]))
        try:
            with self.devices.placed(), cores.update_device(self.plan):
                result = self._loop(block, np.int32(count))
        except _COMPILER_ERRORS as error:
            if self._has_run_a_block or not plan.uses_xla or is_out_of_memory(error):
                raise
            self._give_up_xla(error)
            return self.run_block(block, count)
        self._has_run_a_block = True
        by_step = tf.nest.map_structure(lambda tensor: tensor.numpy()[:count], result)
        by_example = {key: array.reshape(-1, *array.shape[2:]) for key, array in by_step.predictions.items()}
        return by_step._replace(predictions=by_example)

    def _give_up_xla(self, error: Any) -> None:
        self._on_xla_failure(cause_of(error))
        log.info("XLA cannot compile this model, so the plain graph runs it")
        self.plan = replace(self.plan, compile="graph", compiles_update=False, compiles_recurrence=False)
        for traced in ("_loop", "_step", "_updates", "_training_shards"):
            vars(self).pop(traced, None)

    def run_batch(self, batch: Batch) -> StepResult:
        return self._once(self._step, batch)

    def score(self, batch: Batch, training: bool = False) -> StepResult:
        """With `training`, layers such as Dropout and BatchNormalization act, and change their state, as in a step."""
        return self._once(self._score_in_training_mode, batch) if training else self._validate(batch)

    def _once(self, function: Any, batch: Batch) -> StepResult:
        with self.devices.placed(), cores.update_device(self.plan):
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


def _signature(sample: Batch, plan: Plan) -> Batch:
    """For any number of rows, and any length of the texts that are cut."""
    signature = sample.map(lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype))
    cut_keys = signature.inputs.keys() & plan.cut_inputs
    any_length = {key: tf.TensorSpec((None, None), signature.inputs[key].dtype) for key in cut_keys}
    return signature._replace(inputs=signature.inputs | any_length)
