"""What Keras keeps private about metrics and losses."""

from typing import Any, Literal

_MODES: dict[str | None, Literal["min", "max"]] = {"down": "min", "up": "max"}


def declared_mode(metric: Any) -> Literal["min", "max"] | None:
    """Which way a metric says that it is better, if it does."""
    return _MODES.get(getattr(metric, "_direction", None))


def wrapped_function(metric: Any) -> Any:
    """The function whose mean a `MeanMetricWrapper` takes."""
    return metric._fn


def is_keras_loss(class_or_function: Any) -> bool:
    """`keras.metrics` offers the loss functions too, so only the module that defines one can tell."""
    return getattr(class_or_function, "__module__", "").startswith("keras.src.losses")
