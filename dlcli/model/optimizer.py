"""The optimizer and its schedule."""

from typing import Any

import keras

from dlcli.config.merge import fold
from dlcli.model.factory import KerasFactory


def make_optimizer(factory: KerasFactory, total_steps: int, precision: str = "float32") -> Any:
    spec = factory.config.optimizer
    arguments = spec.arguments
    rate = arguments.get("learning_rate")
    schedule = {"type": rate} if isinstance(rate, str) else rate if isinstance(rate, dict) else {}
    if fold(schedule.get("type")) in ("cosine", "cosinedecay", "polynomialdecay"):
        arguments["learning_rate"] = {"initial_learning_rate": 1e-3, "decay_steps": "auto"} | schedule
    warmup = schedule.get("warmup_steps") if schedule.get("warmup_target") is not None else 0
    steps = max(total_steps - (warmup if isinstance(warmup, int) else 0), 1)
    optimizer = factory.make(
        "optimizer", spec.type, arguments, ("optimizer",), {"decay_steps": steps, "first_decay_steps": steps}
    )
    if not isinstance(optimizer, keras.Optimizer):
        raise factory.config.error(
            ("optimizer",), f"{spec.type} is no optimizer: it must derive from keras.optimizers.Optimizer."
        )
    with factory.errors_at(("optimizer", "learning_rate"), "this learning rate fails"):
        learning_rate(optimizer)
    if precision == "mixed_float16" and not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return keras.optimizers.LossScaleOptimizer(optimizer)
    return optimizer


def learning_rate(optimizer: Any) -> float:
    return float(keras.ops.convert_to_numpy(optimizer.learning_rate))


def inner(optimizer: Any) -> Any:
    return getattr(optimizer, "inner_optimizer", optimizer)


def has_schedule(factory: KerasFactory) -> bool:
    return isinstance(factory.config.optimizer.arguments.get("learning_rate"), str | dict)
