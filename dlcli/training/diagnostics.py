"""Each layer's gradient, update and dead units, measured on a trial step that is then undone."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np

from dlcli.data.table import Array
from dlcli.evaluation.diagnostics import LayerDiagnostics
from dlcli.model.optimizer import unwrap_optimizer
from dlcli.patches.methods import patch_method
from dlcli.tasks.step import Batch
from dlcli.training.batches import BatchLoader
from dlcli.training.engine import Engine
from dlcli.training.state import TrainingState

PROBE_ROWS = 512


@contextmanager
def _watching(layers: dict[str, keras.Layer]) -> Iterator[dict[str, float]]:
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


def measure(state: TrainingState, loader: BatchLoader, seed: int, batch_size: int) -> list[LayerDiagnostics]:
    engine = state.engine
    saved = state.snapshot()
    order = loader.order(seed, 0)
    layers = {
        path: layer
        for path, layer in engine.network.layers.items()
        if layer.trainable_weights or isinstance(layer, keras.layers.Activation | keras.layers.ReLU)
    }
    with _watching(layers) as dead:
        engine.model(loader.batch(order[: min(PROBE_ROWS, engine.plan.scoring_rows)]).inputs, training=False)
    squares = _trial_step(engine, loader.batch(order[:batch_size]))
    state.rewind(saved)
    rows = []
    for path, layer in layers.items():
        own = [squares[id(weight)] for weight in layer.trainable_weights if id(weight) in squares]
        gradient, update, size = np.sqrt(np.sum(own, axis=0)).tolist() if own else [np.nan] * 3
        rows.append(
            LayerDiagnostics(
                epoch=state.progress.epoch,
                layer=path,
                gradient_norm=gradient,
                update_ratio=update / size if size else np.nan,
                dead_units=dead.get(path, np.nan),
            )
        )
    return rows


def _trial_step(engine: Engine, batch: Batch) -> dict[int, Array]:
    """By each weight's id, the squared norms of its gradient, of its update and of itself."""
    before = [weight.numpy() for weight in engine.weights]
    gradients = engine.gradient_norms(batch)
    for _ in range(unwrap_optimizer(engine.optimizers.first).gradient_accumulation_steps or 1):
        engine.run_batch(batch)
    return {
        id(weight): np.array([gradient, np.linalg.norm(weight.numpy() - old), np.linalg.norm(old)], float) ** 2
        for weight, gradient, old in zip(engine.weights, gradients, before, strict=True)
    }
