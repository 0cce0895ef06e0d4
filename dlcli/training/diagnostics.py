"""Each layer's gradient, update and dead units, measured on a trial step that is then undone."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np

from dlcli.model.optimizer import inner
from dlcli.model.patching import patch_method
from dlcli.training.batches import BatchLoader
from dlcli.training.state import TrainingState

PROBE_ROWS = 512


@contextmanager
def _watching(layers: dict[str, Any]) -> Iterator[dict[str, float]]:
    """Yields, for each layer that is called, the share of its units that were 0 for every row."""
    dead: dict[str, float] = {}

    def watched(path: str, call: Any, *args: Any, **kwargs: Any) -> Any:
        result = call(*args, **kwargs)
        if hasattr(first := keras.tree.flatten(result)[0], "numpy"):
            dead[path] = float(np.mean(~first.numpy().reshape(-1, first.shape[-1]).any(0)))
        return result

    with ExitStack() as stack:
        for path, layer in layers.items():
            stack.enter_context(patch_method(layer, "call", partial(watched, path)))
        yield dead


def measure(
    state: TrainingState, feed: BatchLoader, layers: dict[str, Any], seed: int, batch_size: int
) -> list[dict[str, Any]]:
    engine, saved, order = state.engine, state.snapshot(), feed.order(seed, 0)
    layers = {
        path: layer
        for path, layer in layers.items()
        if layer.trainable_weights or isinstance(layer, keras.layers.Activation | keras.layers.ReLU)
    }
    with _watching(layers) as dead:
        engine.model(feed.batch(order[: min(PROBE_ROWS, engine.plan.scoring_rows)])["x"], training=False)
    batch, before = feed.batch(order[:batch_size]), [weight.numpy() for weight in engine.weights]
    gradients = engine.gradient_norms(batch)
    for _ in range(inner(engine.optimizer).gradient_accumulation_steps or 1):
        engine.run_batch(batch)
    squares = {
        id(weight): np.array([gradient, np.linalg.norm(weight.numpy() - old), np.linalg.norm(old)], float) ** 2
        for weight, gradient, old in zip(engine.weights, gradients, before, strict=True)
    }
    state.rewind(saved)
    rows = []
    for path, layer in layers.items():
        own = [squares[id(weight)] for weight in layer.trainable_weights if id(weight) in squares]
        gradient, update, size = np.sqrt(np.sum(own, axis=0)).tolist() if own else [np.nan] * 3
        rows.append(
            {
                "epoch": state.position.epoch,
                "layer": path,
                "gradient_norm": gradient,
                "update_ratio": update / size if size else np.nan,
                "dead_units": dead.get(path, np.nan),
            }
        )
    return rows
