"""The figures that training reports each epoch, and the one that picks the best epoch."""

from dataclasses import dataclass

from dlcli.config.schema import Config
from dlcli.errors import suggest
from dlcli.metrics import names
from dlcli.metrics.names import Metric
from dlcli.model.factory import KerasFactory
from dlcli.model.metrics import metric_mode
from dlcli.targets.base import Target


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
        return names.column_name(len(self.metrics), target, metric)

    def watches(self, target: str, metric: str) -> bool:
        """On the training rows or on the validation rows."""
        return not self.watched.isdisjoint(_twins(self.column(target, metric)))

    def gain(self, value: float, over: float | None) -> float:
        if over is None:
            return float("inf")
        return over - value if self.modes[self.name] == "min" else value - over


def _twins(column: str) -> tuple[str, str]:
    return column, f"val_{column}"


def _watched(config: Config, monitor: str) -> set[str]:
    stated = [spec.arguments.get("monitor") for spec in config.training.callbacks]
    if config.tune:
        stated.append(config.tune.metric)
    return {monitor, *(name for name in stated if isinstance(name, str))}


def _tracked(config: Config, target: Target, targets: int, watched: set[str]) -> list[Metric]:
    """The metrics that the config names, and the standard ones that something watches."""
    standard = names.standard(target)
    metrics = {metric.name: metric for metric in names.stated(config, target) or standard[:1]}
    for metric in standard:
        if not watched.isdisjoint(_twins(names.column_name(targets, target.name, metric.name))):
            metrics[metric.name] = metric
    return list(metrics.values())


def make_monitor(factory: KerasFactory, targets: list[Target], has_validation: bool) -> Monitor:
    config = factory.config
    training = config.training
    key = ("training", "monitor")
    name = training.monitor or ("val_loss" if has_validation else "loss")
    watched = _watched(config, name)
    metrics = {target.name: _tracked(config, target, len(targets), watched) for target in targets}
    modes = {"loss": "min"}
    for target in targets:
        for metric in metrics[target.name]:
            column = names.column_name(len(targets), target.name, metric.name)
            mode: str | None = metric_mode(factory, target, metric)
            if name in _twins(column):
                mode = mode or training.mode
            if factory.revision == 1:  # there, a metric that is watched with no mode is one to minimise
                mode = mode or "min"
            modes[column] = mode or "auto"
    if has_validation:
        modes |= {f"val_{column}": mode for column, mode in modes.items()}
    if name not in modes:
        fix = (
            "There is no validation split: set data.split.validation."
            if name[4:] in modes and not has_validation
            else suggest(name, modes)
        )
        raise config.error(key, f"training reports no '{name}'. {fix}")
    modes[name] = training.mode or modes[name]
    if modes[name] == "auto":
        raise config.error(key, f"dlcli cannot tell which way '{name}' is better. Set training.mode to min or max.")
    restores = any(spec.arguments.get("restore_best_weights") for spec in training.callbacks)
    if restores and training.keep == "best":
        raise config.error(
            ("training", "keep"), "a callback with restore_best_weights already picks the weights. Keep one of the two."
        )
    keep = training.keep or ("best" if has_validation and not restores else "last")
    return Monitor(name, keep, metrics, modes, watched)
