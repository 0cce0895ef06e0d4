"""Whether a job's batches may be split into shards, and which of its texts may lose their padding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np

from dlcli.config.code import outside_references
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.padding import token_counts, token_sequences
from dlcli.events import silenced
from dlcli.model.build import build_model
from dlcli.model.cost import cost
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import ModelGraph
from dlcli.model.guards import is_from_keras
from dlcli.model.nested import every_layer
from dlcli.model.node import Node, walk
from dlcli.patches.fast.batch_norm import is_plain_batch_norm, uses_batch_statistics
from dlcli.patches.keras_layers import mask_of
from dlcli.training import probes
from dlcli.training.plan import TYPICAL_EPOCHS, CutText
from dlcli.training.shard_rule import step_seconds

SAMPLED_ROWS = 5000  # for the lengths of the texts
PROBED_ROWS = 4
MOST_FILLED = 0.85  # of its length: texts that fill more on average have too little padding to cut
LEAST_SECONDS = 0.5  # that the model spends on the job's texts, or trying it would cost more than cutting saves
LEAST_ROW_SECONDS = 1e-3  # but so slow a model is always tried, for its predictions


@dataclass(frozen=True)
class Shortcuts:
    """Keras's own layers are judged by what is known of them. For the rest, the model is tried on a few rows."""

    factory: KerasFactory
    dataset: Dataset
    graph: ModelGraph
    frozen_backbones: list[Node]
    trained_keys: list[str]  # of the arrays that training reads
    is_float32_on_one_device: bool

    def can_split(self) -> bool:
        nodes = self.graph.without(self.frozen_backbones)
        layers = list(every_layer(nodes))
        if not self.dataset.encoding.task.sums_over_rows:
            return False
        if any(uses_batch_statistics(layer) and not is_plain_batch_norm(layer) for layer in layers):
            return False
        if _may_mask_the_loss(self.graph):
            return False  # it is then a mean over what is present, not over rows
        has_patch_positions = any(_is_image_backbone_with_lookups(node) for node in walk(nodes))
        has_operations = any(node.layer is None for node in walk(nodes))
        if not has_patch_positions and not has_operations and all(map(_is_known_to_keep_rows_apart, layers)):
            return True
        return probes.rows_are_independent(self._model, self._rows(PROBED_ROWS))

    def cut_texts(self) -> dict[str, CutText]:
        sequences = token_sequences(self.dataset.encoding)
        if not sequences or not self.dataset.encoding.task.sums_over_rows or not self._is_worth_cutting():
            return {}
        if any(map(_drops_mask, walk(self.graph.nodes))) or any(map(_has_noise_shape, every_layer(self.graph.nodes))):
            return {}
        texts = {}
        for key, sequence in sequences.items():
            counts = token_counts(self._rows(SAMPLED_ROWS, [key])[key], sequence.pad_id)
            has_padding = counts.mean() <= MOST_FILLED * sequence.length
            if has_padding and probes.ignores_padding(self._model, self._rows(PROBED_ROWS), key, sequence):
                texts[key] = CutText(sequence.length, counts, key in self.trained_keys)
        return texts

    def _is_worth_cutting(self) -> bool:
        config = self.factory.config
        row_seconds = step_seconds(cost(self.graph.nodes), config.training.batch_size) / config.training.batch_size
        job_seconds = row_seconds * self.dataset.epoch_size * TYPICAL_EPOCHS
        return config.runtime.compile != "eager" and (job_seconds > LEAST_SECONDS or row_seconds > LEAST_ROW_SECONDS)

    def _rows(self, count: int, keys: list[str] | None = None) -> dict[str, Array]:
        examples = self.dataset.splits["train"]
        spaced = np.linspace(0, len(examples) - 1, min(count, len(examples))).astype(int)
        return self.dataset.inputs(examples[spaced], keys)

    @cached_property
    def _model(self) -> Any:
        """In float32, where a small difference shows, and on one device. The user's layers may remember a trial."""
        if self.is_float32_on_one_device and not outside_references(self.factory.config):
            return self.graph.training_model([])
        with silenced():
            return build_model(self.factory, self.dataset.encoding, self.graph.presets).training_model([])


def _is_known_to_keep_rows_apart(layer: Any) -> bool:
    """Keras's layers do, unless they are given the batch's axis, run the user's code, or keep state as they go."""
    kind = type(layer)
    is_from_a_library = is_from_keras(kind) or kind.__module__.startswith("keras_hub.")
    if not is_from_a_library or kind.__name__ in ("Lambda", "SpectralNormalization", "RNN"):
        return False
    axes = np.ravel([getattr(layer, "axis", -1)]).tolist()
    functions = [value for value in vars(layer).values() if callable(value) and hasattr(value, "__module__")]
    has_own_function = any(not str(function.__module__).startswith(("keras", "functools")) for function in functions)
    return 0 not in axes and None not in axes and not has_own_function and not layer.activity_regularizer


def _may_mask_the_loss(graph: ModelGraph) -> bool:
    """By shape, since a mask can reach an output through layers that do not declare it."""
    masks = (mask_of(node.tensor) for node in walk(graph.nodes))
    mask_shapes = {tuple(mask.shape) for mask in masks if mask is not None}
    outputs = [tuple(node.tensor.shape) for node in graph.outputs.values()]
    return any(shape in mask_shapes or shape[:-1] in mask_shapes for shape in outputs)


def _is_image_backbone_with_lookups(node: Node) -> bool:
    """A vision transformer looks up its positions once for the whole batch."""
    reads_images = node.layer_type == "Pretrained" and node.sources[0].tensor.ndim > 2
    return reads_images and any(isinstance(layer, keras.layers.Embedding) for layer in every_layer([node]))


def _has_noise_shape(layer: Any) -> bool:
    """It may name the full length, and the probe would not notice."""
    return type(layer) is keras.layers.Dropout and layer.noise_shape is not None


def _drops_mask(node: Node) -> bool:
    """Such a layer of Keras's, as Conv1D or GlobalMaxPooling1D, reads the padding."""
    layer = node.layer
    if not layer or not is_from_keras(type(layer)) or layer.supports_masking or hasattr(layer, "layers"):
        return False
    return any(mask_of(source.tensor) is not None for source in node.sources)
