"""A layer and a loss of the user's own."""

import keras


class Gate(keras.layers.Layer):
    """One projection of the input, let through as far as another allows."""

    def __init__(self, width):
        super().__init__()
        self.value = keras.layers.Dense(width)
        self.gate = keras.layers.Dense(width, activation="sigmoid")

    def call(self, x):
        return self.value(x) * self.gate(x)


def soft_error(y_true, y_pred):
    return keras.ops.mean(keras.ops.sqrt(1 + keras.ops.square(y_true - y_pred)), axis=-1)
