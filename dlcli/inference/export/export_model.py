"""What every format shares: the model as one numeric function of separate columns, and its description."""

import keyword
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import keras
import tensorflow as tf

from dlcli.columns.base import Encoder
from dlcli.columns.inputs import Input, Tensors
from dlcli.encoding.encoding import UniqueNames
from dlcli.inference.export import readers
from dlcli.inference.predictor import Predictor
from dlcli.inference.traced import TracedModel
from dlcli.patches.keras_layers import make_portable
from dlcli.targets.base import Target

UNSEEN_WORD = "<a value that training never saw>"


class _PortableOps:
    """`keras.ops`, less the handling of edge cases that would bring in operations which some formats lack."""

    def argmax(self, x: Any, axis: int) -> Any:
        return tf.argmax(x, axis, tf.int32)

    def take(self, x: Any, indices: Any, axis: int = 0) -> Any:
        return tf.gather(x, indices, axis=axis % len(x.shape))

    def __getattr__(self, name: str) -> Any:
        return getattr(keras.ops, name)


OPS = _PortableOps()


@dataclass(frozen=True)
class ExportInput:
    """One input of the exported model: a column, as one of the network's inputs reads it."""

    column: Encoder
    item: Input

    @property
    def name(self) -> str:
        return f"future_{self.column.name}" if self.item.ahead else self.column.name

    @property
    def spec(self) -> Any:
        shape, dtype = self.column.export_spec
        steps = (self.item.steps,) if self.item.steps else ()
        return tf.TensorSpec((None, *steps, *shape), dtype)


class ExportModel:
    """Categories go in as ids, and classes come out as their numbers: formats that have strings wrap it in lookups."""

    def __init__(self, predictor: Predictor, unroll: bool) -> None:
        self.predictor = predictor
        self.encoding = predictor.encoding
        graph = predictor.rebuild(device="cpu")  # so that an export is the same from any machine
        make_portable(graph.layers.values(), unroll)
        self.traced = TracedModel(graph.model, self.encoding.target_keys, predictor.config)
        self.origin = self.encoding.reading().spelling(label="sample")  # of rows that come from no file
        self.ports: dict[str, ExportInput] = {}
        for port in (ExportInput(column, item) for item in self.encoding.inputs for column in item.columns):
            self.ports.setdefault(port.name, port)
        unique = UniqueNames()
        self.safe_names = {name: unique(_as_identifier(name)) for name in self.ports}  # for formats that need them
        self.signature = [
            tf.TensorSpec(port.spec.shape, port.spec.dtype, self.safe_names[name]) for name, port in self.ports.items()
        ]
        self.function = tf.function(self._predict, self.signature, autograph=False)

    def output_name(self, target: Target) -> str:
        return f"{target.name}_predicted" if target.name in self.ports else target.name

    def _predict(self, *tensors: Any) -> Tensors:
        given = dict(zip(self.ports, tensors, strict=True))
        arrays: Tensors = {}
        for item in self.encoding.inputs:
            encoded = {
                column.name: column.from_export(OPS, given[ExportInput(column, item).name]) for column in item.columns
            }
            arrays |= _packed(item, encoded)
        predictions = self.traced.function(*(arrays[name] for name in self.traced.names))
        outputs = {}
        for target, predicted in zip(self.encoding.targets, predictions, strict=True):
            truth = target.truth_from_input(OPS, self.encoding.input(target.source), arrays) if target.source else None
            for suffix, tensor in target.export_outputs(OPS, predicted, truth).items():
                outputs[self.output_name(target) + suffix] = tensor
        return outputs

    @cached_property
    def lookups(self) -> dict[str, dict[str, int]]:
        """For each input that takes words, the id of each. Anything else is unseen: id 0."""
        lookups = {name: port.column.lookup(self.origin) for name, port in self.ports.items()}
        return {name: ids for name, ids in lookups.items() if ids is not None}

    @property
    def labels(self) -> dict[str, list[str]]:
        """For each output that gives words, the word of each number."""
        return {
            self.output_name(target): words for target in self.encoding.targets if (words := target.export_labels())
        }

    def description(self) -> dict[str, object]:
        """`model.json`: what a caller needs that the model file does not say."""
        outputs = {
            self.output_name(target): {
                "kind": target.problem,
                "classes": target.class_names,
                "gives_a_class": bool(target.export_labels()),
            }
            for target in self.encoding.targets
        }
        return {"inputs": {name: self._describe(port) for name, port in self.ports.items()}, "outputs": outputs}

    def _describe(self, port: ExportInput) -> dict[str, object]:
        column = port.column
        reader = column.reader(self.origin)
        about = {
            "type": column.type,
            "identifier": self.safe_names[port.name],
            "dtype": port.spec.dtype.name,
            "shape": port.spec.shape[1:].as_list(),
            "reader": readers.location(type(reader)),
        }
        if port.item.steps:
            about["steps"] = port.item.steps
            about["is_past"] = not port.item.ahead
        about |= asdict(reader)
        if port.name in self.lookups:
            about |= {"ids": self.lookups[port.name], "unseen": UNSEEN_WORD}
        if column.asset_name:
            about[column.asset_name] = self.encoding.asset_files()[column.name]
        if column.opens_files:
            about["opens_files"] = True
        return about


def _as_identifier(name: str) -> str:
    needs_prefix = keyword.iskeyword(name.strip(" _").lower()) or re.match(r"[^A-Za-z0-9]*\d", name)
    return f"x_{name}" if needs_prefix else name


def _packed(item: Input, encoded: Tensors) -> Tensors:
    """An input's arrays, from each of its columns."""
    if not item.is_packed:
        return {item.key: encoded[item.columns[0].name]}
    floats = []
    for are_scalars, columns in groupby(item.floats, lambda column: not column.export_spec[0]):
        tensors = [encoded[column.name] for column in columns]
        floats += [tf.stack(tensors, -1)] if are_scalars else tensors  # one operation, for thousands of numbers
    arrays = {item.key: tf.concat(floats, -1)} if floats else {}
    if item.categories:
        arrays[item.ids_key] = tf.stack([encoded[column.name] for column in item.categories], -1)
    return arrays
