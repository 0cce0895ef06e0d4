"""Which metrics a target has, what each is called, and who computes it."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dlcli.config.document import Key
from dlcli.config.merge import fold

if TYPE_CHECKING:  # `compare` imports this module, and stays light
    from dlcli.config.schema import Config, KerasObject
    from dlcli.targets.base import Target

FOR_CLASSES = {
    **dict.fromkeys(
        ["accuracy", "acc", "binaryaccuracy", "categoricalaccuracy", "sparsecategoricalaccuracy"], "accuracy"
    ),
    **dict.fromkeys(["f1", "f1score"], "f1"),
    **dict.fromkeys(["auc", "rocauc"], "auc"),
    **dict.fromkeys(["logloss", "crossentropy", "ce"], "log_loss"),
    **dict.fromkeys(["prauc", "averageprecision"], "pr_auc"),
    **dict.fromkeys(["iou", "meaniou"], "iou"),
    "precision": "precision",
    "recall": "recall",
}
FOR_NUMBERS = {
    **dict.fromkeys(["rmse", "rootmeansquarederror"], "rmse"),
    **dict.fromkeys(["mae", "meanabsoluteerror"], "mae"),
    **dict.fromkeys(["mse", "meansquarederror"], "mse"),
    **dict.fromkeys(["mape", "meanabsolutepercentageerror"], "mape"),
    **dict.fromkeys(["r2", "r2score"], "r2"),
}


@dataclass(frozen=True)
class Metric:
    name: str
    formula: str | None  # dlcli's own exact one; None where Keras computes it
    spec: "KerasObject | None" = None
    key: Key = ()


def snake_case(name: str) -> str:
    return re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", name.replace("IoU", "Iou").replace("ReLU", "Relu")
    ).lower()


def default_name(metric_type: str) -> str:
    return snake_case(metric_type.rpartition(":")[2])


def column_name(targets: int, target: str, metric: str) -> str:
    """What history.csv calls a metric, in a run with this many targets."""
    return metric if targets == 1 else f"{target}_{metric}"


def standard(target: "Target") -> list[Metric]:
    """Those that are always reported."""
    if not target.has_classes:
        return [Metric(name, name) for name in ("rmse", "mae", "r2")]
    names = ["accuracy", "f1", "auc", *["log_loss"] * (target.output != "scores"), *["iou"] * (target.kind == "mask")]
    return [Metric(name, name) for name in names]


def _formulas(target: "Target") -> dict[str, str]:
    return FOR_CLASSES if target.has_classes else FOR_NUMBERS


def _suits(metric_type: str, target: "Target") -> bool:
    """Errors such as mse suit the probability of a yes or a no too. Among more classes they would mislead."""
    word = fold(metric_type)
    if not target.has_classes:
        return word not in FOR_CLASSES
    is_yes_or_no = target.kind == "multilabel" or len(target.classes) == 2
    return word not in FOR_NUMBERS or (is_yes_or_no and not word.startswith("r2"))


def _specs(config: "Config", target: "Target") -> list[tuple["KerasObject", Key]]:
    """From one list for several targets, each takes the metrics that suit it."""
    is_shared = isinstance(config.metrics, list) and config.data and len(config.data.target) > 1
    return [(spec, key) for spec, key in config.metrics_for(target.name) if not is_shared or _suits(spec.type, target)]


def require_suitable(config: "Config", target: "Target") -> None:
    for spec, key in _specs(config, target):
        if _suits(spec.type, target):
            continue
        choices = ", ".join(dict.fromkeys(_formulas(target).values()))
        if target.kind == "multiclass":
            choices += f"; or, if it is a quantity, set data.columns.{target.name} to number"
        raise config.error(
            key, f"'{spec.type}' does not suit '{target.name}', which is {target.describe()}. Use one of: {choices}."
        )


def stated(config: "Config", target: "Target") -> list[Metric]:
    metrics: dict[str, Metric] = {}
    for spec, key in _specs(config, target):
        word, arguments = fold(spec.type), spec.arguments
        given = arguments.pop("name", None)
        per_tag = target.kind == "multilabel" and word == "binaryaccuracy"
        formula = None if arguments or per_tag else _formulas(target).get(word)
        if formula == "log_loss" and target.output == "scores":
            raise config.error(key, "log_loss needs probabilities, but with this loss the model gives scores.")
        stem = name = str(given or default_name(spec.type))
        reserved = {metric.name: metric.formula for metric in standard(target)} | dict.fromkeys(
            ["loss", "epoch", "rows", "baseline", "seconds", "learning_rate"], ""
        )
        number = 1
        while reserved.get(name, formula) != formula or (
            name in metrics and (not formula or metrics[name].formula != formula)
        ):
            if given:
                raise config.error(key, f"another metric is already called '{name}'. Give this one another name.")
            number += 1
            name = f"{stem}_{number}"
        metrics[name] = Metric(name, formula, spec, key)
    return list(metrics.values())


def reported(config: "Config", target: "Target") -> list[Metric]:
    return list({metric.name: metric for metric in (*standard(target), *stated(config, target))}.values())
