"""Runs tf2onnx with fewer optimization passes, and with a handler for an operation that it lacks."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np


def convert_function(function: Any, signature: list[Any], opset: int) -> Any:
    """A `tf.function` as an ONNX model."""
    from tf2onnx import convert, optimizer

    handlers: dict[str, tuple[Any, list[Any]]] = {"Erfc": (_convert_erfc, [])}
    with patch.object(optimizer, "optimize_graph", partial(_run_needed_passes, optimizer.optimize_graph)):
        model, _ = convert.from_function(function, signature, opset=opset, custom_op_handlers=handlers)
    return model


def _convert_erfc(graph: Any, node: Any, name: str, args: Any) -> None:
    """ONNX has no Erfc, which gelu uses: it is 1 - Erf."""
    erf = graph.make_node("Erf", [node.input[0]])
    one = graph.make_const(f"{node.name}/one", np.ones((), np.float32))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _run_needed_passes(optimize_graph: Callable[..., Any], graph: Any, *args: Any, **_: Any) -> Any:
    """The converter copies the graph, weights and all, for some fifty passes that the runtime repeats anyway."""
    from tf2onnx import optimizer

    operations = {node.type for node in graph.get_nodes()}
    passes = {}
    if "Loop" in operations:  # a recurrent layer is not valid without this pass
        passes["identities"] = optimizer.IdentityOptimizer
    if "Conv" in operations:
        passes["transposes"] = optimizer.TransposeOptimizer
        passes["constants"] = optimizer.ConstFoldOptimizer
    return optimize_graph(graph, *args, optimizers=passes)
