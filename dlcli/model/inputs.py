"""The model's inputs: the nodes that the config's layers read, and the encoding from packed arrays to those."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dlcli.columns.inputs import EMBEDDING_WIDTH, Input, Tensors
from dlcli.config.schema import Config, Model
from dlcli.encoding.encoding import UniqueNames
from dlcli.model.node import INPUT_TYPE, Node
from dlcli.model.pixels import to_byte_scale


def declared_input_nodes(config: Config) -> list[Node]:
    """For a config with no data."""
    if not config.model or not config.model.inputs:
        raise config.error(("model",), "with no 'data', give the shapes in model.inputs, such as {x: [64]}.")
    keras_name = UniqueNames()
    return [
        Node(name, INPUT_TYPE, [keras.Input(tuple(shape), name=keras_name(name))])
        for name, shape in config.model.inputs.items()
    ]


def data_input_nodes(model: Model | None, inputs: list[Input]) -> list[Node]:
    if model:
        _require_declared_shapes(model, inputs)
    nodes = []
    for item in inputs:
        dtype = "int32" if item.id_count else "float32"
        tensor = keras.Input(item.shape, dtype=dtype, name=item.key)
        nodes.append(Node(item.name, INPUT_TYPE, [tensor], raw_input=item))
    return nodes


def _require_declared_shapes(model: Model, inputs: list[Input]) -> None:
    shapes = {item.name: item.shape for item in inputs}
    for name, declared in (model.inputs or {}).items():
        if name not in shapes or not _shape_matches(declared, shapes[name]):
            raise model.error(
                ("model", "inputs", name),
                f"declared as {tuple(declared)}, but the data gives {shapes}. With data, model.inputs can be left out.",
            )


def _shape_matches(declared: Sequence[int | None], actual: Sequence[int]) -> bool:
    if len(declared) != len(actual):
        return False
    return all(stated in (None, size) for stated, size in zip(declared, actual, strict=True))


def make_category_tables(inputs: list[Input]) -> dict[str, keras.Layer]:
    """One Embedding for all the embedded categories of each input, by its path among the model's layers."""
    tables = {}
    for item in inputs:
        if id_counts := item.embedded():
            rows = sum(id_counts.values())
            table = keras.layers.Embedding(rows, EMBEDDING_WIDTH, dtype="float32", name=f"{item.key}_categories")
            table.build()
            tables[_table_path(item)] = table
    return tables


def _table_path(item: Input) -> str:
    return f"{item.name}:categories"


def packed_inputs(item: Input, float_pixels: bool) -> tuple[Tensors, Tensors]:
    """Keras inputs for the item's packed arrays, and those arrays as the item's arithmetic expects them."""
    keras_inputs = {}
    packed = {}
    for key, (shape, dtype) in item.specs().items():
        if float_pixels and dtype == "uint8":
            keras_inputs[key] = keras.Input(shape, dtype="float32", name=key)
            packed[key] = to_byte_scale(keras_inputs[key])
        else:
            keras_inputs[key] = keras.Input(shape, dtype=dtype, name=key)
            packed[key] = keras_inputs[key]
    return keras_inputs, packed


def encode_input(item: Input, packed: Tensors, layers: Mapping[str, keras.Layer]) -> Any:
    """The tensor that the network sees."""
    features = item.preprocess(ops, packed)
    if not item.embedded():
        return features
    vectors = _category_vectors(item, packed[item.ids_key], layers[_table_path(item)])
    if features is None:
        return vectors
    return ops.concatenate([features, vectors], axis=-1)


def _category_vectors(item: Input, ids: Any, table: Any) -> Any:
    """The vectors of the embedded categories, side by side. Each category has its own range of the table's rows."""
    id_counts = item.embedded()
    first_rows = np.cumsum([0, *id_counts.values()], dtype=np.int32)[:-1]
    rows = ops.take(ids, np.array(list(id_counts), np.int32), axis=-1) + first_rows
    return ops.reshape(table(rows), (-1, *item.shape[:-1], len(id_counts) * EMBEDDING_WIDTH))
