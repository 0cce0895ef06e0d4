"""What dlcli assumes about the insides of Keras's optimizers."""

import keras
import pytest
import tensorflow as tf

from dlcli.patches import keras_optimizers


def test_moving_averages_are_in_the_order_of_the_variables():
    variables = [keras.Variable([1.0]), keras.Variable([2.0, 3.0])]
    optimizer = keras.optimizers.SGD(use_ema=True)
    optimizer.apply([keras.ops.zeros(1), keras.ops.zeros(2)], variables)
    averages = [average.numpy().tolist() for average in keras_optimizers.moving_averages(optimizer)]
    assert averages == [[1.0], [2.0, 3.0]], "Optimizer._model_variables_moving_average has changed"
    assert keras_optimizers.moving_averages(keras.optimizers.SGD()) == []


def test_only_a_schedule_replaces_the_source_of_the_learning_rate():
    optimizer = keras.optimizers.SGD()
    source = keras_optimizers.learning_rate_source(optimizer)
    optimizer.learning_rate = 0.5
    assert keras_optimizers.learning_rate_source(optimizer) is source, "a number now replaces _learning_rate"
    schedule = keras.optimizers.schedules.CosineDecay(0.1, 10)
    optimizer.learning_rate = schedule
    assert keras_optimizers.learning_rate_source(optimizer) is schedule, "a schedule is no longer in _learning_rate"


def test_exclusions_from_weight_decay_can_be_noticed():
    optimizer = keras.optimizers.AdamW()
    optimizer.exclude_from_weight_decay(var_list=[keras.Variable([1.0])], var_names=["bias"])
    variables = keras_optimizers.variables_without_weight_decay(optimizer)
    assert variables, "Optimizer._exclude_from_weight_decay has changed"
    assert keras_optimizers.names_without_weight_decay(optimizer), "_exclude_from_weight_decay_pattern has changed"
    optimizer.exclude_from_weight_decay(var_list=[keras.Variable([1.0])])
    is_replaced = keras_optimizers.variables_without_weight_decay(optimizer) is not variables
    assert is_replaced, "exclude_from_weight_decay now changes its set in place"


@pytest.mark.parametrize(("value", "is_applied"), [(1.0, True), (float("inf"), False)])
def test_loss_scaling_checks_an_embedding_s_rows_without_spreading_them(value, is_applied):
    table = keras.Variable("zeros", (3, 1))
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD())
    optimizer.build([table])
    keras_optimizers.check_only_touched_rows(optimizer)

    @tf.function
    def step():
        optimizer.apply([tf.IndexedSlices(tf.constant([[value]]), tf.constant([1]), tf.constant([3, 1]))], [table])

    step()
    assert table.numpy().any() == is_applied
    operations = {operation.type for operation in step.get_concrete_function().graph.get_operations()}
    assert "TensorScatterUpdate" not in operations, "Keras no longer checks gradients through check_finite"
