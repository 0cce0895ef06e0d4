"""What targets choose on the validation rows, once training has ended."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.inference.batching import in_batches
from dlcli.inference.traced import TracedModel
from dlcli.model.graph import ModelGraph
from dlcli.model.objective import is_ensemble
from dlcli.pipeline.setup import Job

MOST_VALUES = 5_000_000  # of predictions, from which outputs are corrected
Predict = Callable[[Array], dict[str, Array]]  # from examples


def with_corrected_outputs(job: Job, graph: ModelGraph, batch_rows: int) -> ModelGraph:
    """The graph, with the constants that its targets' `decode` needs."""
    dataset = job.dataset
    encoding = dataset.encoding
    if "validation" not in dataset.splits or not any(target.corrects_outputs for target in encoding.targets):
        return graph
    examples = dataset.splits["validation"]
    values = len(examples) * sum(math.prod(target.shape) for target in encoding.targets)
    examples = examples[:: values // MOST_VALUES + 1]
    raw = in_batches(TracedModel(graph.training_model([]), encoding.target_keys, job.config), batch_rows)
    pieces = [raw(dataset.inputs(piece)) for piece in dataset.pieces(examples)]
    targets = []
    for target in encoding.targets:
        outputs = np.concatenate([piece[target.key] for piece in pieces])
        targets.append(target.corrected(dataset.truth(target, examples), outputs, is_ensemble(graph.output_of(target))))
    return replace(graph, encoding=encoding.with_targets(targets))


def with_calibrated_options(job: Job, dataset: Dataset, predict: Predict) -> Dataset:
    """The dataset, whose targets have what the config asks to be chosen on the validation rows."""
    targets = []
    for target in dataset.encoding.targets:
        if target.calibrated_option(job.config.require_data().column(target.name)):
            examples = dataset.splits["validation"]
            predicted = np.concatenate([predict(piece)[target.key] for piece in dataset.pieces(examples)])
            target = target.calibrated(dataset.truth(target, examples), predicted)
        targets.append(target)
    return dataset.with_targets(targets)
