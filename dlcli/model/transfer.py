"""Sets a model's weights from outside training: from the data, or from an earlier run."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from dlcli.config.schema import Training
from dlcli.data.moments import Moments
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.errors import listing
from dlcli.events import log
from dlcli.model.cost import cost
from dlcli.model.graph import ModelGraph
from dlcli.model.node import Node, walk

MAX_LISTED_LAYERS = 30


def adapt(training: Training, graph: ModelGraph, dataset: Dataset) -> None:
    """A Normalization layer that states no mean learns it from the training rows."""
    for node in walk(graph.nodes):
        if not isinstance(node.layer, keras.layers.Normalization) or not node.has_weights or node.is_shared:
            continue
        if node not in graph.nodes:
            raise training.error(
                node.key, "inside a block, Normalization needs its mean and variance. Or move it out of the block."
            )
        _adapt_normalization(node, graph, dataset, training.batch_size)


def _adapt_normalization(node: Node, graph: ModelGraph, dataset: Dataset, batch_size: int) -> None:
    layer = node.layer
    model_before = graph.intermediate_model(node.sources[0])
    kept_axes = sorted(axis % node.tensor.ndim for axis in layer.axis)  # those that have statistics of their own
    last_axes = range(-len(kept_axes), 0)
    train_rows = dataset.splits["train"]
    if cost(graph.nodes).largest_inner:  # a whole piece could pass the memory
        pieces = np.array_split(train_rows, math.ceil(len(train_rows) / batch_size))
    else:
        pieces = dataset.pieces(train_rows)
    moments = Moments()
    for rows in pieces:
        values = np.asarray(model_before(dataset.inputs(rows)), float)
        values = np.moveaxis(values, kept_axes, last_axes)
        moments.add(values.reshape(-1, *layer.adapt_mean.shape))
    mean, spread = moments.scaling("standard")
    layer.adapt_mean.assign(mean)
    layer.adapt_variance.assign(spread**2)
    layer.finalize_state()


def carry_over(graph: ModelGraph, weights: Mapping[str, Array], earlier: Encoding, label: str) -> None:
    """Take each layer whose name and shapes match, unless it predicts other classes than it did."""
    stale_layers = _layers_with_other_classes(graph, earlier)
    names_by_layer: dict[str, list[str]] = {}
    for name in graph.variables:
        path, _, _ = name.rpartition("/")
        names_by_layer.setdefault(path, []).append(name)
    skipped = []
    for path, names in names_by_layer.items():
        if any(name not in weights for name in names):
            skipped.append(f"{path} (new)")
        elif any(weights[name].shape != tuple(graph.variables[name].shape) for name in names):
            skipped.append(f"{path} (another shape)")
        elif any(graph.layers.get(path) is layer for layer in stale_layers):
            skipped.append(f"{path} (other classes)")
        else:
            graph.assign({name: weights[name] for name in names})
    total = len(names_by_layer)
    log.info(f"Took the weights of {total - len(skipped)} of {total} layers from {label}")
    if skipped:
        log.warning(f"Not carried over, so trained afresh: {listing(skipped, MAX_LISTED_LAYERS)}")


def _layers_with_other_classes(graph: ModelGraph, earlier: Encoding) -> list[Any]:
    """The last layer with weights before each target that is new, or that has another problem or other classes."""
    assert graph.encoding
    targets = graph.encoding.targets
    earlier_targets = {target.name: target for target in earlier.targets}
    if len(targets) == 1 and len(earlier_targets) == 1:  # a lone target may have been renamed
        earlier_targets = {targets[0].name: earlier.targets[0]}
    layers = []
    for target in targets:
        before = earlier_targets.get(target.name)
        if before is None or before.problem != target.problem or before.class_names != target.class_names:
            layers.append(_last_layer_with_weights(graph.output_of(target)))
    return layers


def _last_layer_with_weights(node: Node) -> Any:
    """Going back from this node, and into blocks. None if there is none."""
    while node.sources:
        if node.block_nodes:
            node = node.block_nodes[-1]
        elif node.has_weights:
            return node.layer
        else:
            node = node.sources[0]
    return None
