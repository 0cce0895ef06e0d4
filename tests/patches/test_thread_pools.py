"""The small devices have pools of their own, and the first device keeps its size."""

import subprocess
import sys

import pytest

SCRIPT = """
import os
from dlcli.patches import thread_pools
import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(20)
tf.config.threading.set_inter_op_parallelism_threads(1)
before = len(os.listdir("/proc/self/task")), dict(os.environ)
thread_pools.start_with_small_devices(3, threads=2)
print(len(os.listdir("/proc/self/task")) - before[0], len(thread_pools.small_devices()), os.environ == before[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_each_small_device_starts_its_own_few_threads():
    threads, devices, is_clean = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert 20 + 3 * 2 <= int(threads) <= 20 + 3 * 2 + 3, "TensorFlow now sizes or shares its pools in another way"
    assert (devices, is_clean) == ("3", "True")
