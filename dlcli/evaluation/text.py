"""Figures and summaries as plain rows of text, for the terminal, `summary.txt` and the report alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

Rows = list[list[str]]  # the first is the heading
Labels = Mapping[str, Mapping[str, str]]  # by the target's name, then the metric's: see `Scorer.labels`


def figure(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if 1e4 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.4f}" if 0.01 <= abs(value) < 10 or not value else f"{value:.4g}"


def shape(sizes: Sequence[int | None]) -> str:
    return " × ".join(str(size or "?") for size in sizes) or "scalar"


def heading(metric: str) -> str:
    """What can be said of a metric from its name alone."""
    return "f1 (macro)" if metric == "f1" else metric


def results(metrics: Mapping[str, Mapping[str, Any]], labels: Labels | None = None) -> dict[str, Rows]:
    """For each target, its metrics on each split, and the baseline's on the last."""
    tables = {}
    for target, last in (list(metrics.values())[-1] if metrics else {}).items():
        names = [name for name in last if name != "baseline"]
        baseline = [
            f"baseline ({list(metrics)[-1]})" if len(metrics) > 1 else "baseline",
            "",
            *(figure(last["baseline"][name]) for name in names[1:]),
        ]
        own_labels = (labels or {}).get(target, {})
        tables[target] = [
            [target, *(own_labels.get(name, heading(name)) for name in names)],
            *([split, *(figure(scores[target][name]) for name in names)] for split, scores in metrics.items()),
            baseline,
        ]
    return tables


def layers(summary: Mapping[str, Any]) -> Rows:
    rows = [["layer", "type", "from", "output shape", "parameters"]]
    for layer in summary["layers"]:
        ending = f" → {layer['output']}" if isinstance(layer["output"], str) else " → output" * layer["output"]
        size = "shared" if layer["shared"] else figure(layer["parameters"]) if layer["parameters"] else ""
        rows.append([layer["name"] + ending, layer["type"], ", ".join(layer["from"]), shape(layer["shape"]), size])
    return rows


def totals(summary: Mapping[str, Any]) -> str:
    frozen, encoding = summary["parameters"] - summary["trainable_parameters"], summary["encoding_parameters"]
    return (
        f"{summary['kind']} model, {summary['parameters']:,} parameters"
        + f", {frozen:,} of them not trained" * bool(frozen)
        + f"; {encoding:,} more embed the categories" * bool(encoding)
    )


def records(rows: Sequence[Mapping[str, Any]]) -> Rows:
    names = list(dict.fromkeys(name for row in rows for name in row))
    return [names, *([figure(row.get(name)) for name in names] for row in rows)]


def aligned(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )
