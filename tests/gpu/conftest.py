"""`make test-gpu`: the only tests that see the machine's GPUs. With DLCLI_TEST_GPU=pretend, the CPU stands in."""

import os

import pytest

from dlcli import backend

IS_PRETENDED = os.environ.get("DLCLI_TEST_GPU") == "pretend"
NO_GPU = (
    "TensorFlow sees no GPU, so nothing was tested. These tests need an NVIDIA GPU, its driver and the 'gpu' extra."
    " To try the tests themselves on the CPU, set DLCLI_TEST_GPU=pretend."
)


@pytest.fixture(scope="session", autouse=True)
def two_devices():
    """In place of the fixture that hides the GPUs. It starts TensorFlow, so that no run on the CPU can hide them."""
    backend.load()
    import tensorflow as tf

    if IS_PRETENDED:
        tf.config.set_visible_devices([], "GPU")
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    with backend.quiet():
        has_gpu = bool(tf.config.list_logical_devices("GPU"))
    if not has_gpu and not IS_PRETENDED:
        pytest.exit(NO_GPU, returncode=1)


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    """Their names."""
    import tensorflow as tf
    from pretend_gpu import show_gpu, stand_in_for_cudnn
    from tensorflow.python.framework.config import disable_op_determinism

    if IS_PRETENDED:
        show_gpu(monkeypatch, count=2)
        stand_in_for_cudnn(monkeypatch)
    yield [device.name for device in tf.config.list_logical_devices("GPU")]
    disable_op_determinism()  # which `runtime.deterministic` turns on for the whole process
