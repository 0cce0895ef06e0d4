"""A rewritten graph computes what the traced one did."""

import numpy as np
import tensorflow as tf

from dlcli.training.lockstep import call_on_each
from dlcli.training.rewrites import rewritten


def test_the_results_and_gradients_stay_the_same():
    @tf.function(autograph=False)
    def step(images, bias):
        is_flipped = tf.reduce_sum(images, (1, 2, 3), keepdims=True) > 0
        chosen = tf.where(is_flipped, images[:, ::-1], images)
        pooled = tf.nn.max_pool(tf.nn.relu(tf.nn.bias_add(chosen, bias)), 3, 2, "SAME")
        return [pooled, *tf.gradients(tf.sin(pooled), [images, bias])]

    function = step.get_concrete_function(tf.TensorSpec((None, 5, 5, 2)), tf.TensorSpec((2,)))
    nodes = {node.name: node for node in rewritten(function).node}
    (pool,) = [node for node in nodes.values() if node.op == "MaxPoolGrad"]
    kinds = {node.op for node in nodes.values()}
    assert nodes[pool.input[2]].op == "ReluGrad" and "Select" in kinds and "BiasAddGrad" not in kinds

    arguments = (tf.constant(np.random.default_rng(0).normal(size=(6, 5, 5, 2)), tf.float32), tf.constant([-1.5, 0.5]))
    (actual,) = tf.function(lambda *given: call_on_each(function, [given], ["/CPU:0"]), autograph=False)(*arguments)
    for ours, theirs in zip(actual, function(*arguments), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
