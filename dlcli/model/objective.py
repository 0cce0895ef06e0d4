"""Ties an output to its target and loss. Each mismatch is resolved rightly, or refused with the fix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from dlcli.config.merge import fold
from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.errors import suggest
from dlcli.events import log
from dlcli.model import ranges
from dlcli.model.factory import KerasFactory
from dlcli.model.graph import Node
from dlcli.model.losses import ENTROPIES, LossChoice, ideal_output, loss_of, make_loss
from dlcli.targets.base import Target


def is_ensemble(node: Node) -> bool:
    return bool(node.kind == "Head" and node.spec and node.spec.arguments.get("ensemble"))


def decode(target: Target, raw: Any, ensemble: bool) -> Any:
    """The network's output as probabilities, scores, or values in the target's own units."""
    x = ops.cast(raw, "float32")
    if x.ndim == 1:
        x = ops.expand_dims(x, -1)
    if target.output == "logits":
        x = (
            ops.sigmoid(x)
            if x.shape[-1] == 1 or target.kind == "multilabel" or not target.has_classes
            else ops.softmax(x)
        )
    if ensemble:
        x = ops.mean(x, axis=1)
    if target.kind == "binary" and x.shape[-1] == 2:
        x = x[:, 1:] - x[:, :1] if target.output == "scores" else x[:, 1:]
    if target.kind == "mask" and x.shape[-1] == 1 and len(target.classes) == 2:
        x = ops.concatenate([-x if target.output == "scores" else 1.0 - x, x], axis=-1)
    if not target.has_classes and (target.shift, target.spread) != ([0], [1]):
        x = ops.cast(x, target.dtype) * np.array(target.spread, target.dtype) + np.array(target.shift, target.dtype)
    return x


@dataclass
class Objective:
    target: Target
    choice: LossChoice
    ensemble: bool
    weight: float
    class_weights: Array | None = None
    validates_by_class: bool = True  # whether class weights count in the validation loss too
    is_averaged: bool = True  # whether Keras takes a mean over rows, or the loss gives one figure itself

    def loss(self, truth: Any, raw: Any, weights: Any, training: bool) -> Any:
        target, family, truth = self.target, self.choice.family, ops.convert_to_tensor(truth)
        if raw.ndim == 1:
            raw = ops.expand_dims(raw, -1)
        if not target.has_classes:
            labels = ops.cast(
                (truth - np.array(target.shift, truth.dtype.name)) / np.array(target.spread, truth.dtype.name),
                "float32",
            )
        elif target.kind == "multilabel":
            labels = truth
        else:
            known = ops.cast(truth >= 0, "float32")
            labels = ops.cast(ops.maximum(truth, 0), "int32")
            if target.kind == "mask":
                weights = known if weights is None else known * _widen(weights, known.ndim)
            if (training or self.validates_by_class) and self.class_weights is not None:
                by_class = ops.take(self.class_weights.astype(np.float32), labels)
                weights = by_class if weights is None else weights * by_class
            if family != "sparse":
                labels = (
                    ops.one_hot(labels, raw.shape[-1]) if raw.shape[-1] > 1 else ops.cast(labels, "float32")[..., None]
                )
            if family == "overlap":  # one figure for the whole batch, which weights cannot reach into
                labels, raw, weights = labels * known[..., None], raw * known[..., None], None
        if family == "hinge":
            labels = 2 * labels - 1
        if self.ensemble:
            labels = ops.repeat(ops.expand_dims(labels, 1), raw.shape[1], axis=1)
        if family in ("overlap", "custom"):
            self.is_averaged = weights is not None or self.choice.loss.call(labels, raw).ndim > 0
        return self.choice.loss(labels, raw, None if weights is None else _widen(weights, raw.ndim - 1))


def _widen(weights: Any, rank: int) -> Any:
    return weights[(..., *[None] * (rank - weights.ndim))]


def make_objective(factory: KerasFactory, target: Target, node: Node) -> Objective:
    """Also records in `target` what the output means."""
    config, ensemble = factory.config, is_ensemble(node)
    shape = tuple(node.tensor.shape[1 + ensemble :]) or (1,)
    choice = loss_of(factory, target, shape[-1])
    units, ideal = ideal_output(target, choice)
    fix = f"End with Head, or with {units} unit{'s' * (units != 1)} and activation: {ideal}."
    two_ways = len(target.classes) == 2 and target.kind != "multilabel"
    if shape[:-1] != tuple(target.shape[:-1]) or shape[-1] not in ((1, 2) if two_ways else (target.shape[-1],)):
        needed = (*target.shape[:-1], units)
        pooling = "Flatten or pool before it. " if len(shape) > len(needed) else ""
        raise config.error(
            node.key,
            f"the output '{node.name}' has the shape {shape}, but '{target.name}' ({target.describe()}) needs {needed}."
            f" {pooling}{fix}",
        )
    activation = _activation(factory, node)
    if activation == "softmax" and shape[-1] == 1:
        raise config.error(node.key, f"softmax over one unit is always 1, so the model could learn nothing. {fix}")
    if problem := _loss_mismatch(target, choice, shape[-1]):
        raise config.error(choice.key, f"{choice.spec.type} {problem}")
    if choice.family in (*ENTROPIES, "overlap"):
        wanted = (
            "sigmoid"
            if shape[-1] == 1 or target.kind == "multilabel" or (choice.family == "binary" and not two_ways)
            else "softmax"
        )
        takes_logits = hasattr(choice.loss, "from_logits") and (target.has_classes or wanted == "sigmoid")
        if activation == "linear" and choice.from_logits is None and takes_logits:
            log.info(f"The output '{node.name}' has no activation, so the loss takes it as logits")
            choice = make_loss(factory, choice.spec.model_copy(update={"from_logits": True}), choice.key)
        if choice.from_logits and (
            activation in ("sigmoid", "softmax") or (activation == "relu" and shape[-1] == 1) or not takes_logits
        ):
            raise config.error(
                node.key,
                f"the loss has from_logits: true, so '{node.name}' must have no activation, but it has {activation}."
                " Remove one of the two.",
            )
        if not choice.from_logits and activation != wanted:
            what = "no sigmoid or softmax" if activation in ("linear", "other") else f"the activation {activation}"
            raise config.error(
                node.key,
                f"the output '{node.name}' has {what}, but {choice.spec.type} needs probabilities here, from {wanted}."
                f" {fix}",
            )
        target.output = "logits" if choice.from_logits else "probabilities" if target.has_classes else "values"
    elif target.has_classes:
        if choice.family in ("hinge", "margin") and activation in ("sigmoid", "relu") and shape[-1] == 1:
            raise config.error(
                node.key,
                f"a hinge loss needs scores on both sides of 0, but '{node.name}' has the activation {activation}."
                f" {fix}",
            )
        fits = activation == ("sigmoid" if shape[-1] == 1 or target.kind == "multilabel" else "softmax")
        target.output = "probabilities" if fits and choice.family not in ("hinge", "margin") else "scores"
        if (
            target.output == "scores"
            and choice.family in ("distance", "raw")
            and target.threshold is None
            and shape[-1] != 2
        ):
            target.threshold = 0.5
    if not target.has_classes:
        _scale(config, target, choice, activation, node)
    weight = config.training.loss_weights.get(target.name, 1.0)
    return Objective(target, choice, ensemble, weight, _class_weights(config, target), factory.revision > 1)


def _activation(factory: KerasFactory, node: Node) -> str:
    if node.activation != "custom":
        return node.activation
    while not node.inner and node.piece and ranges.activation_after(node.piece, ["passed"]) == "passed":
        node = node.sources[0]
    assert node.piece
    with factory.errors_at(node.key, f"'{node.name}' fails when it is called"):
        return ranges.probed(node.piece, node.fed)


def _loss_mismatch(target: Target, choice: LossChoice, units: int) -> str | None:
    family, is_one_of = choice.family, choice.family in ("sparse", "categorical", "margin")
    about = f"'{target.name}' is {target.describe()}"
    if fold(choice.spec.type) in ("ctc", "circle"):
        return f"needs a kind of target that dlcli does not have; {about}."
    if not target.has_classes:
        if (
            family in ("sparse", "hinge", "margin")
            or (is_one_of and units == 1)
            or (family in ENTROPIES and (target.low < 0 or target.high > 1))
        ):
            return f"is for classes, but {about}. Use mse, or state data.columns.{target.name}: category."
        if family == "raw" and target.low < 0 and "Percentage" not in type(choice.loss).__name__:
            return f"needs values from 0, but {about}. Use mse."
    elif is_one_of and (units == 1 or target.kind == "multilabel"):
        return f"picks one of several outputs, but {about}, with one output each. Use binary_crossentropy."
    elif family == "binary" and units > 2 and target.kind != "multilabel":
        return f"is for two classes or tags, but {about}. Use categorical_crossentropy."
    return None


def _scale(config: Config, target: Target, choice: LossChoice, activation: str, node: Node) -> None:
    """Numbers are standardised for the loss, unless the activation or the loss needs them raw."""
    stated = config.data and config.data.columns.get(target.name)
    needs_raw = choice.family in (*ENTROPIES, "raw") or "Cosine" in type(choice.loss).__name__
    if needs_raw or (activation != "linear" and not (stated and stated.scale)):
        target.shift, target.spread = [0.0], [1.0]
    low, high = ranges.BOUNDS.get(activation, (-np.inf, np.inf))
    least, most = (
        np.max((target.low - np.array(target.shift)) / target.spread),
        np.min((target.high - np.array(target.shift)) / target.spread),
    )
    if least < low - 1e-6 or most > high + 1e-6:
        raise config.error(
            node.key,
            f"{activation} gives values from {low} to {high}, but '{target.name}' runs from {least:.4g} to {most:.4g}. "
            "Remove the activation, or give the column scale: minmax.",
        )


def _class_weights(config: Config, target: Target) -> Array | None:
    stated: Any = config.training.class_weight
    key = ("training", "class_weight")
    names = config.data.target if config.data else []
    if isinstance(stated, dict) and any(not isinstance(weights, float) for weights in stated.values()):
        for name in sorted(stated.keys() - set(names)):
            raise config.error((*key, name), f"'{name}' is no target. {suggest(name, names)}")
        stated = stated.get(target.name)
    elif len(names) > 1 and not target.has_classes:
        return None
    if stated is None:
        return None
    if target.kind in ("regression", "multilabel"):
        raise config.error(
            key, f"class weights need one class a row, but '{target.name}' is {target.describe()}. Use data.weight."
        )
    if stated == "balanced":
        shares = np.array([1 - target.prior[0], target.prior[0]] if target.kind == "binary" else target.prior)
        return np.where(shares > 0, 1 / np.maximum(shares * np.count_nonzero(shares), 1e-12), 1).astype(np.float32)
    weights, folded = np.ones(len(target.classes)), [name.casefold() for name in target.classes]
    for name, weight in stated.items():
        if name.casefold() not in folded or not isinstance(weight, float):
            raise config.error(
                (*key, name),
                f"expected a class of '{target.name}' and its weight, found '{name}'. {suggest(name, target.classes)}",
            )
        weights[target.classes.index(name) if name in target.classes else folded.index(name.casefold())] = weight
    return weights
