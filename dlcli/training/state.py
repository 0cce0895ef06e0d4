"""Everything that changes as a run trains, and the checkpoint that holds it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from dlcli.data.table import Array
from dlcli.metrics.state import MetricState
from dlcli.model import catalog
from dlcli.rundir.directory import RunDir
from dlcli.rundir.tensors import write_tensors
from dlcli.training.engine import Engine


@dataclass
class Progress:
    epoch: int = 0  # how many are complete
    step: int = 0  # in the next one
    loss_sum: float = 0.0
    loss_rows: int = 0
    seconds: float = 0.0
    best: float | None = None
    best_epoch: int = 0
    improved_epoch: int = 0  # the last one that beat `improved` by min_delta
    improved: float | None = None
    stopped_early: bool = False
    epoch_zero: dict[str, float] = field(default_factory=dict)  # the figures of the weights from training.init_from
    history: list[dict[str, float]] = field(default_factory=list)
    diagnostics: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class TrainingState:
    engine: Engine
    tallies: list[MetricState]
    callbacks: list[Any]
    position: Progress = field(default_factory=Progress)
    best_weights: list[Array] = field(default_factory=list)  # in the order of the model's weights

    @property
    def variables(self) -> list[Any]:
        """The model's include its random state."""
        return [*self.engine.model.variables, *self.engine.updater.variables]

    def snapshot(self) -> list[Array]:
        return [np.asarray(variable.numpy()) for variable in self.variables]

    def rewind(self, snapshot: list[Array]) -> None:
        for variable, value in zip(self.variables, snapshot, strict=True):
            variable.assign(value)
        self.engine.devices.separate_seeds(self.engine.model)

    def save(self, run: RunDir) -> None:
        groups = {"variables": self.snapshot(), "best": self.best_weights}
        attributes = []
        for index, callback in enumerate(self.callbacks):
            plain, lists = _callback_state(callback)
            attributes.append(plain)
            groups |= {f"callback/{index}/{name}": arrays for name, arrays in lists.items()}
        tensors = {f"{group}/{index}": array for group, arrays in groups.items() for index, array in enumerate(arrays)}
        tensors |= {
            f"tally/{index}/{name}": array
            for index, tally in enumerate(self.tallies)
            for name, array in tally.state().items()
        }
        write_tensors(
            run.checkpoint, tensors, {"state": json.dumps({"position": asdict(self.position), "callbacks": attributes})}
        )

    def restore(self, run: RunDir) -> None:
        with run.reading(run.checkpoint), safe_open(run.checkpoint, "np") as file:
            saved, tensors = json.loads(file.metadata()["state"]), load_file(run.checkpoint)

            def under(prefix: str) -> dict[str, Array]:
                return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}

            def listed(prefix: str) -> list[Array]:
                arrays = under(prefix)
                return [arrays[str(index)] for index in range(len(arrays))]

            self.position, self.best_weights = Progress(**saved["position"]), listed("best/")
            self.rewind(listed("variables/"))
            for index, tally in enumerate(self.tallies if self.position.step else []):  # between epochs they are empty
                tally.restore(under(f"tally/{index}/"))
            for index, callback in enumerate(self.callbacks[: len(saved["callbacks"])]):
                lists = {name.partition("/")[0] for name in under(f"callback/{index}/")}
                vars(callback).update(
                    saved["callbacks"][index] | {name: listed(f"callback/{index}/{name}/") for name in lists}
                )


def _callback_state(callback: Any) -> tuple[dict[str, Any], dict[str, list[Array]]]:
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
