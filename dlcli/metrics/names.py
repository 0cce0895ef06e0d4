"""What a metric is called. `compare` imports this module, so it stays light."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dlcli.config.document import Key

if TYPE_CHECKING:
    from dlcli.config.schema import KerasObject


@dataclass(frozen=True)
class Metric:
    """One of a target's metrics, and where the config states it."""

    name: str
    formula: str | None  # dlcli's own exact one; None where Keras computes it
    spec: "KerasObject | None" = None
    key: Key = ()


def snake_case(name: str) -> str:
    plain = name.replace("IoU", "Iou").replace("ReLU", "Relu")
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", plain).lower()


def default_name(metric_type: str) -> str:
    return snake_case(metric_type.rpartition(":")[2])


def column_name(targets: int, target: str, metric: str) -> str:
    """What history.csv calls a metric, in a run with this many targets."""
    return metric if targets == 1 else f"{target}_{metric}"
