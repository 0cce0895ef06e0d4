"""What every format shares: the model as one numeric function of separate columns, and its description."""

import keyword
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from dlcli.cells.categories import UNSEEN, CategoryReader
from dlcli.cells.words import MISSING
from dlcli.columns import AnyEncoder
from dlcli.columns.category import Category
from dlcli.columns.inputs import Input
from dlcli.columns.mask import Mask
from dlcli.columns.number import Number
from dlcli.encoding.encoding import UniqueNames
from dlcli.inference.conversion import make_portable
from dlcli.inference.predictor import Predictor
from dlcli.inference.traced import TracedModel
from dlcli.targets.base import Target

UNSEEN_WORD = "<a value that training never saw>"


@dataclass(frozen=True)
class ExportInput:
    """One input of the exported model."""

    name: str
    column: AnyEncoder
    item: Input

    @property
    def spec(self) -> Any:
        shape, dtype = self.column.shape, "float32"
        if isinstance(self.column, Number):
            shape, dtype = (), "float64" if self.column.origin else "float32"
        elif isinstance(self.column, Category):
            dtype = "int32"
        elif not self.item.is_packed:
            dtype = self.item.row_specs()[self.item.key][1]
        return tf.TensorSpec((None, *filter(None, [self.item.steps]), *shape), dtype)


class ExportModel:
    """Categories go in as ids, and classes come out as their numbers: formats that have strings wrap it in lookups."""

    def __init__(self, predictor: Predictor, unroll: bool) -> None:
        self.predictor, self.encoding = predictor, predictor.encoding
        graph = predictor.rebuild()
        make_portable(graph, unroll)
        self.traced = TracedModel(graph.model, [target.key for target in self.encoding.targets], predictor.config)
        self.origin = self.encoding.reading().spelling(label="sample")  # of rows that come from no file
        self.ports: dict[str, ExportInput] = {}
        for item in self.encoding.inputs:
            for column in item.columns:
                self.ports.setdefault(name := _port_name(item, column), ExportInput(name, column, item))
        names = UniqueNames()
        self.safe_names = {
            name: names(
                f"x_{name}"
                if keyword.iskeyword(name.strip(" _").lower()) or re.match(r"[^A-Za-z0-9]*\d", name)
                else name
            )
            for name in self.ports
        }  # for the formats that take only identifiers
        self.signature = [
            tf.TensorSpec(port.spec.shape, port.spec.dtype, self.safe_names[name]) for name, port in self.ports.items()
        ]
        self.function = tf.function(self._predict, self.signature, autograph=False)

    def output_name(self, target: Target) -> str:
        return target.name + "_predicted" * (target.name in self.ports)

    def _predict(self, *tensors: Any) -> dict[str, Any]:
        given, arrays = dict(zip(self.ports, tensors, strict=True)), dict[str, Any]()
        for item in self.encoding.inputs:
            own = {column.name: given[_port_name(item, column)] for column in item.columns}
            floats = []
            for is_number, run in groupby(item.floats, lambda column: isinstance(column, Number)):
                values = [
                    tf.cast(own[c.name] - c.origin, tf.float32) if isinstance(c, Number) and c.origin else own[c.name]
                    for c in run
                ]
                floats += [tf.stack(values, -1)] if is_number else values
            if floats or not item.is_packed:
                arrays[item.key] = tf.concat(floats, -1) if floats else own[item.columns[0].name]
            arrays |= {item.ids_key: tf.stack([own[c.name] for c in item.categories], -1)} if item.categories else {}
        outputs: dict[str, Any] = {}
        for target, predicted in zip(
            self.encoding.targets, self.traced.function(*(arrays[name] for name in self.traced.names)), strict=True
        ):
            outputs |= {
                self.output_name(target) + suffix: value
                for suffix, value in self._outputs(target, predicted, arrays).items()
            }
        return outputs

    def _outputs(self, target: Target, predicted: Any, arrays: dict[str, Any]) -> dict[str, Any]:
        if target.source:
            source = self.encoding.input(target.source)
            truth = arrays[source.key] if source.columns[0].type == "array" else source.view(ops, arrays)
            return {
                "": predicted,
                "_error": tf.reduce_mean(tf.square(predicted - truth), list(range(1, predicted.shape.rank))),
            }
        if not target.has_classes:
            return {"": predicted[:, 0] if target.is_number and not self.encoding.window else predicted}
        is_scores = target.output == "scores"
        chosen = (
            tf.argmax(predicted, -1, tf.int32)
            if target.kind in ("multiclass", "mask")
            else tf.cast(predicted >= target.cutoff, tf.int32)
        )
        if target.kind == "binary":
            chosen, predicted = chosen[:, 0], tf.concat([-predicted if is_scores else 1 - predicted, predicted], 1)
        if isinstance(target.encoder, Mask):
            chosen = tf.gather(np.array(target.encoder.codes, np.int32), chosen)
        return {"": chosen, "_score" if is_scores else "_prob": predicted}

    @cached_property
    def lookups(self) -> dict[str, dict[str, int]]:
        """For each category, its values and their usual other spellings. Anything else is unseen: id 0."""
        found = {}
        for name, port in self.ports.items():
            if isinstance(column := port.column, Category):
                spellings = [
                    form
                    for word in column.values
                    for form in (word, word.lower(), word.upper(), word.title(), f"{word}.0")
                ]
                truths = [
                    form
                    for word in ("true", "false", "yes", "no", "1", "0")
                    for form in (word, word.upper(), word.title())
                ]
                words = (*spellings, *column.rename, *truths, *MISSING, *self.origin.missing)
                ids = {word: _id_or_unseen(column.reader(self.origin), word) for word in words}
                found[name] = {word: number for word, number in ids.items() if number}
        return found

    @property
    def labels(self) -> dict[str, list[str]]:
        return {
            self.output_name(target): target.classes
            for target in self.encoding.targets
            if target.kind in ("binary", "multiclass")
        }

    def description(self) -> dict[str, Any]:
        """`model.json`: what a caller needs that the model file does not say."""
        files, inputs = {text.name: path.name for text, path in self.encoding.tokenizers(Path())}, {}
        for name, port in self.ports.items():
            column = port.column
            about: dict[str, Any] = {
                "type": column.type,
                "identifier": self.safe_names[name],
                "dtype": port.spec.dtype.name,
                "shape": port.spec.shape[1:].as_list(),
            }
            about |= {"steps": port.item.steps} if port.item.steps else {}
            about |= asdict(column.reader(self.origin))
            about |= {"ids": self.lookups[name], "unseen": UNSEEN_WORD} if name in self.lookups else {}
            about |= {"tokenizer": files[column.name]} if column.name in files else {}
            inputs[name] = about
        targets = {
            self.output_name(target): {"kind": target.kind, "classes": target.classes}
            for target in self.encoding.targets
        }
        return {"inputs": inputs, "outputs": targets}


def _id_or_unseen(reader: CategoryReader, word: str) -> int:
    try:
        return reader(word)
    except ValueError:
        return UNSEEN


def _port_name(item: Input, column: AnyEncoder) -> str:
    return "future_" * item.ahead + column.name
