"""Supervised learning: each row's inputs predict its targets."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dlcli.config.schema import Data
from dlcli.data.table import SPLITS, Array, Chunk
from dlcli.encoding.dataset import Dataset, compact
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.places import place_columns
from dlcli.errors import JobError
from dlcli.recipes.recipe import Recipe
from dlcli.recipes.towers import towers_recipe
from dlcli.targets.base import Target
from dlcli.targets.predictions import Predictions
from dlcli.tasks.base import Answer, AnswerSize, Query, Task
from dlcli.tasks.step import Batch, Forward, StepResult


class Supervised(Task):
    """One example a row, and one optimizer that follows the targets' losses."""

    name: str = "supervised"

    @classmethod
    def is_implied_by(cls, data: Data) -> bool:
        return cls is Supervised  # it is the last that is asked, and a subclass is not implied

    def make_examples(self, rows: Dataset, assignment: Array) -> Dataset:
        splits = {name: compact(np.flatnonzero(assignment == code), rows.table) for code, name in enumerate(SPLITS)}
        return replace(rows, splits={name: examples for name, examples in splits.items() if len(examples)})

    def recipe(self, encoding: Encoding, examples: int) -> Recipe:
        return targets_recipe(encoding, examples) or towers_recipe(encoding.inputs, encoding.targets, examples)

    def compute_loss(self, forward: Forward, batch: Batch) -> StepResult:
        outputs = forward.outputs(batch.inputs)
        return StepResult(forward.target_loss(batch, outputs), forward.predictions(outputs))

    @property
    def sums_over_rows(self) -> bool:
        kind = type(self)
        return kind.compute_loss is Supervised.compute_loss and kind.train_step is Supervised.train_step

    def answer(self, query: Query) -> Answer:
        dataset = query.dataset
        encoding = dataset.encoding
        (cells,) = dataset.table.chunks
        row_name = encoding.free_name("row")
        id_column = encoding.id_column(cells)
        ids = {id_column: cells.columns[id_column]} if id_column else {row_name: np.asarray(cells.rows)}
        ids |= place_columns(cells, query.places, row_name, [id_column or ""])
        outputs = query.forward(dataset.arrays)
        if query.wants_layer:
            return Answer(Predictions(ids | outputs, rows=cells.rows), cells)
        predictions = Predictions(ids, rows=cells.rows)
        for target in encoding.targets:
            truth = dataset.truth(target, query.examples) if target.source else None
            predictions = predictions.joined(target_columns(target, outputs, truth, query.threshold))
        return Answer(predictions, cells)

    def answer_size(self, encoding: Encoding, request: Chunk) -> AnswerSize:
        return AnswerSize(len(request), "rows", 1 + sum(target.answer_size for target in encoding.targets))  # and an id


def targets_recipe(encoding: Encoding, examples: int) -> Recipe | None:
    """That of the first target which needs one of its own."""
    recipes = (target.recipe(encoding.inputs, encoding.targets, examples) for target in encoding.targets)
    return next(filter(None, recipes), None)


def target_columns(
    target: Target, outputs: Mapping[str, Array], truth: Array | None = None, threshold: float | None = None
) -> Predictions:
    predicted = outputs[target.key]
    if not np.isfinite(predicted).all():
        raise JobError(
            f"The model's prediction of '{target.name}' is not a number. Look for inputs far outside the training"
            " data's range."
        )
    return target.predictions(predicted, truth, threshold)
