"""The figures that training reports each epoch, and the one that picks the best epoch."""

from dataclasses import dataclass

from dlcli.config.schema import Config, Training
from dlcli.errors import suggest
from dlcli.evaluation.metric_choice import standard_metrics, stated_metrics
from dlcli.metrics.names import Metric, column_name
from dlcli.model.factory import KerasFactory
from dlcli.model.metrics import metric_mode
from dlcli.targets.base import Target
from dlcli.tasks.base import Task


@dataclass(frozen=True)
class Monitor:
    """What training watches, and which way each figure is better."""

    name: str
    keep: str
    metrics: dict[str, list[Metric]]  # by target
    modes: dict[str, str]  # each figure, and whether 'min' or 'max' is better ('auto' if unknown)
    watched: set[str]  # the figures that decide something: for training itself, for a callback or for a search

    @property
    def known_modes(self) -> dict[str, str]:
        return {column: mode for column, mode in self.modes.items() if mode != "auto"}

    def column(self, target: str, metric: str) -> str:
        return column_name(len(self.metrics), target, metric)

    def watches(self, target: str, metric: str) -> bool:
        """On the training rows or on the validation rows."""
        return not self.watched.isdisjoint(_twins(self.column(target, metric)))

    def gain(self, value: float, over: float | None) -> float:
        if over is None:
            return float("inf")
        return over - value if self.modes[self.name] == "min" else value - over


def _twins(column: str) -> tuple[str, str]:
    return column, f"val_{column}"


def _tracked(config: Config, target: Target, targets: int, watched: set[str]) -> list[Metric]:
    """The metrics that the config names, and the standard ones that something watches."""
    standard = standard_metrics(target)
    metrics = {metric.name: metric for metric in stated_metrics(config, target) or standard[:1]}
    for metric in standard:
        if not watched.isdisjoint(_twins(column_name(targets, target.name, metric.name))):
            metrics[metric.name] = metric
    return list(metrics.values())


def make_monitor(factory: KerasFactory, task: Task, targets: list[Target], has_validation: bool) -> Monitor:
    config = factory.config
    training = config.training
    name = training.monitor or ("val_loss" if has_validation else "loss")
    watched = {name, *config.watched_figures()}
    metrics = {
        target.name: _tracked(config, target, len(targets), watched) if task.returns_predictions else []
        for target in targets
    }
    modes: dict[str, str] = {"loss": "min", **task.step_metrics}
    for target in targets:
        for metric in metrics[target.name]:
            column = column_name(len(targets), target.name, metric.name)
            stated_mode = training.mode if name in _twins(column) else None
            modes[column] = metric_mode(factory, target, metric) or stated_mode or factory.rules.default_mode or "auto"
    if has_validation:
        modes |= {f"val_{column}": mode for column, mode in modes.items()}
    modes[name] = _monitored_mode(training, name, modes, has_validation)
    return Monitor(name, _keep(training, has_validation), metrics, modes, watched)


def _monitored_mode(training: Training, name: str, modes: dict[str, str], has_validation: bool) -> str:
    key = ("training", "monitor")
    if name not in modes:
        needs_validation = name.removeprefix("val_") in modes and not has_validation
        fix = "There is no validation split: set data.split.validation." if needs_validation else suggest(name, modes)
        raise training.error(key, f"training reports no '{name}'. {fix}")
    mode = training.mode or modes[name]
    if mode == "auto":
        raise training.error(key, f"dlcli cannot tell which way '{name}' is better. Set training.mode to min or max.")
    return mode


def _keep(training: Training, has_validation: bool) -> str:
    callback_restores = any(spec.arguments.get("restore_best_weights") for spec in training.callbacks)
    if callback_restores and training.keep == "best":
        raise training.error(
            ("training", "keep"), "a callback with restore_best_weights already picks the weights. Keep one of the two."
        )
    return training.keep or ("best" if has_validation and not callback_restores else "last")
