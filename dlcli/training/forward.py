"""The model as a task's step sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from dlcli.columns.inputs import Tensors
from dlcli.model.objective import BatchLoss, Objective, decode
from dlcli.tasks.step import Batch
from dlcli.training.replicas import Share


@dataclass(frozen=True)
class Network:
    """What trains."""

    model: Any  # packed arrays to raw outputs, by the targets' keys
    layers: Mapping[str, Any]  # every layer, by its path of config names
    named: Mapping[str, Any]  # the layers and blocks of model.layers, by name
    objectives: list[Objective]


@dataclass(frozen=True)
class ForwardPass:
    """Implements `tasks.step.Forward`."""

    network: Network
    training: bool
    share: Share | None = None  # of the batch, where there are several replicas or shards

    @property
    def ops(self) -> Any:
        return keras.ops

    @property
    def layers(self) -> Mapping[str, Any]:
        return self.network.named

    def outputs(self, inputs: Tensors) -> Tensors:
        return self.network.model(inputs, training=self.training)

    def target_loss(self, batch: Batch, outputs: Tensors) -> Any:
        total = sum(tf.reduce_sum(tf.cast(penalty, tf.float32)) for penalty in self.network.model.losses)
        for objective in self.network.objectives:
            key = objective.target.key
            loss = objective.loss(batch.labels[key], outputs[key], batch.sample_weights, self.training)
            total += self._as_on_one_device(objective, loss) * objective.weight
        return total

    def _as_on_one_device(self, objective: Objective, loss: BatchLoss) -> Any:
        """What the whole batch would give if it were like this replica's rows."""
        share = self.share
        if share is None:
            return loss.value
        if objective.choice.loss.reduction == "sum":
            return loss.value / tf.where(share.has_every_row, 1.0, share.weight)
        # Keras has divided its mean by the number of replicas, as if all had equally many rows.
        return loss.value * share.replicas if loss.is_averaged else loss.value

    def predictions(self, outputs: Tensors) -> Tensors:
        return {
            objective.target.key: decode(objective.target, outputs[objective.target.key], objective.ensemble)
            for objective in self.network.objectives
        }
