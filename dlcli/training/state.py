"""Everything that changes as a run trains, and the checkpoint that holds it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from dlcli.data.table import Array
from dlcli.evaluation.diagnostics import LayerDiagnostics
from dlcli.model import catalog
from dlcli.rundir.directory import RunDir
from dlcli.rundir.migration import upgrade_tensor_name
from dlcli.rundir.record import FORMAT
from dlcli.rundir.tensors import write_tensors
from dlcli.tasks.step import StepResult
from dlcli.training.engine import Engine
from dlcli.training.tracking import TrackedMetrics


@dataclass
class Progress:
    """How far training has got, and what it has seen on the way."""

    epoch: int = 0  # how many are complete
    step: int = 0  # in the next one
    loss_sum: float = 0.0
    loss_rows: int = 0
    metric_sums: dict[str, float] = field(default_factory=dict)  # of the task's own metrics, over the same rows
    seconds: float = 0.0
    best: float | None = None
    best_epoch: int = 0
    improved_epoch: int = 0  # the last one that beat `improved` by min_delta
    improved: float | None = None
    stopped_early: bool = False
    epoch_zero: dict[str, float] = field(default_factory=dict)  # the figures of the weights from training.init_from
    history: list[dict[str, float]] = field(default_factory=list)
    diagnostics: list[LayerDiagnostics] = field(default_factory=list)

    def add_steps(self, results: StepResult, rows_each: int) -> None:
        """Steps that float16 skipped do not count in the means."""
        counts = np.isfinite(results.loss)
        self.loss_sum += float(results.loss[counts].sum(dtype=float)) * rows_each
        self.loss_rows += int(counts.sum()) * rows_each
        for name, values in results.metrics.items():
            total = float(values[counts].sum(dtype=float)) * rows_each
            self.metric_sums[name] = self.metric_sums.get(name, 0.0) + total
        self.step += len(results.loss)

    def means(self, if_empty: float) -> dict[str, float]:
        """Of the loss and the task's own metrics, over this epoch so far."""
        sums = {"loss": self.loss_sum, **self.metric_sums}
        return {name: total / self.loss_rows if self.loss_rows else if_empty for name, total in sums.items()}

    def next_epoch(self) -> None:
        self.epoch += 1
        self.step = self.loss_rows = 0
        self.loss_sum = 0.0
        self.metric_sums = {}


@dataclass
class TrainingState:
    """All that a checkpoint must hold for training to go on exactly."""

    engine: Engine
    metrics: list[TrackedMetrics]
    callbacks: list[Any]
    progress: Progress = field(default_factory=Progress)
    best_weights: list[Array] = field(default_factory=list)  # in the order of the model's weights

    @property
    def variables(self) -> list[Any]:
        """The model's include its random state."""
        return [*self.engine.model.variables, *self.engine.optimizers.variables]

    def snapshot(self) -> list[Array]:
        return [np.asarray(variable.numpy()) for variable in self.variables]

    def rewind(self, snapshot: list[Array]) -> None:
        for variable, value in zip(self.variables, snapshot, strict=True):
            variable.assign(value)
        self.engine.devices.separate_seeds(self.engine.model)

    def save(self, file: Path) -> None:
        lists = {"variables": self.snapshot(), "best": self.best_weights}
        callbacks = []
        for index, callback in enumerate(self.callbacks):
            attributes, own_lists = _callback_state(callback)
            callbacks.append(attributes)
            lists |= {f"callback/{index}/{name}": arrays for name, arrays in own_lists.items()}
        tensors = {f"{name}/{index}": array for name, arrays in lists.items() for index, array in enumerate(arrays)}
        for index, tracked in enumerate(self.metrics):
            tensors |= {f"metrics/{index}/{name}": array for name, array in tracked.state.state().items()}
        saved = {"format": FORMAT, "position": asdict(self.progress), "callbacks": callbacks}
        write_tensors(file, tensors, {"state": json.dumps(saved)})

    def restore(self, run: RunDir, path: Path) -> None:
        with run.reading(path), safe_open(path, "np") as file:
            saved = json.loads(file.metadata()["state"])
            tensors = {upgrade_tensor_name(saved, name): array for name, array in load_file(path).items()}
            self.progress = Progress(**saved["position"])
            self.best_weights = _as_list(_under(tensors, "best"))
            self.rewind(_as_list(_under(tensors, "variables")))
            if self.progress.step:  # between epochs, the metrics are empty
                for index, tracked in enumerate(self.metrics):
                    tracked.state.restore(_under(tensors, f"metrics/{index}"))
            for index, (callback, attributes) in enumerate(zip(self.callbacks, saved["callbacks"], strict=False)):
                own = _under(tensors, f"callback/{index}")
                lists = {name: _as_list(_under(own, name)) for name in {path.partition("/")[0] for path in own}}
                vars(callback).update(attributes | lists)


def _under(tensors: dict[str, Array], folder: str) -> dict[str, Array]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}


def _as_list(tensors: dict[str, Array]) -> list[Array]:
    return [tensors[str(index)] for index in range(len(tensors))]


def _callback_state(callback: Any) -> tuple[dict[str, object], dict[str, list[Array]]]:
    """Its plain attributes and its lists of arrays, less the arguments of Keras's own callbacks."""
    is_keras = type(callback).__module__.startswith("keras.")
    skipped = {"params", "keys", "append_header", *(catalog.parameters(type(callback))[0] if is_keras else ())}
    plain, lists = {}, {}
    for name, value in vars(callback).items():
        if name in skipped or (is_keras and (name[0] == "_" or isinstance(value, str | dict))):
            continue
        if isinstance(value, list) and value and all(isinstance(item, np.ndarray) for item in value):
            lists[name] = value
            continue
        try:
            plain[name] = json.loads(json.dumps(value, default=lambda number: number.item()))
        except (TypeError, AttributeError, ValueError):
            continue  # a model, a file or a function: on_train_begin sets these up
    return plain, lists
