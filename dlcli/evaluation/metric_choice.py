"""Which metrics a target gets: its standard ones, and those that the config states."""

from dlcli.config.document import Key
from dlcli.config.schema import Config, KerasObject
from dlcli.metrics.names import Metric, default_name
from dlcli.targets.base import Target

RESERVED_NAMES = ("loss", "epoch", "rows", "baseline", "seconds", "learning_rate")


def standard_metrics(target: Target) -> list[Metric]:
    return [Metric(name, name) for name in target.standard_metrics]


def reported_metrics(config: Config, target: Target) -> list[Metric]:
    metrics = (*standard_metrics(target), *stated_metrics(config, target))
    return list({metric.name: metric for metric in metrics}.values())


def stated_metrics(config: Config, target: Target) -> list[Metric]:
    metrics: dict[str, Metric] = {}
    for spec, key in _specs(config, target):
        arguments = spec.arguments
        given_name = arguments.pop("name", None)
        formula = None if arguments else target.formula_for(spec.type)
        if formula and (problem := target.formula_problem(formula)):
            raise config.error(key, problem)
        name = stem = str(given_name or default_name(spec.type))
        number = 1
        while _is_taken(name, formula, target, metrics):
            if given_name:
                raise config.error(key, f"another metric is already called '{name}'. Give this one another name.")
            number += 1
            name = f"{stem}_{number}"
        metrics[name] = Metric(name, formula, spec, key)
    return list(metrics.values())


def _is_taken(name: str, formula: str | None, target: Target, earlier: dict[str, Metric]) -> bool:
    """Two metrics may share a name only if they are one formula."""
    if name in RESERVED_NAMES or (name in target.standard_metrics and name != formula):
        return True
    return name in earlier and (not formula or earlier[name].formula != formula)


def require_suitable(config: Config, target: Target) -> None:
    for spec, key in _specs(config, target):
        if not target.suits_metric(spec.type):
            raise config.error(
                key,
                f"'{spec.type}' does not suit '{target.name}', which is {target.describe()}. Use one of:"
                f" {target.metric_choices()}.",
            )


def _specs(config: Config, target: Target) -> list[tuple[KerasObject, Key]]:
    """From one list for several targets, each takes the metrics that suit it."""
    specs = config.metrics_for(target.name)
    is_shared = isinstance(config.metrics, list) and config.data and len(config.data.target) > 1
    return [(spec, key) for spec, key in specs if not is_shared or target.suits_metric(spec.type)]
