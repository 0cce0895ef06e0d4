"""Which way a finished run's result is better, read from the run's files with no Keras."""

import re
from typing import Any, TypedDict, cast

import yaml

from dlcli.metrics.direction import mode_of
from dlcli.metrics.names import column_name, default_name
from dlcli.rundir.directory import RunDir
from dlcli.rundir.scores import SplitScores, TargetScores


class _Watcher(TypedDict, total=False):
    """What may watch a metric: training itself, or a callback."""

    monitor: str
    mode: str


class _Spec(_Watcher, total=False):
    """A metric or a callback."""

    type: str
    name: str


class _Training(_Watcher, total=False):
    """The `training` section."""

    callbacks: list[_Spec | str]


class _SavedConfig(TypedDict, total=False):
    """The parts of a run's config.yaml that bear on a metric's direction."""

    metrics: object  # one, a list, or a map of those by target
    loss: Any  # one, or a map by target
    training: _Training


def result_mode(run: RunDir, column: str) -> str | None:
    """'min' or 'max' for a metric as history.csv would call it. None if the run does not know, or lacks the metric."""
    if recorded := run.record().modes.get(column):
        return recorded
    scored: SplitScores = next(iter(run.metrics().values()), {})
    for target, scores in scored.items():
        for name in scores:
            own = column_name(len(scored), target, name)
            if column in (own, f"val_{own}", f"val_{target}_{name}"):
                with run.reading(run.config) as file:
                    config = yaml.load(file.read_bytes(), yaml.CBaseLoader)
                return _mode_by_type(config, target, name, scores) or _stated_mode(config, own)
    return None


def _specs(stated: Any) -> list[_Spec]:
    items = stated if isinstance(stated, list) else [stated]
    return [cast(_Spec, item) if isinstance(item, dict) else {"type": item} for item in items if item]


def _mode_by_type(config: _SavedConfig, target: str, name: str, scores: TargetScores) -> str | None:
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


def _metric_or_loss_mode(config: _SavedConfig, target: str, metric_type: str) -> str | None:
    if mode := mode_of(metric_type):
        return mode
    return "min" if metric_type == _loss_type(config, target) else None


def _loss_type(config: _SavedConfig, target: str) -> str | None:
    loss = config.get("loss")
    if isinstance(loss, dict):
        loss = loss.get(target, loss)
    return loss.get("type") if isinstance(loss, dict) else loss


def _stated_mode(config: _SavedConfig, column: str) -> str | None:
    """The mode under which training, or one of its callbacks, watched the metric."""
    training = config.get("training", {})
    for watcher in (training, *_specs(training.get("callbacks"))):
        if watcher.get("monitor") in (column, f"val_{column}") and watcher.get("mode") in ("min", "max"):
            return str(watcher["mode"])
    return None
