"""Converts a traced model to ONNX, and checks one set of predictions against another."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.data.table import Array
from dlcli.encoding.padding import NOTHING_CUT, Padding
from dlcli.errors import JobError
from dlcli.inference.batching import Arrays, in_batches
from dlcli.inference.predictor import onnx_forward
from dlcli.inference.traced import TracedModel
from dlcli.model.factory import error_summary
from dlcli.patches.onnx_converter import convert_function
from dlcli.targets.base import Target

OPSET = 18
TOLERANCE = 1e-4  # of the target's scale
ROUNDING = 1e-6  # of a value: what float32 arithmetic in another order may change


def to_onnx(function: Any, signature: list[Any]) -> Any:
    try:
        with backend.quiet():
            return convert_function(function, signature, OPSET)
    except Exception as error:  # the converter raises whatever its passes do
        raise JobError(f"it does not convert to ONNX: {error_summary(error)}") from error


def checked_onnx(traced: TracedModel, targets: list[Target], sample: Arrays, padding: Padding = NOTHING_CUT) -> bytes:
    """ONNX Runtime gets the sample with its `padding` cut, and Keras gets all of it."""
    content = to_onnx(traced.function, traced.signature).SerializeToString()
    rows = len(next(iter(sample.values())))
    try:
        forward = in_batches(onnx_forward(content, traced.keys), rows, padding)
        whole_batch = forward(sample)
        one_row = forward(_first_row(sample))
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise JobError(f"ONNX Runtime cannot run it: {error_summary(error)}") from error
    expected = in_batches(traced.on_cpu, rows)(sample)
    require_agreement(targets, expected, whole_batch)
    require_agreement(targets, _first_row(expected), one_row)
    return content


def _first_row(arrays: Arrays) -> Arrays:
    return {key: array[:1] for key, array in arrays.items()}


def difference(target: Target, expected: Array, actual: Array) -> Array:
    """For each row, the largest difference as a share of the target's scale."""
    beyond_rounding = np.maximum(np.abs(actual - expected) - ROUNDING * np.abs(expected), 0)
    largest = beyond_rounding.reshape(len(expected), -1).max(1)
    return np.nan_to_num(largest, nan=np.inf) / target.scale


def require_agreement(targets: list[Target], expected: Mapping[str, Array], actual: Mapping[str, Array]) -> None:
    for target in targets:
        if actual[target.key].shape != expected[target.key].shape:
            raise JobError(
                f"it gives '{target.name}' the shape {actual[target.key].shape}, and Keras {expected[target.key].shape}"
            )
        worst = difference(target, expected[target.key], actual[target.key]).max()
        if worst > TOLERANCE:
            raise JobError(
                f"its predictions of '{target.name}' differ from Keras's by {worst:.2g} of the target's scale"
            )
