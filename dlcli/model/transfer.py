"""Sets a model's weights from outside training: from the data, or from an earlier run."""

from collections.abc import Mapping

import keras
import numpy as np

from dlcli.data.moments import Moments
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.errors import listing
from dlcli.events import log
from dlcli.model.build import ModelGraph
from dlcli.model.cost import cost
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import walk


def adapt(factory: KerasFactory, graph: ModelGraph, dataset: Dataset) -> None:
    """A Normalization layer that states no mean learns it from the training rows."""
    for node in walk(graph.nodes):
        layer = node.layer
        if not isinstance(layer, keras.layers.Normalization) or not layer.weights or node.shared:
            continue
        if not any(node is top for top in graph.nodes):
            raise factory.config.error(
                node.key, "inside a block, Normalization needs its mean and variance. Or move it out of the block."
            )
        before, moments = graph.up_to(node.sources[0]), Moments()
        kept = sorted(axis % node.tensor.ndim for axis in layer.axis)
        pieces = dataset.pieces(train := dataset.splits["train"])
        if cost(graph.nodes).largest_inner:  # a whole piece could pass the memory
            pieces = np.array_split(train, -(-len(train) // factory.config.training.batch_size))
        for rows in pieces:
            values = np.moveaxis(np.asarray(before(dataset.inputs(rows)), float), kept, range(-len(kept), 0))
            moments.add(values.reshape(-1, *layer.adapt_mean.shape))
        mean, spread = moments.scaling("standard")
        layer.adapt_mean.assign(mean)
        layer.adapt_variance.assign(spread**2)
        layer.finalize_state()


def carry_over(graph: ModelGraph, weights: Mapping[str, Array], earlier: Encoding, label: str) -> None:
    """Take each layer whose name and shapes match, unless it predicts other classes than it did."""
    assert graph.encoding
    before = {target.name: target for target in earlier.targets}
    stale: set[int] = set()
    for target in graph.encoding.targets:
        other = before.get(target.name) or (
            earlier.targets[0] if len(before) == len(graph.encoding.targets) == 1 else None
        )
        if other is None or (other.problem, other.class_names) != (target.problem, target.class_names):
            node = graph.outputs[target.key]
            while node.sources and (node.inner or not (node.layer and node.layer.weights)):
                node = node.inner[-1] if node.inner else node.sources[0]
            stale.add(id(node.layer))
    by_layer: dict[str, list[str]] = {}
    for name in graph.variables:
        by_layer.setdefault(name.rpartition("/")[0], []).append(name)
    left = {}
    for path, names in by_layer.items():
        if any(name not in weights for name in names):
            left[path] = "new"
        elif any(weights[name].shape != tuple(graph.variables[name].shape) for name in names):
            left[path] = "another shape"
        elif id(graph.layers.get(path)) in stale:
            left[path] = "other classes"
        else:
            graph.assign({name: weights[name] for name in names})
    log.info(f"Took the weights of {len(by_layer) - len(left)} of {len(by_layer)} layers from {label}")
    if left:
        log.warning(
            f"Not carried over, so trained afresh: {listing((f'{path} ({why})' for path, why in left.items()), 30)}"
        )
