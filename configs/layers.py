import keras


class Gate(keras.layers.Layer):
    """One projection of the input, let through as far as another allows."""

    def __init__(self, width=16):
        super().__init__()
        self.value = keras.layers.Dense(width)
        self.gate = keras.layers.Dense(width, activation="sigmoid")

    def call(self, x):
        return self.value(x) * self.gate(x)
