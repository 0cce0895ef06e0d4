"""Every recurrent layer exports to ONNX, where its steps are a Loop that reads weights from the graph around it."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import dlcli
from dlcli.inference.export.onnx import add_prefix

SEQUENCES = {"units": 3, "return_sequences": True}
MODELS = {
    "one_direction": [{"type": "SimpleRNN", **SEQUENCES}, {"type": "GRU", **SEQUENCES}, {"type": "LSTM", "units": 3}],
    "wrapped": [
        {"type": "Bidirectional", "layer": {"type": "GRU", **SEQUENCES}},
        {"type": "RNN", "cell": {"type": "LSTMCell", "units": 3}, "go_backwards": True},
    ],
    "convolutional": [
        {"type": "Reshape", "target_shape": [5, 4, 1]},
        {"type": "ConvLSTM1D", "filters": 2, "kernel_size": 2},
        "Flatten",
    ],
    "masked": ["Masking", {"type": "GRU", **SEQUENCES}, {"type": "LSTM", "units": 3}],
}


@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize("name", MODELS)
def test_a_recurrent_model_exports_and_agrees_with_predict(name, tmp_path):
    rng = np.random.default_rng(0)
    np.savez("signals.npz", x=rng.normal(size=(40, 5, 4)).astype("float32"), y=rng.integers(2, size=40))
    config = {"data": {"path": "signals.npz"}, "model": {"layers": [*MODELS[name], "Head"]}, "training": {"epochs": 1}}
    result = dlcli.train(config, run_dir="run").export("onnx", tmp_path / "onnx")
    assert result["checked_rows"] > 0
    assert "Loop" in [node.op_type for node in onnx.load("onnx/model.onnx").graph.node]


def test_a_prefix_reaches_the_weights_that_a_branch_reads_from_outside():
    def scalar(name, kind=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, kind, [])

    def branch(operation):
        node = helper.make_node(operation, ["weight"], [operation])
        return helper.make_graph([node], operation, [], [scalar(operation)])

    choice = helper.make_node("If", ["flag"], ["y"], then_branch=branch("Neg"), else_branch=branch("Abs"))
    weight = helper.make_tensor("weight", TensorProto.FLOAT, [], [3])
    graph = helper.make_graph([choice], "model", [scalar("flag", TensorProto.BOOL)], [scalar("y")], [weight])
    add_prefix(graph, "core/")
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert session.run(["core/y"], {"core/flag": np.array(True)}) == [-3]
