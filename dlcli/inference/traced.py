"""A Keras model as one traced function of NumPy arrays, with `training=False` fixed inside."""

from collections.abc import Mapping, Sequence
from typing import Any

from dlcli import backend, placement
from dlcli.config.code import outside_references
from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.global_state import isolated

backend.load()
import keras  # noqa: E402
import tensorflow as tf  # noqa: E402


class TracedModel:
    """Takes packed arrays, and gives the outputs that `keys` name."""

    def __init__(self, model: Any, keys: Sequence[str], config: Config, cut_inputs: Sequence[str] = ()) -> None:
        """It takes the `cut_inputs` at any length."""
        has_own_code = bool(outside_references(config))
        seed_generator = keras.random.SeedGenerator(config.seed) if has_own_code else None

        def predict(*arrays: Any) -> list[Any]:
            with isolated(seed_generator):
                outputs = model(dict(zip(self.names, arrays, strict=True)), training=False)
            return [outputs[key] for key in keys] if isinstance(outputs, dict) else [outputs]

        self.model = model
        self.device = config.runtime.device
        self.keys = list(keys)
        self.names = list(model.input)
        self.signature = [
            tf.TensorSpec((None, None) if name in cut_inputs else tensor.shape, tensor.dtype, name)
            for name, tensor in model.input.items()
        ]
        self.function = tf.function(predict, self.signature, autograph=has_own_code)
        self._call = predict if config.runtime.compile == "eager" else self.function

    def __call__(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return self._run(arrays, self.device)

    def on_cpu(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """To check an export against: a GPU picks its algorithms, and so its rounding, by their speed."""
        return self._run(arrays, "cpu")

    def _run(self, arrays: Mapping[str, Array], device: str) -> dict[str, Array]:
        with placement.placed(device):
            outputs = self._call(*(tf.convert_to_tensor(arrays[name]) for name in self.names))
        return {key: output.numpy() for key, output in zip(self.keys, outputs, strict=True)}
