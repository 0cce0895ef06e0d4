"""Makes cuDNN's LSTM and GRU give what the CPU gives, for any mask.

cuDNN takes only a length for each row, of 1 or more, and gives zeros after it. Keras's own loop takes any mask, keeps
the state over a masked step, and repeats the last output there. So each row's present steps are moved to its front,
cuDNN runs on those, and its outputs are put back where the loop would have them.
"""

from functools import partial
from typing import Any

from dlcli import backend

backend.load()
import keras  # noqa: E402
import tensorflow as tf  # noqa: E402
from keras.src.backend import cudnn_ok  # noqa: E402


def uses_cudnn(layer: Any) -> bool:
    """Keras chooses cuDNN whenever a GPU is visible, even for a layer that is placed on the CPU."""
    if not isinstance(layer, keras.layers.LSTM | keras.layers.GRU):
        return False
    if not layer.use_cudnn or layer.recurrent_dropout:
        return False
    cell = layer.cell
    reset_after = getattr(cell, "reset_after", None)
    return bool(cudnn_ok(cell.activation, cell.recurrent_activation, layer.unroll, cell.use_bias, reset_after))


def allow_any_mask(layer: Any) -> None:
    """For the rest of this layer's life. Nothing of it is saved with the model."""
    vars(layer)["inner_loop"] = partial(_inner_loop, layer)  # not setattr: a built layer is locked


def _inner_loop(layer: Any, sequences: Any, initial_state: Any, mask: Any, training: bool = False) -> Any:
    """Returns the last output, every step's output, and the last state."""
    original = partial(type(layer).inner_loop, layer)
    mask = keras.tree.flatten(mask)[0]
    if mask is None or not uses_cudnn(layer):
        return original(sequences, initial_state, mask, training=training)

    steps = tf.shape(sequences, tf.int64)[1]
    is_present = tf.reshape(tf.cast(mask, tf.bool), tf.shape(sequences)[:2])  # (batch, steps)
    lengths = tf.reduce_sum(tf.cast(is_present, tf.int64), 1, keepdims=True)  # (batch, 1)
    is_read = tf.range(steps) < tf.maximum(lengths, 1)  # an empty row reads one step, whose results are dropped
    packed = _present_first(sequences, is_present)
    last_output, outputs, states = original(packed, initial_state, is_read, training=training)

    has_steps = lengths > 0
    states = [tf.where(has_steps, new, old) for new, old in zip(states, initial_state, strict=True)]
    if layer.go_backwards:  # outputs come in the order of reading
        is_present = tf.reverse(is_present, [1])
    read_so_far = tf.cumsum(tf.cast(is_present, tf.int64), 1)
    has_output = is_present if layer.zero_output_for_mask else read_so_far > 0
    last_output = _zero_unless(has_output[:, -1], last_output)
    if not layer.return_sequences:
        return last_output, last_output[:, None], states

    first_output = steps - lengths if layer.go_backwards else 0  # read backwards, the padding comes first
    latest_output = tf.maximum(first_output + read_so_far - 1, 0)
    outputs = tf.gather(outputs, latest_output, batch_dims=1)
    outputs = tf.ensure_shape(outputs, (*sequences.shape[:2], layer.units))
    return last_output, _zero_unless(has_output, outputs), states


def _present_first(sequences: Any, is_present: Any) -> Any:
    """Each row's present steps, in their order, and then the others."""
    steps = tf.cast(tf.shape(sequences)[1], tf.float32)
    places = tf.range(steps) + tf.where(is_present, 0.0, steps)
    packed = tf.gather(sequences, tf.argsort(places, axis=1), batch_dims=1)
    return tf.ensure_shape(packed, sequences.shape)


def _zero_unless(is_kept: Any, values: Any) -> Any:
    return tf.where(is_kept[..., None], values, tf.zeros((), values.dtype))
