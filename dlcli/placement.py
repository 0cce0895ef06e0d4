"""Whether a model runs on the CPU or on a GPU, for training and for prediction alike."""

from contextlib import suppress
from typing import Any

from dlcli import backend

backend.load()
import tensorflow as tf  # noqa: E402


def gpus() -> list[Any]:
    with backend.quiet():
        return tf.config.get_visible_devices("GPU")


def device_kind(wanted: str) -> str:
    """`cpu` or `gpu`, from `runtime.device`. A run that was trained on a GPU also predicts where there is none."""
    return "gpu" if wanted != "cpu" and gpus() else "cpu"


def prepare(wanted: str) -> None:
    """Settings for the whole process, before its first operation."""
    if device_kind(wanted) == "gpu":
        # TF32 keeps 10 bits of each factor, which moves float32 results by more than the check of an export allows.
        tf.config.experimental.enable_tensor_float_32_execution(False)
    elif wanted == "cpu":
        with suppress(RuntimeError), backend.quiet():  # once TensorFlow has started, `placed` keeps work off its GPUs
            tf.config.set_visible_devices([], "GPU")


def placed(wanted: str) -> Any:
    """A context in which new variables and operations obey `runtime.device`, where TensorFlow would pick a GPU."""
    must_avoid_gpu = wanted == "cpu" and _has_gpu()
    return tf.device("/CPU:0" if must_avoid_gpu else None)


def _has_gpu() -> bool:
    """Cheap enough for every batch, and safe in any thread: by now TensorFlow has started, and prints nothing."""
    return bool(tf.config.get_visible_devices("GPU"))
