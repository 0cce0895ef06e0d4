"""Splits a batch between devices, and puts their results together as one device would have given them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from dlcli.tasks.step import Batch, StepResult


class Share(NamedTuple):
    """One replica's or one shard's part of a batch."""

    weight: Any  # of its means in the whole batch's; all the parts' add up to 1
    has_every_row: Any = False
    replicas: int = 1


# From some rows, their result and their gradients. With a share, both are already multiplied by its weight.
Work = Callable[[Batch, Share | None], tuple[StepResult, list[Any]]]


def weighted(result: StepResult, share: Share | None) -> StepResult:
    if share is None:
        return result
    metrics = {name: value * share.weight for name, value in result.metrics.items()}
    return result._replace(loss=result.loss * share.weight, metrics=metrics)


class Reduction(NamedTuple):
    """How the parts' tensors become the batch's. Each function takes a list of the parts that are at hand."""

    sum: Callable[[list[Any]], Any]  # of tensors, or of dicts of them
    join: Callable[[list[Any]], Any]  # along the first axis

    def gradients(self, parts: list[list[Any]]) -> list[Any]:
        """The dense ones are summed together, so that a GPU can send them in one message."""
        dense = [index for index, gradient in enumerate(parts[0]) if isinstance(gradient, tf.Tensor)]
        totals = self.sum([{index: part[index] for index in dense} for part in parts]) if dense else {}
        for index, gradient in enumerate(parts[0]):
            if isinstance(gradient, tf.IndexedSlices):  # an embedding's rows stay rows, as on one device
                values = self.join([part[index].values for part in parts])
                indices = self.join([tf.cast(part[index].indices, tf.int64) for part in parts])
                totals[index] = tf.IndexedSlices(values, indices, gradient.dense_shape)
        return [totals.get(index) for index in range(len(parts[0]))]


def combined(reduction: Reduction, results: list[StepResult], rows: Any) -> StepResult:
    """The losses and metrics are summed, and the predictions joined."""
    figures = reduction.sum([{"loss": result.loss, "metrics": result.metrics} for result in results])
    keys = results[0].predictions
    predictions = {key: reduction.join([result.predictions[key] for result in results])[:rows] for key in keys}
    return StepResult(figures["loss"], predictions, figures["metrics"])


def row_count(batch: Batch) -> Any:
    return tf.shape(next(iter(batch.inputs.values())))[0]


def even_part(batch: Batch, index: int, parts: int) -> tuple[Batch, Any]:
    """The rows of one of so many parts, and their weight."""
    rows = row_count(batch)
    # An empty part would turn BatchNormalization to NaN. So each takes all of so few rows, and the first counts.
    is_short = rows < parts
    start = tf.where(is_short, 0, rows * index // parts)
    stop = tf.where(is_short, rows, rows * (index + 1) // parts)
    weight = tf.where(is_short, float(index == 0), tf.cast((stop - start) / rows, tf.float32))
    return batch.map(lambda array: array[start:stop]), weight


def on_every_replica(strategy: Any, work: Work, batch: Batch) -> tuple[StepResult, list[Any]]:
    """The losses, metrics and gradients are summed, and the predictions joined."""
    replicas = strategy.num_replicas_in_sync
    if replicas == 1:
        return work(batch, None)
    rows = row_count(batch)

    def part(context: Any) -> tuple[Batch, Any]:
        return even_part(batch, context.replica_id_in_sync_group, replicas)

    def replica(mine: tuple[Batch, Any]) -> tuple[StepResult, list[Any]]:
        own_rows, weight = mine
        result, gradients = work(own_rows, Share(weight, rows < replicas, replicas))
        context = tf.distribute.get_replica_context()
        across = Reduction(lambda own: context.all_reduce("SUM", *own), lambda own: context.all_gather(*own, 0))
        return combined(across, [result], rows), across.gradients([gradients])

    results = strategy.run(replica, (strategy.experimental_distribute_values_from_function(part),))
    return strategy.experimental_local_results(results)[0]
