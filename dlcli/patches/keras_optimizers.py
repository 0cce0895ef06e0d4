"""What Keras keeps private about optimizers."""

from functools import partial
from typing import Any


def moving_averages(optimizer: Any) -> list[Any]:
    """With `use_ema`, the average of each variable that the optimizer was built with, in the same order."""
    return optimizer._model_variables_moving_average if optimizer.use_ema else []


def check_only_touched_rows(optimizer: Any) -> None:
    """A LossScaleOptimizer would spread an embedding's gradient over the whole table, by a kernel that GPUs lack."""
    vars(optimizer)["check_finite"] = partial(_check_finite, optimizer)


def _check_finite(optimizer: Any, gradients: list[Any]) -> Any:
    values = [getattr(gradient, "values", gradient) for gradient in gradients]  # of IndexedSlices
    return type(optimizer).check_finite(optimizer, values)


def learning_rate_source(optimizer: Any) -> Any:
    """The variable, schedule or function that the rate comes from. Assigning a number leaves it the same object."""
    return getattr(optimizer, "_learning_rate", None)


def variables_without_weight_decay(optimizer: Any) -> Any:
    """What `exclude_from_weight_decay` keeps of its `var_list`. Each call replaces this object."""
    return getattr(optimizer, "_exclude_from_weight_decay", None)


def names_without_weight_decay(optimizer: Any) -> Any:
    """What `exclude_from_weight_decay` keeps of its `var_names`."""
    return getattr(optimizer, "_exclude_from_weight_decay_pattern", None)
