"""The optimizer and its schedule."""

from typing import Any

import keras

from dlcli.config.merge import fold
from dlcli.config.schema import KerasObject
from dlcli.model.factory import KerasFactory
from dlcli.patches.keras_optimizers import check_only_touched_rows

_DECAYING_SCHEDULES = ("cosine", "cosinedecay", "polynomialdecay")
_DECAY_DEFAULTS = {"initial_learning_rate": 1e-3, "decay_steps": "auto"}


def make_optimizer(factory: KerasFactory, total_steps: int, precision: str = "float32") -> Any:
    spec = factory.config.optimizer
    arguments = spec.arguments
    schedule = _schedule_config(arguments.get("learning_rate"))
    if fold(schedule.get("type")) in _DECAYING_SCHEDULES:
        arguments["learning_rate"] = _DECAY_DEFAULTS | schedule
    decay_steps = max(total_steps - _warmup_steps(schedule), 1)
    auto = {"decay_steps": decay_steps, "first_decay_steps": decay_steps}
    optimizer = factory.make("optimizer", spec.type, arguments, ("optimizer",), auto)
    if not isinstance(optimizer, keras.Optimizer):
        raise factory.config.error(
            ("optimizer",), f"{spec.type} is no optimizer: it must derive from keras.optimizers.Optimizer."
        )
    with factory.errors_at(("optimizer", "learning_rate"), "this learning rate fails"):
        learning_rate(optimizer)
    if precision == "mixed_float16" and not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        check_only_touched_rows(optimizer)
    return optimizer


def _schedule_config(rate: object) -> dict[str, Any]:
    """The config's learning rate as a map, which is empty for a plain number."""
    if isinstance(rate, str):
        return {"type": rate}
    return rate if isinstance(rate, dict) else {}


def _warmup_steps(schedule: dict[str, Any]) -> int:
    """Keras only warms up where there is a `warmup_target`."""
    steps = schedule.get("warmup_steps")
    if schedule.get("warmup_target") is None or not isinstance(steps, int):
        return 0
    return steps


def learning_rate(optimizer: Any) -> float:
    return float(keras.ops.convert_to_numpy(optimizer.learning_rate))


def unwrap_optimizer(optimizer: Any) -> Any:
    """The optimizer inside a LossScaleOptimizer, or else the optimizer itself."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def has_schedule(optimizer: KerasObject) -> bool:
    return isinstance(optimizer.arguments.get("learning_rate"), str | dict)
