"""A run's predictions for some data, with the columns that the caller asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlcli.data.table import Array
from dlcli.errors import InputError, suggest
from dlcli.inference.parts import Selection, parts
from dlcli.inference.predictor import Predictor
from dlcli.targets.base import Target
from dlcli.targets.predictions import Predictions
from dlcli.tasks.base import Answer, Query


@dataclass(frozen=True)
class Options:
    """What to predict, and which columns to give."""

    columns: Sequence[str] | None = None
    layer: str | None = None
    threshold: float | None = None
    with_actual: bool = False  # add each target's own column, as NAME_actual
    places: Sequence[str] = ()  # add these of `row` and `file`, even beside an id


def predictions(predictor: Predictor, selection: Selection, options: Options) -> Iterator[Predictions]:
    if options.threshold is not None:
        _check_threshold(predictor.encoding.targets, options.threshold)
    forward = predictor.layer_forward(options.layer) if options.layer else predictor.forward_for(selection.own_split)
    is_new_data = selection.data is not None
    places = options.places or (() if is_new_data else predictor.record.data.places.get(selection.label, ()))
    for dataset, examples in parts(predictor, selection, with_labels=False):
        query = Query(
            dataset,
            examples,
            forward,
            selection.label,
            is_new_data,
            wants_layer=bool(options.layer),
            wants_cells=bool(options.columns or options.with_actual),
            threshold=options.threshold,
            places=places,
        )
        answer = predictor.encoding.task.answer(query)
        if options.with_actual:
            answer = _with_actual(answer, predictor.encoding.targets)
        yield _only(answer, options.columns) if options.columns else answer.predictions


def _check_threshold(targets: list[Target], threshold: float) -> None:
    allowed = next((target.threshold_range for target in targets if target.threshold_range), None)
    if not allowed or not allowed[0] <= threshold <= allowed[1]:
        raise InputError("--threshold is a probability from 0 to 1, and needs a target with two classes or with tags.")


def _with_actual(answer: Answer, targets: list[Target]) -> Answer:
    cells = answer.cells.columns
    names = [target.name for target in targets if target.name in answer.predictions.columns]
    actual = Predictions({f"{name}_actual": cells[name] for name in names if name in cells})
    return answer._replace(predictions=answer.predictions.joined(actual))


def _only(answer: Answer, wanted: Sequence[str]) -> Predictions:
    """A name means the prediction where there is one; the data's column is then NAME_actual."""
    whole = answer.predictions.whole
    predicted = answer.predictions.columns | whole
    cells = {f"{name}_actual" if name in predicted else name: values for name, values in answer.cells.columns.items()}
    available = cells | predicted
    if absent := [name for name in wanted if name not in available]:
        raise InputError(*(f"--columns: there is no column '{name}'. {suggest(name, available)}" for name in absent))
    columns = {name: available[name] for name in wanted}
    return replace(answer.predictions, columns=columns, whole={name: whole[name] for name in wanted if name in whole})


def model_inputs(predictor: Predictor, selection: Selection) -> dict[str, Array]:
    pieces = [dataset.new_inputs(selection.label) for dataset, _ in parts(predictor, selection, with_labels=False)]
    return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}
