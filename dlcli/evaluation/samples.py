"""Single rows as a person would want to see them: inputs, label and prediction."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.targets.base import Target

SHOWN_COLUMNS = 12
PALETTE = np.array(
    [
        (30, 30, 30),
        (86, 180, 233),
        (230, 159, 0),
        (0, 158, 115),
        (240, 228, 66),
        (204, 121, 167),
        (213, 94, 0),
        (0, 114, 178),
    ],
    np.uint8,
)


@dataclass
class Case:
    id: str
    actual: str
    predicted: str
    badness: float
    cells: dict[str, str] = field(default_factory=dict)
    pictures: dict[str, Array] = field(default_factory=dict)  # uint8 pixels


def cases(dataset: Dataset, target: Target, rows: Array, truth: Array, predicted: Array, badness: Array) -> list[Case]:
    encoding = dataset.encoding
    shown = [
        name
        for name, column in encoding.columns.items()
        if column.type not in ("image", "array") and name != target.name
    ][:SHOWN_COLUMNS]
    id_column = encoding.id_column(dataset.table.chunks[0]) or encoding.order
    shown = [name for name in shown if name != id_column]
    raw = dataset.table.take(rows, [*shown, *filter(None, [id_column])])
    cells = {name: values.to_pylist() for name, values in raw.columns.items() if isinstance(values, pa.Array)}
    images = [
        item
        for item in encoding.inputs
        if item.columns[0].type == "image" and not item.steps and item.shape[-1] in (1, 3)
    ]
    pixels = dataset.inputs(rows, [item.key for item in images])
    found = []
    for index in range(len(rows)):
        case = Case(
            str(cells[id_column][index] if id_column in cells else raw.rows[index]),
            *_words(target, truth[index], predicted[index]),
            float(badness[index]),
        )
        case.cells = {
            name: "" if cells[name][index] is None else str(cells[name][index])[:300] for name in shown if name in cells
        }
        case.pictures = {item.name: pixels[item.key][index] for item in images}
        if target.is_picture:
            case.pictures |= {} if target.source else {"actual": _picture(target, truth[index])}
            case.pictures["predicted"] = _picture(
                target, target.decide(predicted[index]) if target.has_classes else predicted[index]
            )
        found.append(case)
    return found


def _picture(target: Target, values: Array) -> Array:
    if target.has_classes:
        return np.where(values[..., None] < 0, 255, PALETTE[values % len(PALETTE)]).astype(np.uint8)
    return np.clip(values * 255 + 0.5, 0, 255).astype(np.uint8)


def _words(target: Target, truth: Array, predicted: Array) -> tuple[str, str]:
    if target.kind in ("binary", "multiclass"):
        chosen = int(target.decide(predicted[None])[0])
        sureness = predicted[chosen] if target.kind == "multiclass" else predicted[0] if chosen else 1 - predicted[0]
        return target.classes[int(truth)], target.classes[chosen] + (
            "" if target.output == "scores" else f" ({sureness:.0%})"
        )
    if target.kind == "multilabel":
        actual, said = (
            ", ".join(target.classes[index] for index in np.flatnonzero(hot)) or "(none)"
            for hot in (truth, target.decide(predicted))
        )
        return actual, said
    if target.kind == "mask":
        return "", f"{np.mean((target.decide(predicted) == truth)[truth >= 0]) if (truth >= 0).any() else 1:.0%} right"
    if target.source or truth.size > 8:
        return "", f"error {np.mean(np.square(predicted - truth)):.3g}"
    return ", ".join(f"{value:,.6g}" for value in truth.ravel()), ", ".join(
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}" for value in predicted.ravel()
    )
