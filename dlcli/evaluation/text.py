"""Figures and summaries as plain rows of text, for the terminal, `summary.txt` and the report alike."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dlcli.metrics.formatting import format_value

if TYPE_CHECKING:  # `compare` and `summary` import this module, and stay light
    from dlcli.metrics.score import ClassScore

ModelSummary = Mapping[str, Any]  # as layers.json has it
Rows = list[list[str]]  # the first is the heading
Labels = Mapping[str, Mapping[str, str]]  # by the target's name, then the metric's: see `Evaluation.labels`


def shape(sizes: Sequence[int | None]) -> str:
    return " × ".join(str(size or "?") for size in sizes) or "scalar"


def heading(metric: str) -> str:
    """What can be said of a metric from its name alone."""
    return "f1 (macro)" if metric == "f1" else metric


def results(metrics: Mapping[str, Mapping[str, Any]], labels: Labels | None = None) -> dict[str, Rows]:
    """For each target, its metrics on each split, and the baseline's on the last."""
    if not metrics:
        return {}
    last_split = list(metrics)[-1]
    baseline = f"baseline ({last_split})" if len(metrics) > 1 else "baseline"
    tables = {}
    for target, last in metrics[last_split].items():
        names = [name for name in last if name != "baseline"]
        own_labels = (labels or {}).get(target, {})
        rows = [[target, *(own_labels.get(name, heading(name)) for name in names)]]
        rows += [[split, *(format_value(scores[target][name]) for name in names)] for split, scores in metrics.items()]
        rows.append([baseline, "", *(format_value(last["baseline"][name]) for name in names[1:])])
        tables[target] = rows
    return tables


def layers(summary: ModelSummary) -> Rows:
    rows = [["layer", "type", "from", "output shape", "parameters"]]
    for layer in summary["layers"]:
        name = layer["name"]
        if layer["output"]:
            name += " → output" if layer["output"] is True else f" → {layer['output']}"
        size = format_value(layer["parameters"]) if layer["parameters"] else ""
        sources = ", ".join(layer["from"])
        rows.append([name, layer["type"], sources, shape(layer["shape"]), "shared" if layer["shared"] else size])
    return rows


def totals(summary: ModelSummary) -> str:
    text = f"{summary['kind']} model, {summary['parameters']:,} parameters"
    if frozen := summary["parameters"] - summary["trainable_parameters"]:
        text += f", {frozen:,} of them not trained"
    if embedding := summary["encoding_parameters"]:
        text += f"; {embedding:,} more embed the categories"
    return text


def records(rows: Sequence[Mapping[str, Any]]) -> Rows:
    names = list(dict.fromkeys(name for row in rows for name in row))
    return [names, *([format_value(row.get(name)) for name in names] for row in rows)]


def class_records(classes: Sequence["ClassScore"]) -> Rows:
    heading = ["class", "rows", "predicted", "precision", "recall", "f1"]
    return [heading, *(list(map(format_value, each)) for each in classes)]


def aligned(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
