"""Ties an output to its target and loss. Each mismatch is resolved rightly, or refused with the fix."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
from keras import ops

from dlcli.config.merge import fold
from dlcli.data.table import Array
from dlcli.events import log
from dlcli.model import ranges
from dlcli.model.class_weights import class_weights
from dlcli.model.factory import KerasFactory
from dlcli.model.losses import LossChoice, loss_of, make_loss
from dlcli.model.node import Node
from dlcli.targets.base import Target
from dlcli.targets.outputs import LossInputs, OutputLayer, OutputMismatch, widen


def is_ensemble(node: Node) -> bool:
    return bool(node.layer_type == "Head" and node.spec and node.spec.arguments.get("ensemble"))


def decode(target: Target, outputs: Any, ensemble: bool) -> Any:
    """The network's outputs as probabilities, scores, or values in the target's own units."""
    return target.decode(ops, _with_units_axis(ops.cast(outputs, "float32")), ensemble)


def _with_units_axis(outputs: Any) -> Any:
    return ops.expand_dims(outputs, -1) if outputs.ndim == 1 else outputs


class BatchLoss(NamedTuple):
    """One target's loss on a batch."""

    value: Any
    is_averaged: bool  # whether Keras took a mean over the rows, or the loss gave one figure itself


@dataclass(frozen=True)
class Objective:
    """One target's part of the training loss."""

    target: Target  # which knows what the network gives
    choice: LossChoice
    ensemble: bool
    weight: float
    class_weights: Array | None
    validates_by_class: bool  # whether class weights count in the validation loss too

    def loss(self, truth: Any, outputs: Any, sample_weights: Any, training: bool) -> BatchLoss:
        info = self.choice.info
        given = LossInputs(ops.convert_to_tensor(truth), _with_units_axis(outputs), sample_weights)
        by_class = self.class_weights if training or self.validates_by_class else None
        labels, outputs, weights, penalty = self.target.loss_inputs(ops, given, info, by_class)
        if info.family == "hinge":
            labels = 2 * labels - 1  # hinge losses take -1 and 1
        if self.ensemble:
            labels = ops.repeat(ops.expand_dims(labels, 1), outputs.shape[1], axis=1)
        is_averaged = True
        if weights is not None:
            weights = widen(weights, outputs.ndim - 1)
        elif self.choice.may_span_rows:
            is_averaged = self.choice.loss.call(labels, outputs).ndim > 0
        value = self.choice.loss(labels, outputs, weights)
        if penalty is not None:  # as a Keras loss, it is weighted and averaged over the replicas in the same way
            as_loss = keras.losses.MeanAbsoluteError(reduction=self.choice.loss.reduction, dtype="float32")
            value += as_loss(ops.zeros_like(penalty), penalty, weights)
        return BatchLoss(value, is_averaged)


def make_objective(factory: KerasFactory, target: Target, node: Node) -> Objective:
    config = factory.config
    ensemble = is_ensemble(node)
    leading_axes = 2 if ensemble else 1  # the batch, and an ensemble's members
    shape = tuple(node.tensor.shape[leading_axes:]) or (1,)
    choice = loss_of(factory, target, shape[-1])
    try:
        _require_shape(target, choice, node.name, shape)
        layer = OutputLayer(node.name, shape[-1], _activation(factory, node))
        if layer.activation == "softmax" and layer.units == 1:
            advice = target.head(choice.info).advice()
            raise OutputMismatch(f"softmax over one unit is always 1, so the model could learn nothing. {advice}")
        if problem := _loss_problem(target, choice, layer):
            raise config.error(choice.key, f"{choice.spec.type} {problem}")
        if choice.info.needs_probabilities:
            choice = _for_probabilities(factory, target, choice, layer)
        target = target.with_output(layer, choice.info, config.require_data().column(target.name))
    except OutputMismatch as mismatch:
        raise config.error(node.key, str(mismatch)) from None
    weight = config.training.loss_weights.get(target.name, 1.0)
    by_class = class_weights(config.training, config.require_data().target, target)
    return Objective(target, choice, ensemble, weight, by_class, factory.rules.scales_weights)


def _require_shape(target: Target, choice: LossChoice, name: str, shape: tuple[int, ...]) -> None:
    if list(shape[:-1]) == target.shape[:-1] and shape[-1] in target.accepted_units:
        return
    head = target.head(choice.info)
    needed = (*target.shape[:-1], head.units)
    pooling = "Flatten or pool before it. " if len(shape) > len(needed) else ""
    raise OutputMismatch(
        f"the output '{name}' has the shape {shape}, but '{target.name}' ({target.describe()}) needs {needed}."
        f" {pooling}{head.advice()}"
    )


def _activation(factory: KerasFactory, node: Node) -> str:
    """The activation that shapes an output. The user's own layer is tried out to find it."""
    if node.activation != "custom":
        return node.activation
    while not node.block_nodes and node.call and ranges.keeps_the_range(node.call):
        node = node.sources[0]
    assert node.call
    with factory.errors_at(node.key, f"'{node.name}' fails when it is called"):
        return ranges.probe_activation(node.call, node.input_tensors)


def _loss_problem(target: Target, choice: LossChoice, layer: OutputLayer) -> str | None:
    if fold(choice.spec.type) in ("ctc", "circle"):
        return f"needs a kind of target that dlcli does not have; '{target.name}' is {target.describe()}."
    return target.loss_problem(choice.info, layer.units)


def _for_probabilities(factory: KerasFactory, target: Target, choice: LossChoice, layer: OutputLayer) -> LossChoice:
    """The loss, made to take logits if the layer gives those."""
    needed = target.probability_activation(choice.info, layer.units)
    takes_logits = hasattr(choice.loss, "from_logits") and needed in target.logit_activations
    if layer.activation == "linear" and choice.info.from_logits is None and takes_logits:
        log.info(f"The output '{layer.name}' has no activation, so the loss takes it as logits")
        return make_loss(factory, choice.spec.model_copy(update={"from_logits": True}), choice.key)
    if choice.info.from_logits:
        is_bounded = layer.activation in ("sigmoid", "softmax") or (layer.activation == "relu" and layer.units == 1)
        if is_bounded or not takes_logits:
            raise OutputMismatch(
                f"the loss has from_logits: true, so '{layer.name}' must have no activation, but it has"
                f" {layer.activation}. Remove one of the two."
            )
    elif layer.activation != needed:
        is_unbounded = layer.activation in ("linear", "other")
        actual = "no sigmoid or softmax" if is_unbounded else f"the activation {layer.activation}"
        raise OutputMismatch(
            f"the output '{layer.name}' has {actual}, but {choice.spec.type} needs probabilities here, from {needed}."
            f" {target.head(choice.info).advice()}"
        )
    return choice
