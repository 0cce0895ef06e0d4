"""What dlcli assumes about the insides of Keras's metrics and losses."""

import keras

from dlcli.patches.keras_metrics import declared_mode, is_keras_loss, wrapped_function


def test_metrics_declare_which_way_is_better():
    modes = [declared_mode(keras.metrics.AUC()), declared_mode(keras.metrics.MeanSquaredError())]
    assert modes == ["max", "min"], "metrics no longer keep 'up' or 'down' in _direction"
    assert declared_mode(keras.metrics.Sum()) is None


def test_a_wrapper_keeps_its_function():
    metric = keras.metrics.MeanMetricWrapper(keras.metrics.binary_accuracy)
    assert wrapped_function(metric) is keras.metrics.binary_accuracy, "MeanMetricWrapper._fn has changed"


def test_losses_are_told_from_metrics_by_their_module():
    assert is_keras_loss(keras.losses.Huber), "Keras's losses have left keras.src.losses"
    assert is_keras_loss(keras.metrics.log_cosh), "Keras's loss functions have left keras.src.losses"
    assert not is_keras_loss(keras.metrics.binary_accuracy)
