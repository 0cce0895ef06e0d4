"""Converts a traced model to ONNX, and checks one set of predictions against another."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dlcli import backend
from dlcli.data.table import Array
from dlcli.errors import JobError
from dlcli.inference.predictor import Arrays, onnx_forward
from dlcli.inference.traced import TracedModel
from dlcli.model.factory import reason
from dlcli.patches.onnx_converter import convert_function
from dlcli.targets.base import Target

OPSET = 18
TOLERANCE = 1e-4  # of the target's scale


def to_onnx(function: Any, signature: list[Any]) -> Any:
    try:
        with backend.quiet():
            return convert_function(function, signature, OPSET)
    except Exception as error:  # the converter raises whatever its passes do
        raise JobError(f"it does not convert to ONNX: {reason(error)}") from error


def checked_onnx(traced: TracedModel, targets: list[Target], sample: Arrays) -> bytes:
    content = to_onnx(traced.function, traced.signature).SerializeToString()
    try:
        forward = onnx_forward(content, traced.keys)
        actual = [forward(sample), forward({key: array[:1] for key, array in sample.items()})]
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise JobError(f"ONNX Runtime cannot run it: {reason(error)}") from error
    expected = traced.on_cpu(sample)
    require_agreement(targets, expected, actual[0])
    require_agreement(targets, {key: values[:1] for key, values in expected.items()}, actual[1])
    return content


def difference(target: Target, expected: Array, actual: Array) -> Array:
    """For each row, the largest difference as a share of the target's scale."""
    beyond_rounding = np.maximum(np.abs(actual - expected) - 1e-6 * np.abs(expected), 0)
    return np.nan_to_num(beyond_rounding.reshape(len(expected), -1).max(1), nan=np.inf) / target.scale


def require_agreement(targets: list[Target], expected: Mapping[str, Array], actual: Mapping[str, Array]) -> None:
    for target in targets:
        if actual[target.key].shape != expected[target.key].shape:
            raise JobError(
                f"it gives '{target.name}' the shape {actual[target.key].shape}, and Keras {expected[target.key].shape}"
            )
        if (worst := difference(target, expected[target.key], actual[target.key]).max()) > TOLERANCE:
            raise JobError(
                f"its predictions of '{target.name}' differ from Keras's by {worst:.2g} of the target's scale"
            )
