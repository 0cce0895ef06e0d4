"""What lets a machine with no GPU take the paths that one with a GPU would."""

import tensorflow as tf


def show_gpu(monkeypatch, count=1):
    """dlcli and Keras see so many GPUs. They are logical CPUs, and TensorFlow itself knows that."""
    gpus = [tf.config.LogicalDevice(f"/device:CPU:{index}", "GPU") for index in range(count)]

    def with_gpus(list_devices):
        return lambda kind=None: gpus if kind == "GPU" else list_devices(kind)

    for name in ("get_visible_devices", "list_logical_devices"):
        monkeypatch.setattr(tf.config, name, with_gpus(getattr(tf.config, name)))
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": (8, 0)})


def stand_in_for_cudnn(monkeypatch):
    """Returns a list that grows with each use of cuDNN. Keras's own code around the operation stays as it is."""
    uses = []

    def operation(**arguments):
        uses.append(arguments["rnn_mode"])
        return _cudnn_rnn(**arguments)

    monkeypatch.setattr(tf.raw_ops, "CudnnRNNV3", operation)
    return uses


def _cudnn_rnn(input, input_h, input_c, params, is_training, rnn_mode, sequence_lengths, time_major):
    """As documented: a row is read up to its length, which is at least 1, and its outputs after that are zeros."""
    assert not time_major
    tf.debugging.assert_positive(sequence_lengths)
    width = input.shape[-1]
    units = input_h.shape[-1]
    size = units * (4 if rnn_mode == "lstm" else 3)
    kernel, recurrent, bias, recurrent_bias = tf.split(params, [size * width, size * units, size, size])
    kernel = tf.transpose(tf.reshape(kernel, (size, width)))
    recurrent = tf.transpose(tf.reshape(recurrent, (size, units)))
    cell = _lstm_cell if rnn_mode == "lstm" else _gru_cell
    hidden = input_h[:, 0]
    carry = input_c[:, 0] if rnn_mode == "lstm" else hidden
    outputs = []
    for step in range(input.shape[1]):
        is_read = (step < sequence_lengths)[:, None]
        new_hidden, new_carry = cell(input[:, step] @ kernel + bias, hidden @ recurrent + recurrent_bias, carry)
        hidden = tf.where(is_read, new_hidden, hidden)
        carry = tf.where(is_read, new_carry, carry)
        outputs.append(tf.where(is_read, new_hidden, tf.zeros_like(hidden)))
    return tf.stack(outputs, 1), hidden[:, None], carry[:, None], None, None


def _lstm_cell(from_input, from_hidden, carry):
    entry, forget, candidate, output = tf.split(from_input + from_hidden, 4, 1)
    carry = tf.sigmoid(forget) * carry + tf.sigmoid(entry) * tf.tanh(candidate)
    return tf.sigmoid(output) * tf.tanh(carry), carry


def _gru_cell(from_input, from_hidden, hidden):
    *input_gates, input_candidate = tf.split(from_input, 3, 1)
    *hidden_gates, hidden_candidate = tf.split(from_hidden, 3, 1)
    reset, update = (tf.sigmoid(first + second) for first, second in zip(input_gates, hidden_gates, strict=True))
    if not tf.sysconfig.get_build_info()["is_cuda_build"]:  # Keras then leaves the gates in its own order
        reset, update = update, reset
    hidden = update * hidden + (1 - update) * tf.tanh(input_candidate + reset * hidden_candidate)
    return hidden, hidden
