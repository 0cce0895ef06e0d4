"""The figures that training reports each epoch, and the one that picks the best epoch."""

from dataclasses import dataclass

from dlcli.config.code import is_code
from dlcli.config.schema import Config
from dlcli.data.targets import Target
from dlcli.errors import suggest
from dlcli.evaluation import names
from dlcli.evaluation.direction import lower_is_better
from dlcli.evaluation.names import Metric


@dataclass(frozen=True)
class Monitor:
    name: str
    keep: str
    metrics: dict[str, list[Metric]]  # by target
    modes: dict[str, str]  # each figure, and whether 'min' or 'max' is better ('auto' if unknown)

    def column(self, target: str, metric: str) -> str:
        return _column(len(self.metrics), target, metric)

    def gain(self, value: float, over: float | None) -> float:
        return float("inf") if over is None else over - value if self.modes[self.name] == "min" else value - over


def _column(targets: int, target: str, metric: str) -> str:
    return metric if targets == 1 else f"{target}_{metric}"


def make_monitor(config: Config, targets: list[Target], has_validation: bool) -> Monitor:
    training, key = config.training, ("training", "monitor")
    name = training.monitor or ("val_loss" if has_validation else "loss")
    watched = {
        name,
        config.tune and config.tune.metric,
        *(
            spec.arguments.get("monitor")
            for spec in training.callbacks
            if isinstance(spec.arguments.get("monitor"), str)
        ),
    }
    metrics, modes = {}, {"loss": "min"}
    for target in targets:
        stated = names.stated(config, target) or names.standard(target)[:1]
        columns = {
            metric.name: _column(len(targets), target.name, metric.name)
            for metric in (*stated, *names.standard(target))
        }
        extra = [
            metric
            for metric in names.standard(target)
            if {columns[metric.name], f"val_{columns[metric.name]}"} & watched
        ]
        metrics[target.name] = list({metric.name: metric for metric in (*stated, *extra)}.values())
        for metric in metrics[target.name]:
            formula = metric.formula or names.snake_case(metric.spec.type.rpartition(":")[2] if metric.spec else "")
            is_own = metric.spec and is_code(metric.spec.type)
            modes[columns[metric.name]] = "min" if lower_is_better(formula) else "auto" if is_own else "max"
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
    return Monitor(name, training.keep or ("best" if has_validation and not restores else "last"), metrics, modes)
