"""Figures and summaries as plain rows of text, for the terminal, `summary.txt` and the report alike."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dlcli.metrics.formatting import format_value
from dlcli.rundir.model_summary import LayerSummary, ModelSummary
from dlcli.rundir.scores import RunScores

if TYPE_CHECKING:  # `compare` and `summary` import this module, and stay light
    from dlcli.metrics.score import ClassScore

Rows = list[list[str]]  # the first is the heading
Labels = Mapping[str, Mapping[str, str]]  # by the target's name, then the metric's: see `Evaluation.labels`


def shape(sizes: Sequence[int | None]) -> str:
    return " × ".join(str(size or "?") for size in sizes) or "scalar"


def heading(metric: str) -> str:
    """What can be said of a metric from its name alone."""
    return "f1 (macro)" if metric == "f1" else metric


def results(metrics: RunScores, labels: Labels | None = None) -> dict[str, Rows]:
    """For each target, its metrics on each split, and the baseline's on the last."""
    if not metrics:
        return {}
    last_split = list(metrics)[-1]
    baseline_label = f"baseline ({last_split})" if len(metrics) > 1 else "baseline"
    tables = {}
    for target, last_scores in metrics[last_split].items():
        names = [name for name in last_scores if name != "baseline"]
        target_labels = (labels or {}).get(target, {})
        headings = [target_labels.get(name, heading(name)) for name in names]
        rows = [[target, *headings]]
        for split, scores in metrics.items():
            rows.append([split, *_formatted(scores[target], names)])
        # The first figure is the number of rows, which the baseline does not repeat.
        rows.append([baseline_label, "", *_formatted(last_scores["baseline"], names[1:])])
        tables[target] = rows
    return tables


def refit_note(splits: Collection[str]) -> str:
    """Which model each split's scores are of."""
    sentences = ["The shipped model was trained again, on the validation rows too."]
    if "validation" in splits:
        sentences.append("The validation scores are of the model from before that, which had not trained on them.")
    if "test" in splits:
        sentences.append("The test scores are of the shipped model, which has not learnt from those rows.")
        sentences.append("To learn from them too, train with data.split.test=0.")
    return " ".join(sentences)


def _formatted(scores: Mapping[str, float], names: list[str]) -> list[str]:
    return [format_value(scores[name]) for name in names]


def layers(summary: ModelSummary) -> Rows:
    rows = [["layer", "type", "from", "output shape", "parameters"]]
    for layer in summary["layers"]:
        sources = ", ".join(layer["from"])
        rows.append([_name_cell(layer), layer["type"], sources, shape(layer["shape"]), _parameters_cell(layer)])
    return rows


def _name_cell(layer: LayerSummary) -> str:
    if not layer["output"]:
        return layer["name"]
    predicted = "output" if layer["output"] is True else layer["output"]
    return f"{layer['name']} → {predicted}"


def _parameters_cell(layer: LayerSummary) -> str:
    if layer["shared"]:
        return "shared"
    return format_value(layer["parameters"]) if layer["parameters"] else ""


def totals(summary: ModelSummary) -> str:
    text = f"{summary['kind']} model, {summary['parameters']:,} parameters"
    if frozen := summary["parameters"] - summary["trainable_parameters"]:
        text += f", {frozen:,} of them not trained"
    if embedding := summary["encoding_parameters"]:
        text += f"; {embedding:,} more embed the categories"
    return text


def records(rows: Sequence[Mapping[str, Any]]) -> Rows:
    """A column for each key that any row has."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    body = [[format_value(row.get(name)) for name in names] for row in rows]
    return [names, *body]


def class_records(classes: Sequence["ClassScore"]) -> Rows:
    headings = ["class", "rows", "predicted", "precision", "recall", "f1"]
    body = [[format_value(value) for value in score] for score in classes]
    return [headings, *body]


def aligned(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
