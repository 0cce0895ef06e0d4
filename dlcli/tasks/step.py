"""What the engine gives a task's training step, and what it takes back. None of it imports TensorFlow."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from dlcli.columns.inputs import Tensors

SAMPLE_WEIGHTS = "sample_weights"


class Batch(NamedTuple):
    """Some examples."""

    inputs: Tensors  # by the inputs' keys
    labels: Tensors  # by the targets' keys; empty if the task needs none
    extras: Tensors

    @property
    def sample_weights(self) -> Any:
        """None if the rows have no weights."""
        return self.extras.get(SAMPLE_WEIGHTS)

    def map(self, function: Callable[[Any], Any]) -> "Batch":
        return Batch(*({key: function(array) for key, array in part.items()} for part in self))


class StepResult(NamedTuple):
    """All that one step sends to the host. The loss and the metrics are means over the batch's examples."""

    loss: Any
    predictions: Tensors = {}  # by the targets' keys, if the task `returns_predictions`
    metrics: Tensors = {}  # a scalar for each of the task's `step_metrics`


class Forward(Protocol):
    """One pass through the model, on one device's share of a batch."""

    @property
    def ops(self) -> Any:
        """`keras.ops`."""

    @property
    def layers(self) -> Mapping[str, Any]:
        """The config's layers and blocks, by name, for a task that calls them itself."""

    @property
    def training(self) -> bool: ...

    def outputs(self, inputs: Tensors) -> Tensors:
        """What the whole network gives, by the targets' keys."""

    def target_loss(self, batch: Batch, outputs: Tensors) -> Any:
        """The config's losses of those outputs, weighted and summed, with the layers' own penalties."""

    def predictions(self, outputs: Tensors) -> Tensors: ...


ComputeLoss = Callable[[Forward, Batch], StepResult]


class Minimize(Protocol):
    """Runs `compute_loss` on every device, and lets one group's optimizer follow the loss's gradient."""

    def __call__(self, compute_loss: ComputeLoss, batch: Batch, group: str) -> StepResult: ...
