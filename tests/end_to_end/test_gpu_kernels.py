"""Each operation of a training step has a GPU kernel for its types. Nothing runs: TensorFlow's registry is asked.

An operation without one would run on the CPU, with a copy there and back in every step, or fail on several GPUs.
"""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import tensorflow as tf
import yaml
from pretend_gpu import show_gpu
from samples import ROOT
from tensorflow.python.framework import kernels

from dlcli.config.load import load_config, overridden
from dlcli.pipeline.data import load_data
from dlcli.pipeline.environment import start
from dlcli.pipeline.fit import make_loop
from dlcli.pipeline.setup import set_up
from dlcli.training.tables import LARGE

PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")
# Operations and their types, each with the reason why it needs no GPU kernel.
EXCEPTIONS = {"Const(string)": "the text of an assertion, which is only ever read on the host"}

TEXT = {"path": "samples/reviews.csv", "target": "mood", "inputs": {"text": ["text"]}, "columns": {"text": "text"}}
SALES = {"path": "samples/sales.csv", "target": "units", "split": {"order": "date"}}
WARPS = [
    {"type": "RandomRotation", "factor": 0.1},
    {"type": "Pipeline", "layers": [{"type": "RandomZoom", "height_factor": 0.1}, {"type": "RandomFlip"}]},
    {"type": "RandAugment"},
]
# The default models that no example has, and the layers that differ most on a GPU.
OTHERS = {
    "default-table": {"data": {"path": "builtin:diabetes"}},
    "default-signals": {"data": {"path": "samples/signals.npz"}},
    "default-windows": {"task": "windows", "data": SALES | {"window": {"length": 14, "series": "shop"}}},
    "masked-recurrent": {
        "data": TEXT,
        "model": {
            "layers": [
                {"type": "Embedding", "output_dim": 4},
                {"type": "LSTM", "units": 4, "return_sequences": True, "go_backwards": True},
                "GlobalAveragePooling1D",
                "Head",
            ]
        },
        "optimizer": "sgd",
    },
    "large-table-and-attention": {
        "data": TEXT,
        "model": {
            "layers": [
                {"type": "Embedding", "input_dim": LARGE // 4, "output_dim": 4},
                {"type": "MultiHeadAttention", "num_heads": 1, "key_dim": 4},
                "LayerNormalization",
                "GlobalAveragePooling1D",
                "Head",
            ]
        },
    },
    "augmented": {
        "data": {"path": "samples/shapes"},
        "model": {"layers": [*WARPS, "BatchNormalization", "GlobalAveragePooling2D", "Head"]},
        "optimizer": "sgd",
    },
}


def example_files():
    files = sorted(ROOT.glob("configs/**/*.yaml"))
    if data := os.environ.get("DLCLI_TEST_DATA"):
        files += sorted(Path(data).parent.glob("examples/*.yaml"))
    trained = [file for file in files if "data" in yaml.safe_load(file.read_text("utf-8"))]
    return [file for file in trained if "pretrained" not in file.name or os.environ.get("DLCLI_TEST_DOWNLOADS")]


def traced_block(job):
    """The graph of one block of steps. The engine is called inside a trace, as far as it goes without values."""
    loop = make_loop(replace(job, plan=replace(job.plan, block_steps=2)), None)
    block = next(loop.loader.blocks(job.dataset.splits["train"][:4], 2, 2, 0))

    def run_block():
        with suppress(AttributeError):  # at the results' `numpy()`
            loop.engine.run_block(block.batch, block.steps)

    return tf.function(run_block, autograph=False).get_concrete_function().graph.as_graph_def()


def operations(graph):
    """In the bodies of functions, loops and branches too."""
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


@cache
def gpu_kernels(name):
    registered = kernels.get_registered_kernels_for_op(name).kernel
    return [kernel for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")]


def types_of(node, attribute):
    value = node.attr[attribute]
    return [value.type] if value.type else list(value.list.type)


def accepts(kernel, node):
    return all(set(types_of(node, each.name)) <= set(each.allowed_values.list.type) for each in kernel.constraint)


def without_gpu_kernel(nodes):
    missing = set()
    for node in nodes:
        if not any(accepts(kernel, node) for kernel in gpu_kernels(node.op)):
            types = [tf.as_dtype(node.attr[name].type).name for name in sorted(node.attr) if node.attr[name].type]
            missing.add(f"{node.op}({', '.join(types)})")
    return missing - EXCEPTIONS.keys()


def assert_runs_on_a_gpu(config):
    data = load_data(config)
    missing = {}
    for precision in PRECISIONS:
        environment = start(overridden(config, {"runtime.precision": precision, "runtime.compile": "graph"}))
        assert environment.devices.kind == "gpu"
        nodes = operations(traced_block(set_up(environment, data)))
        names = {node.op for node in nodes}
        assert "While" in names and "AssignVariableOp" in names, "the trace lacks the loop, or the update"
        missing[precision] = without_gpu_kernel(nodes)
    assert not any(missing.values()), missing


@pytest.fixture(autouse=True)
def gpu_and_samples(monkeypatch, made):
    if not gpu_kernels("Conv2D"):
        pytest.skip("this build of TensorFlow has no GPU kernels")
    show_gpu(monkeypatch)
    Path("samples").symlink_to(made)


@pytest.mark.parametrize("file", example_files(), ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_each_example_has_gpu_kernels(file):
    if file.parent == ROOT / "configs/data":
        file = shutil.copy(file, ".")
    assert_runs_on_a_gpu(load_config(file, ["data.path=builtin:digits"] if "mnist" in Path(file).name else []))


@pytest.mark.parametrize("name", OTHERS)
def test_each_other_model_has_gpu_kernels(name):
    assert_runs_on_a_gpu(load_config(OTHERS[name]))


def test_a_missing_kernel_is_found_inside_a_loop():
    def lower_case_twice(text):
        return tf.while_loop(lambda count, _: count < 2, lambda count, x: (count + 1, tf.strings.lower(x)), (0, text))

    traced = tf.function(lower_case_twice).get_concrete_function(tf.TensorSpec((), tf.string))
    assert "StringLower()" in without_gpu_kernel(operations(traced.graph.as_graph_def()))
