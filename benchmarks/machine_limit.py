"""Prints the GFLOP/s of a large float32 matrix product: the best that NumPy or TensorFlow reaches."""

import timeit

import numpy as np
import tensorflow as tf

SIZE = 2048
TRIES = 6


def gigaflops(product):
    seconds = min(timeit.repeat(product, number=1, repeat=TRIES))
    return 2 * SIZE**3 / seconds / 1e9


if __name__ == "__main__":
    matrix = np.random.default_rng(0).random((SIZE, SIZE), "float32")
    with tf.device("CPU"):
        tensor = tf.constant(matrix)
        print(max(gigaflops(lambda: tensor @ tensor), gigaflops(lambda: matrix @ matrix)))
