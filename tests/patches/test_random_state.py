"""Where Keras and TensorFlow keep their global random state."""

import keras
import pytest
import tensorflow as tf

from dlcli.global_state import isolated
from dlcli.patches import random_state


@pytest.fixture(autouse=True)
def own_state():
    with isolated():
        yield


def test_keras_goes_on_drawing_where_it_was():
    keras.utils.set_random_seed(1)
    expected = [float(keras.random.normal(())) for _ in range(2)]
    keras.utils.set_random_seed(1)
    first = float(keras.random.normal(()))
    with random_state.keras_globals_preserved():
        keras.utils.set_random_seed(2)
        keras.random.normal(())
    assert [first, float(keras.random.normal(()))] == expected, "Keras keeps its global seed generator elsewhere"


def test_the_global_seed_and_dtype_policy_come_back():
    from keras.src.utils.rng_utils import get_random_seed

    keras.utils.set_random_seed(1)
    with random_state.keras_globals_preserved():
        keras.utils.set_random_seed(2)
        keras.config.set_dtype_policy("mixed_float16")
    assert get_random_seed() == 1, "Keras keeps its global seed elsewhere"
    assert keras.config.dtype_policy().name == "float32", "Keras keeps its global dtype policy elsewhere"


def test_unseeded_calls_draw_from_the_generator_that_is_set():
    random_state.set_global_seed_generator(keras.random.SeedGenerator(7))
    expected = keras.random.normal((), seed=keras.random.SeedGenerator(7))
    assert float(keras.random.normal(())) == float(expected), "Keras keeps its global seed generator elsewhere"


def test_tensorflow_goes_on_drawing_where_it_was():
    tf.random.set_seed(1)
    expected = [float(tf.random.normal(())) for _ in range(2)]
    tf.random.set_seed(1)
    first = float(tf.random.normal(()))
    with random_state.tensorflow_random_preserved():
        tf.random.normal(())
        tf.random.set_seed(2)
    assert [first, float(tf.random.normal(()))] == expected, "the eager context's _seed or _rng has changed"


def test_each_random_layer_has_a_state_of_a_seed_and_a_count():
    layers = [keras.layers.Dense(2), keras.layers.Dropout(0.5, seed=3), keras.layers.GaussianNoise(1, seed=4)]
    model = keras.Sequential([keras.Input((2,)), *layers])
    states = [state.numpy().tolist() for state in random_state.seed_states(model)]
    assert states == [[3, 0], [4, 0]], "a SeedGenerator's variable has another name or form"
