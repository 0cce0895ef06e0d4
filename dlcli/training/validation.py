"""Scores a batch in smaller pieces where it does not fit in memory."""

import sys
from collections.abc import Callable

import numpy as np

from dlcli.out_of_memory import ShrinkingBatches
from dlcli.tasks.step import Batch, StepResult
from dlcli.training.forward import Network

Score = Callable[[Batch], StepResult]  # it gives NumPy arrays


def within_memory(score: Score, network: Network, replicas: int) -> Score:
    """A loss that couples a batch's rows would change, and several devices would fall out of step.

    Those score in batches of `training.batch_size`, so the advice for training holds for them.
    """
    if replicas > 1 or any(objective.choice.is_batch_bound for objective in network.objectives):
        return score
    batches = ShrinkingBatches(sys.maxsize)

    def score_in_pieces(batch: Batch) -> StepResult:
        def score_piece(rows: slice) -> tuple[StepResult, int]:
            return score(batch.map(lambda array: array[rows])), rows.stop - rows.start

        pieces = batches.map(score_piece, len(next(iter(batch.inputs.values()))))
        return _joined([result for result, _ in pieces], [size for _, size in pieces])

    return score_in_pieces


def _joined(results: list[StepResult], sizes: list[int]) -> StepResult:
    first = results[0]
    if len(results) == 1:
        return first
    loss = np.average([each.loss for each in results], 0, sizes)
    predictions = {key: np.concatenate([each.predictions[key] for each in results]) for key in first.predictions}
    metrics = {name: np.average([each.metrics[name] for each in results], 0, sizes) for name in first.metrics}
    return StepResult(loss, predictions, metrics)
