"""Converts a traced model to ONNX, and checks one set of predictions against another."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from dlcli import backend
from dlcli.data.table import Array
from dlcli.errors import JobError
from dlcli.inference.predictor import Arrays, onnx_forward
from dlcli.inference.traced import TracedModel
from dlcli.model.build import ModelGraph
from dlcli.model.factory import reason
from dlcli.targets.base import Target

OPSET = 18
TOLERANCE = 1e-4  # of the target's scale


def _erfc(graph: Any, node: Any, name: str, args: Any) -> None:
    """ONNX has no Erfc, which gelu uses: it is 1 - Erf."""
    erf = graph.make_node("Erf", [node.input[0]])
    one = graph.make_const(f"{node.name}/one", np.ones((), np.float32))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def make_portable(graph: ModelGraph, unroll: bool = False) -> None:
    """Where a GPU is visible, recurrent layers would be traced for cuDNN. And LiteRT needs them unrolled."""
    for layer in graph.layers.values():
        for part in (layer, *(getattr(layer, name, None) for name in ("layer", "forward_layer", "backward_layer"))):
            if hasattr(part, "unroll") and hasattr(part, "cell"):
                vars(part).update(unroll=unroll or vars(part)["unroll"], use_cudnn=False)


def _optimised(optimise: Any, graph: Any, *args: Any, **_: Any) -> Any:
    """The converter copies the graph, weights and all, for some fifty passes that the runtime repeats anyway."""
    from tf2onnx import optimizer

    kinds, passes = {node.type for node in graph.get_nodes()}, dict[str, Any]()
    if "Loop" in kinds:  # a recurrent layer is not valid without this pass
        passes["identities"] = optimizer.IdentityOptimizer
    if "Conv" in kinds:
        passes |= {"transposes": optimizer.TransposeOptimizer, "constants": optimizer.ConstFoldOptimizer}
    return optimise(graph, *args, optimizers=passes)


def to_onnx(function: Any, signature: list[Any]) -> Any:
    try:
        with backend.quiet():
            from tf2onnx import convert, optimizer

            with patch.object(optimizer, "optimize_graph", partial(_optimised, optimizer.optimize_graph)):
                handlers = {"Erfc": (_erfc, list[Any]())}
                model, _ = convert.from_function(function, signature, opset=OPSET, custom_op_handlers=handlers)
    except Exception as error:  # the converter raises whatever its passes do
        raise JobError(f"it does not convert to ONNX: {reason(error)}") from error
    return model


def checked_onnx(traced: TracedModel, targets: list[Target], sample: Arrays) -> bytes:
    content = to_onnx(traced.function, traced.signature).SerializeToString()
    try:
        forward = onnx_forward(content, traced.keys)
        found = [forward(sample), forward({key: array[:1] for key, array in sample.items()})]
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise JobError(f"ONNX Runtime cannot run it: {reason(error)}") from error
    expected = traced.on_cpu(sample)
    require_agreement(targets, expected, found[0])
    require_agreement(targets, {key: values[:1] for key, values in expected.items()}, found[1])
    return content


def difference(target: Target, expected: Array, found: Array) -> Array:
    """For each row, the largest difference as a share of the target's scale."""
    # Probabilities and pixels run from 0 to 1.
    scale = float(np.max(target.spread)) if target.spread != [1] else target.high - target.low
    scale = 1.0 if target.has_classes or not scale else scale
    beyond_rounding = np.maximum(np.abs(found - expected) - 1e-6 * np.abs(expected), 0)
    return np.nan_to_num(beyond_rounding.reshape(len(expected), -1).max(1), nan=np.inf) / scale


def require_agreement(targets: list[Target], expected: Mapping[str, Array], found: Mapping[str, Array]) -> None:
    for target in targets:
        if found[target.key].shape != expected[target.key].shape:
            raise JobError(
                f"it gives '{target.name}' the shape {found[target.key].shape}, and Keras {expected[target.key].shape}"
            )
        if (worst := difference(target, expected[target.key], found[target.key]).max()) > TOLERANCE:
            raise JobError(
                f"its predictions of '{target.name}' differ from Keras's by {worst:.2g} of the target's scale"
            )
