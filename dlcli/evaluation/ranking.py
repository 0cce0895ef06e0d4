"""Which way a finished run's result is better, read from the run's files with no Keras."""

import re
from typing import Any

import yaml

from dlcli.metrics.direction import mode_of
from dlcli.metrics.names import column_name, default_name
from dlcli.rundir.directory import RunDir


def result_mode(run: RunDir, column: str) -> str | None:
    """'min' or 'max' for a metric as history.csv would call it. None if the run does not know, or lacks the metric."""
    if recorded := run.record().modes.get(column):
        return recorded
    scored: dict[str, Any] = next(iter(run.metrics().values()), {})
    for target, scores in scored.items():
        for name in scores:
            own = column_name(len(scored), target, name)
            if column in (own, f"val_{own}", f"val_{target}_{name}"):
                with run.reading(run.config) as file:
                    config = yaml.load(file.read_bytes(), yaml.CBaseLoader)
                return _mode_by_type(config, target, name, scores) or _stated_mode(config, own)
    return None


def _specs(stated: Any) -> list[dict[str, Any]]:
    items = stated if isinstance(stated, list) else [stated]
    return [item if isinstance(item, dict) else {"type": item} for item in items if item]


def _mode_by_type(config: dict[str, Any], target: str, name: str, scores: dict[str, Any]) -> str | None:
    stated = config.get("metrics", [])
    if isinstance(stated, dict):
        stated = stated.get(target, [])
    if f"{name}_2" in scores and mode_of(name):  # a standard metric keeps its name, and a namesake is numbered
        return mode_of(name)
    for wanted in (name, re.sub(r"_\d+$", "", name)):
        types = [spec["type"] for spec in _specs(stated) if spec.get("name", default_name(spec["type"])) == wanted]
        if types:
            return _metric_or_loss_mode(config, target, types[-1])
    return mode_of(name)


def _metric_or_loss_mode(config: dict[str, Any], target: str, metric_type: str) -> str | None:
    if mode := mode_of(metric_type):
        return mode
    return "min" if metric_type == _loss_type(config, target) else None


def _loss_type(config: dict[str, Any], target: str) -> str | None:
    loss = config.get("loss")
    if isinstance(loss, dict):
        loss = loss.get(target, loss)
    return loss.get("type") if isinstance(loss, dict) else loss


def _stated_mode(config: dict[str, Any], column: str) -> str | None:
    """The mode under which training, or one of its callbacks, watched the metric."""
    training = config.get("training", {})
    for watcher in (training, *_specs(training.get("callbacks"))):
        if watcher.get("monitor") in (column, f"val_{column}") and watcher.get("mode") in ("min", "max"):
            return str(watcher["mode"])
    return None
