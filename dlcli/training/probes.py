"""Tries a model on a few rows, to learn whether splitting a batch, or cutting its padding, changes the result."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from dlcli.columns.base import TokenSequence
from dlcli.columns.inputs import Tensors
from dlcli.data.table import Array
from dlcli.global_state import isolated
from dlcli.model import catalog
from dlcli.model.guards import is_from_keras
from dlcli.patches.fast.batch_norm import uses_batch_statistics
from dlcli.patches.keras_layers import sublayers
from dlcli.patches.methods import patch_method
from dlcli.patches.random_state import seed_states

TOLERANCE = 1e-4  # of how much an output varies from row to row
NOISE = 0.2  # added to weights that start at one value
TEXT_LENGTHS = (4, 7, 12)  # the shortest that a batch is cut to, an odd one and an even one
_FUNCTION_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


class _Observed(NamedTuple):
    """What a model gives for some rows."""

    outputs: list[Array]
    penalty: float


def rows_are_independent(model: Any, rows: Tensors) -> bool:
    """Whether, apart from BatchNormalization, each row's outputs and gradients are the same in any batch."""
    count = len(next(iter(rows.values())))
    if count < 2:
        return False
    parts = [{key: array[piece] for key, array in rows.items()} for piece in (slice(1), slice(1, None))]
    try:
        observe = _observer(model, free_keys=[], with_batch_statistics=False)
        whole = observe(rows)
        first, rest = map(observe, parts)
        count_lookups = _lookup_counter(model)
        looks_up_by_row = np.array_equal(count_lookups(rows), np.sum(list(map(count_lookups, parts)), axis=0))
    except Exception:  # a user's layer may raise anything
        return False
    outputs = [np.concatenate(pair) for pair in zip(first.outputs, rest.outputs, strict=True)]
    penalty = float(np.average([first.penalty, rest.penalty], weights=(1, count - 1)))
    return looks_up_by_row and _agree(whole, _Observed(outputs, penalty))


def ignores_padding(model: Any, rows: Tensors, key: str, text: TokenSequence) -> bool:
    """Whether the outputs stay the same when the input `key` is cut after its batch's last token."""
    observe = _observer(model, free_keys=[key], with_batch_statistics=True)
    tokens = np.unique(rows[key][rows[key] != text.pad_id])
    rng = np.random.default_rng(0)
    for length in (length for length in TEXT_LENGTHS if length < text.length):
        counts = np.array([length, length, length - 1, 1])
        ids = rng.choice(tokens, (len(counts), text.length))
        ids[np.arange(text.length) >= counts[:, None]] = text.pad_id
        others = {name: array[:1].repeat(len(counts), 0) for name, array in rows.items()}  # only the texts vary
        try:
            if not _agree(observe(others | {key: ids}), observe(others | {key: ids[:, :length]})):
                return False
        except Exception:  # such as a Dense layer after Flatten
            return False
    return text.length > TEXT_LENGTHS[0]


def _agree(expected: _Observed, actual: _Observed) -> bool:
    """Outputs that are the same for every row show nothing."""
    pairs = list(zip(expected.outputs, actual.outputs, strict=True))
    if any(first.shape != second.shape for first, second in pairs):
        return False
    spreads = np.array([np.ptp(array, axis=0).max() for array in expected.outputs])
    differences = np.array([np.abs(first - second).max() for first, second in pairs])
    has_same_penalty = np.isclose(expected.penalty, actual.penalty, rtol=TOLERANCE, atol=0)
    return bool(spreads.max() > 0 and np.all(differences <= TOLERANCE * spreads) and has_same_penalty)


def _signature(model: Any, free_keys: list[str]) -> Tensors:
    return {
        key: tf.TensorSpec((None, None) if key in free_keys else tensor.shape, tensor.dtype)
        for key, tensor in model.input.items()
    }


def _observer(model: Any, free_keys: list[str], with_batch_statistics: bool) -> Callable[[Tensors], _Observed]:
    """The model in training, less Keras's random layers. It changes no variable."""
    signature = _signature(model, free_keys)
    generic_weights = _generic_weights(model)

    @tf.function(input_signature=[signature])
    def call(inputs: Any) -> Any:
        with _without_randomness(model, with_batch_statistics), keras.StatelessScope(generic_weights, True) as scope:
            outputs = model(inputs, training=True)
        return tf.nest.flatten(outputs), tf.reduce_sum([tf.reduce_sum(loss) for loss in scope.losses])

    @isolated()
    def observe(arrays: Tensors) -> _Observed:
        outputs, penalty = call({key: arrays[key] for key in signature})
        return _Observed([output.numpy() for output in outputs], float(penalty))

    return observe


def _lookup_counter(model: Any) -> Callable[[Tensors], list[int]]:
    """It counts each embedding's lookups. One that a whole batch shares would be repeated by every shard.

    The model is traced as a shard would trace it, which raises an error if that cannot be done.
    """
    signature = _signature(model, [])
    statistics = [weight for layer in sublayers(model) if uses_batch_statistics(layer) for weight in layer.weights]
    known_state = {id(variable) for variable in [*seed_states(model), *statistics]}

    def call(inputs: Any) -> Any:
        values = {id(variable): tf.convert_to_tensor(variable) for variable in model.variables}
        weights = [values[id(weight)] for weight in model.trainable_weights]
        with (
            tf.GradientTape() as tape,
            keras.StatelessScope([(each, values[id(each)]) for each in model.variables]) as scope,
        ):
            tape.watch(weights)
            outputs = model(inputs, training=True)
        changed = {key: value for key, value in scope.state_mapping.items() if value is not values.get(key)}
        if changed.keys() - known_state:
            raise ValueError("a layer keeps state of its own")
        lookups = [each.indices for each in tape.gradient(outputs, weights) if isinstance(each, tf.IndexedSlices)]
        return [tf.size(indices) for indices in lookups], list(map(tf.identity, changed.values()))

    with isolated():
        traced = tf.function(call).get_concrete_function(signature)
    if any(operation.type in _FUNCTION_CALLS for operation in traced.graph.get_operations()):
        raise ValueError("a layer has a trace of its own, which holds on to what it first read")
    return lambda arrays: [int(count) for count in traced({key: tf.constant(arrays[key]) for key in signature})[0]]


def _generic_weights(model: Any) -> list[tuple[Any, Array]]:
    """Zeros and ones would hide what a trained layer does."""
    rng = np.random.default_rng(0)
    replaced = []
    for weight in model.trainable_weights:
        value = weight.numpy()
        if value.size and value.min() == value.max():
            replaced.append((weight, value + rng.normal(0, NOISE, value.shape).astype(value.dtype)))
    return replaced


@contextmanager
def _without_randomness(model: Any, with_batch_statistics: bool) -> Iterator[None]:
    def in_inference(call: Any, *args: Any, **kwargs: Any) -> Any:
        return call(*args, **kwargs | {"training": False})

    with ExitStack() as stack:
        for layer in sublayers(model):
            is_random = is_from_keras(type(layer)) and bool(seed_states(layer)) and not isinstance(layer, keras.Model)
            is_switched_off = is_random or (uses_batch_statistics(layer) and not with_batch_statistics)
            if is_switched_off and "training" in catalog.call_parameters(type(layer)):
                stack.enter_context(patch_method(layer, "call", in_inference))
        yield
