"""The training step, and the compiled loop that runs a whole block of steps in one call."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from dlcli.data.table import Array
from dlcli.events import log
from dlcli.model.objective import Objective, decode
from dlcli.training.devices import Devices
from dlcli.training.kernels import fast_kernels
from dlcli.training.plan import Plan
from dlcli.training.update import Updater

Batch = dict[str, dict[str, Any]]  # inputs under "x", labels under "y", and any sample weights under "w"


class Outcome(NamedTuple):
    loss: Any  # one for each step
    predicted: dict[str, Any]


class Engine:
    def __init__(
        self,
        model: Any,
        objectives: list[Objective],
        updater: Updater,
        layers: list[Any],
        plan: Plan,
        devices: Devices,
        sample: Batch,
        autograph: bool,
    ) -> None:
        self.model, self.objectives, self.optimizer, self.plan, self.devices = (
            model,
            objectives,
            updater.optimizer,
            plan,
            devices,
        )
        self.weights, self.updater = model.trainable_weights, updater
        self._faster = layers if devices.kind == "cpu" and devices.replicas == 1 and plan.compile != "eager" else []
        signature = [tf.nest.map_structure(lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), sample)]

        def compiled(function: Callable[[Batch], Outcome]) -> Any:
            return function if plan.compile == "eager" else tf.function(function, signature, autograph=autograph)

        # One trace of the step serves full batches, inside the loop, and the short last one.
        self._step, self._score = compiled(self._train_on), compiled(self._score_on)
        self._score_in_training_mode = compiled(partial(self._score_on, training=True))
        self._loop = self._compiled_loop()
        self._proven = False

    def trace(self) -> None:
        if self.plan.compile != "eager":
            with self.devices.placed():
                self._step.get_concrete_function()

    def loss(self, batch: Batch, training: bool, share: Any = 1.0) -> Outcome:
        """This replica's part of the batch's loss, so that the parts add up, and its predictions."""
        raw = self.model(batch["x"], training=training)
        total = sum(tf.reduce_sum(tf.cast(penalty, tf.float32)) for penalty in self.model.losses) * share
        for objective in self.objectives:
            key = objective.target.key
            value = objective.loss(batch["y"][key], raw[key], batch["w"].get("rows"), training) * objective.weight
            if "whole" in batch and objective.choice.loss.reduction == "sum":
                value *= tf.where(batch["whole"], share, 1.0)
            elif "whole" in batch:
                # Keras divides each replica's mean by their number, as if all had equally many rows.
                value *= share * (self.devices.replicas if objective.is_averaged else 1)
            total += value
        return Outcome(total, {o.target.key: decode(o.target, raw[o.target.key], o.ensemble) for o in self.objectives})

    def _gradients(self, batch: Batch, share: Any = 1.0) -> tuple[Outcome, list[Any]]:
        with tf.GradientTape() as tape:
            outcome = self.loss(batch, True, share)
            scaled = self.optimizer.scale_loss(outcome.loss)
        return outcome, tape.gradient(scaled, self.weights)

    def _train_on(self, batch: Batch) -> Outcome:
        with fast_kernels(self._faster, self.plan.compile == "xla"):
            outcome, gradients = self._everywhere(self._gradients, batch)
        # Outside the replicas, Keras sees one summed gradient, and accumulates and clips it as on one device.
        self.updater.apply(gradients)
        return outcome

    def _score_on(self, batch: Batch, training: bool = False) -> Outcome:
        return self._everywhere(lambda part, share=1.0: (self.loss(part, training, share), []), batch)[0]

    def _everywhere(self, work: Callable[..., tuple[Outcome, list[Any]]], batch: Batch) -> tuple[Outcome, list[Any]]:
        """Share the rows out; add up the losses and gradients, and join the predictions."""
        strategy, replicas = self.devices.strategy, self.devices.replicas
        if replicas == 1:
            return work(batch)
        rows = tf.shape(tf.nest.flatten(batch["y"])[0])[0]
        whole = (
            rows < replicas
        )  # an empty replica would turn BatchNormalization to NaN, so each takes all the rows, and the first counts

        def part(context: Any) -> tuple[Batch, Any]:
            index = context.replica_id_in_sync_group
            start, stop = (
                tf.where(whole, 0, rows * index // replicas),
                tf.where(whole, rows, rows * (index + 1) // replicas),
            )
            share = tf.where(whole, float(index == 0), tf.cast((stop - start) / rows, tf.float32))
            return tf.nest.map_structure(lambda array: array[start:stop], batch) | {"whole": whole}, share

        def replica(mine: tuple[Batch, Any]) -> tuple[Any, ...]:
            context = tf.distribute.get_replica_context()
            outcome, gradients = work(*mine)
            dense = {index: gradient for index, gradient in enumerate(gradients) if isinstance(gradient, tf.Tensor)}
            loss, summed = context.all_reduce("SUM", (outcome.loss, dense))
            for index, gradient in enumerate(gradients):
                if isinstance(gradient, tf.IndexedSlices):  # an embedding's rows stay rows, as on one device
                    values, indices = (
                        context.all_gather(array, 0) for array in (gradient.values, tf.cast(gradient.indices, tf.int64))
                    )
                    summed[index] = tf.IndexedSlices(values, indices, gradient.dense_shape)
            joined = {key: context.all_gather(value, 0)[:rows] for key, value in outcome.predicted.items()}
            return Outcome(loss, joined), [summed.get(index) for index in range(len(gradients))]

        results = strategy.run(replica, (strategy.experimental_distribute_values_from_function(part),))
        return strategy.experimental_local_results(results)[0]

    def _compiled_loop(self) -> Any:
        def loop(block: Batch, count: Any) -> Outcome:
            steps, rows = tf.nest.flatten(block["y"])[0].shape[:2]  # each array is (steps, batch, ...)

            def body(index: Any, outputs: Outcome) -> tuple[Any, Outcome]:
                outcome = self._step(tf.nest.map_structure(lambda array: tf.gather(array, index), block))
                return index + 1, tf.nest.map_structure(lambda into, value: into.write(index, value), outputs, outcome)

            targets = [objective.target for objective in self.objectives]
            predicted = {t.key: tf.TensorArray(t.dtype, steps, element_shape=(rows, *t.shape)) for t in targets}
            empty = Outcome(tf.TensorArray(tf.float32, steps, element_shape=()), predicted)
            # `index < count`, not a range: XLA then compiles once for every count.
            _, outputs = tf.while_loop(lambda index, _: index < count, body, (0, empty), parallel_iterations=1)
            return tf.nest.map_structure(lambda written: written.stack(), outputs)

        return tf.function(loop, jit_compile=self.plan.compile == "xla", autograph=False)

    def run_block(self, block: Batch, count: int) -> Outcome:
        """Train on the first `count` batches of the block."""
        if self.plan.compile != "xla" and self.plan.block_steps == 1:
            return self.run_batch(tf.nest.map_structure(lambda array: array[0], block))
        try:
            with self.devices.placed():
                losses, predicted = self._loop(block, np.int32(count))
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError, tf.errors.InternalError):
            if self._proven or self.plan.compile != "xla":
                raise
            log.info("XLA cannot compile this model, so the plain graph runs it")
            self.plan.compile = "graph"
            self._loop = self._compiled_loop()
            return self.run_block(block, count)
        self._proven = True
        return Outcome(losses.numpy()[:count], {key: _rows(value.numpy()[:count]) for key, value in predicted.items()})

    def run_batch(self, batch: Batch) -> Outcome:
        return self._once(self._step, batch)

    def score(self, batch: Batch, training: bool = False) -> Outcome:
        """With `training`, layers such as Dropout and BatchNormalization act, and change their state, as in a step."""
        return self._once(self._score_in_training_mode if training else self._score, batch)

    def _once(self, function: Any, batch: Batch) -> Outcome:
        with self.devices.placed():
            loss, predicted = function(tf.nest.map_structure(tf.convert_to_tensor, batch))
        return Outcome(loss.numpy().reshape(1), {key: value.numpy() for key, value in predicted.items()})

    def gradient_norms(self, batch: Batch) -> list[float]:
        """Of each trainable weight, computed eagerly."""
        with tf.GradientTape() as tape:
            loss = self.loss(tf.nest.map_structure(tf.convert_to_tensor, batch), True).loss
        return [
            0.0 if g is None else float(tf.norm(tf.convert_to_tensor(g))) for g in tape.gradient(loss, self.weights)
        ]


def _rows(block: Array) -> Array:
    return block.reshape(-1, *block.shape[2:])
