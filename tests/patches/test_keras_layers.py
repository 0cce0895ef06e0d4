"""What dlcli assumes about the insides of Keras's layers."""

import keras
import numpy as np
import pytest

from dlcli.patches.keras_layers import make_portable, mask_of, set_saved_config, sublayers, watch_new_weights


class Scale(keras.Layer):
    """A layer as a beginner writes it, with no **kwargs."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def call(self, inputs):
        return inputs * self.factor


def test_sublayers_are_the_layer_and_then_those_at_any_depth():
    dense = keras.layers.Dense(1)
    wrapper = keras.layers.TimeDistributed(dense)
    model = keras.Sequential([wrapper])
    assert sublayers(model) == [model, wrapper, dense], "Layer._flatten_layers has changed"


def test_a_symbolic_tensor_carries_its_mask():
    ids = keras.Input((3,), dtype="int32")
    mask = mask_of(keras.layers.Embedding(5, 2, mask_zero=True)(ids))
    assert mask is not None, "Keras no longer keeps a tensor's mask in _keras_mask"
    assert mask.shape == (None, 3)
    assert mask_of(keras.layers.Embedding(5, 2)(ids)) is None


def test_every_weight_is_seen_with_its_size():
    sizes = []
    with watch_new_weights(sizes.append):
        keras.layers.Dense(4).build((None, 3))
        keras.Layer().add_weight((2, 5))
        keras.Layer().add_weight(name="scalar")
    keras.layers.Dense(4).build((None, 3))
    assert sizes == [12, 4, 10, 1], "layers no longer make their weights through Layer.add_weight(shape, ...)"


def test_a_weight_can_be_refused_before_it_is_allocated():
    def refuse(size):
        raise MemoryError

    layer = keras.layers.Dense(4)
    with pytest.raises(MemoryError), watch_new_weights(refuse):
        layer.build((None, 3))
    assert not layer.weights


def test_a_layer_is_saved_with_the_config_that_it_was_given():
    layer = Scale(3)
    set_saved_config(layer, {"factor": 3})
    saved = keras.saving.serialize_keras_object(layer)
    assert saved["config"] == {"factor": 3}, "Keras no longer saves what the layer's own get_config returns"
    keras.Sequential([keras.Input((1,)), layer]).save("model.keras")
    model = keras.saving.load_model("model.keras", {"Scale": Scale})
    assert float(model(np.ones((1, 1)))[0, 0]) == 3


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_portable_recurrent_layer_never_tries_cudnn(kind, monkeypatch):
    tries = []

    def cudnn(*args, **kwargs):
        tries.append(kind)
        raise NotImplementedError

    monkeypatch.setattr(f"keras.src.backend.{kind.lower()}", cudnn)
    layer = keras.layers.Bidirectional(getattr(keras.layers, kind)(2))
    sequences = np.ones((1, 3, 2), "float32")
    layer(sequences)
    assert tries, "Keras reaches cuDNN some other way"
    tries.clear()
    make_portable([layer])
    layer(sequences)
    assert not tries, "a recurrent layer no longer reads use_cudnn when it is called"


@pytest.mark.parametrize("unroll", [False, True])
def test_a_built_recurrent_layer_can_be_unrolled(unroll):
    import tensorflow as tf

    layer = keras.layers.GRU(2)
    layer.build((None, 3, 2))
    make_portable([layer], unroll)
    graph = tf.function(layer, autograph=False).get_concrete_function(tf.TensorSpec((None, 3, 2))).graph
    has_loop = any("While" in operation.type for operation in graph.get_operations())
    assert has_loop != unroll, "a recurrent layer no longer reads unroll when it is called"
