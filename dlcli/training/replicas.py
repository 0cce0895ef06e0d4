"""Shares a batch out between devices, and puts their results together as one device would have given them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from dlcli.tasks.step import Batch, StepResult


class Share(NamedTuple):
    """One replica's part of a batch."""

    weight: Any  # of its means in the whole batch's; the replicas' add up to 1
    has_every_row: Any
    replicas: int


# From some rows, their result and their gradients. With a share, both are already multiplied by its weight.
Work = Callable[[Batch, Share | None], tuple[StepResult, list[Any]]]


def weighted(result: StepResult, share: Share | None) -> StepResult:
    if share is None:
        return result
    metrics = {name: value * share.weight for name, value in result.metrics.items()}
    return result._replace(loss=result.loss * share.weight, metrics=metrics)


def on_every_replica(strategy: Any, work: Work, batch: Batch) -> tuple[StepResult, list[Any]]:
    """The losses, metrics and gradients are summed, and the predictions joined."""
    replicas = strategy.num_replicas_in_sync
    if replicas == 1:
        return work(batch, None)
    rows = tf.shape(next(iter(batch.inputs.values())))[0]
    # An empty replica would turn BatchNormalization to NaN. So each takes all of so few rows, and the first counts.
    is_short = rows < replicas

    def part(context: Any) -> tuple[Batch, Any]:
        index = context.replica_id_in_sync_group
        start = tf.where(is_short, 0, rows * index // replicas)
        stop = tf.where(is_short, rows, rows * (index + 1) // replicas)
        weight = tf.where(is_short, float(index == 0), tf.cast((stop - start) / rows, tf.float32))
        return batch.map(lambda array: array[start:stop]), weight

    def replica(mine: tuple[Batch, Any]) -> tuple[StepResult, list[Any]]:
        own_rows, weight = mine
        result, gradients = work(own_rows, Share(weight, is_short, replicas))
        return _combined(result, gradients, rows)

    results = strategy.run(replica, (strategy.experimental_distribute_values_from_function(part),))
    return strategy.experimental_local_results(results)[0]


def _combined(result: StepResult, gradients: list[Any], rows: Any) -> tuple[StepResult, list[Any]]:
    context = tf.distribute.get_replica_context()
    dense = {index: gradient for index, gradient in enumerate(gradients) if isinstance(gradient, tf.Tensor)}
    loss, metrics, summed = context.all_reduce("SUM", (result.loss, result.metrics, dense))
    for index, gradient in enumerate(gradients):
        if isinstance(gradient, tf.IndexedSlices):  # an embedding's rows stay rows, as on one device
            values = context.all_gather(gradient.values, 0)
            indices = context.all_gather(tf.cast(gradient.indices, tf.int64), 0)
            summed[index] = tf.IndexedSlices(values, indices, gradient.dense_shape)
    predictions = {key: context.all_gather(value, 0)[:rows] for key, value in result.predictions.items()}
    return StepResult(loss, predictions, metrics), [summed.get(index) for index in range(len(gradients))]
