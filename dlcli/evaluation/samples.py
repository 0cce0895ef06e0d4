"""Single examples as a person would want to see them: inputs, label and prediction."""

from dataclasses import dataclass

import pyarrow as pa

from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.targets.base import Target

SHOWN_COLUMNS = 12
SHOWN_LETTERS = 300  # of a cell


@dataclass(frozen=True)
class ShownExample:
    """One example in a report."""

    id: str
    actual: str
    predicted: str
    error: float
    cells: dict[str, str]
    pictures: dict[str, Array]  # uint8 pixels


def show_examples(
    dataset: Dataset, target: Target, examples: Array, truth: Array, predicted: Array, errors: Array
) -> list[ShownExample]:
    encoding = dataset.encoding
    id_column = encoding.id_column(dataset.table.chunks[0]) or encoding.order
    as_text = [name for name, column in encoding.columns.items() if not column.is_tensor and name != target.name]
    names = [name for name in as_text[:SHOWN_COLUMNS] if name != id_column]
    rows = dataset.table.take(examples, [*names, id_column] if id_column else names)
    cells = {name: values.to_pylist() for name, values in rows.columns.items() if isinstance(values, pa.Array)}
    ids = cells.get(id_column or "", rows.rows)
    own_inputs = [item for item in encoding.inputs if not item.is_packed and not item.steps]
    encoded = dataset.inputs(examples, [item.key for item in own_inputs])
    shown = []
    for index in range(len(examples)):
        actual, prediction = target.show(truth[index], predicted[index])
        texts = {name: _text(cells[name][index]) for name in names if name in cells}
        thumbnails = {item.name: item.columns[0].thumbnail(encoded[item.key][index]) for item in own_inputs}
        pictures = {name: pixels for name, pixels in thumbnails.items() if pixels is not None}
        pictures |= target.pictures(truth[index], predicted[index])
        shown.append(ShownExample(str(ids[index]), actual, prediction, float(errors[index]), texts, pictures))
    return shown


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)[:SHOWN_LETTERS]
