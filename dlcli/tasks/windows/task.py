"""The task of plain windows."""

from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from dlcli.config.column_names import PACKED_INPUT
from dlcli.config.frequency import ROWS, Frequency, parse_frequency
from dlcli.config.schema import Data, Window
from dlcli.data.table import Array, Chunk, Table
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.recipes.recipe import Recipe
from dlcli.splits.times import date_format, learn_day_first
from dlcli.targets.predictions import Predictions
from dlcli.tasks.base import Answer, AnswerSize, InputLayout, Query, TaskData
from dlcli.tasks.supervised import Supervised, target_columns, targets_recipe
from dlcli.tasks.windows.dataset import WindowDataset
from dlcli.tasks.windows.ordering import Ordering, series_codes
from dlcli.tasks.windows.recipe import change_recipe
from dlcli.tasks.windows.rhythm import Rhythm, find_rhythm
from dlcli.tasks.windows.timeline import NO_ROW, Timeline

FUTURE = "future"  # the input of the columns that are known in advance
RHYTHM_ROWS = 1_000_000  # from which the calendar is found
OWN_KEYS = {"length", "horizon", "series", "known"}


class Windows(Supervised):
    """The last `length` rows of a series, on the scale of the whole table, predict its next rows or themselves."""

    rows_are_examples = False
    example_name = "windows"
    target_type = "number"
    baseline_note = "repeats each series' last value"
    gives_origins: ClassVar[bool] = False  # in a backtest

    name: str = "windows"
    window: Window
    order: str  # the column of times
    date_format: str | None = None
    day_first: bool | None = None

    @classmethod
    def is_implied_by(cls, data: Data) -> bool:
        groups = data.inputs or {}
        is_reconstructed = any(name in (groups or [PACKED_INPUT]) for name in data.target)
        return cls is Windows and data.window is not None and is_reconstructed

    @classmethod
    def from_config(cls, data: Data) -> Self:
        if not data.window:
            raise data.error(("task",), "this task needs data.window, such as {length: 28, horizon: 7}.")
        order = data.split.order
        if not isinstance(order, str):
            raise data.error(
                ("data", "window"), "a window needs split.order, the one column that orders the rows in time."
            )
        task = cls(window=data.window, order=order, date_format=date_format(data.column(order)))
        task.check_window(data)
        return task

    def check_window(self, data: Data) -> None:
        if not self.window.length:
            raise data.error(("data", "window"), "give the length: how many rows one window has.")
        for key in sorted(self.window.model_dump(exclude_defaults=True).keys() - OWN_KEYS):
            raise data.error(("data", "window", key), "this is for a forecast, and these are plain windows of rows.")

    def check_targets(self, data: Data, targets: list[str]) -> None:
        for name in self.window.known:
            if name in targets:
                raise data.error(("data", "window", "known"), f"the target '{name}' cannot be known in advance.")

    @property
    def required_features(self) -> list[str]:
        return self.window.known

    def why_unused(self, name: str, is_quantity: bool) -> str | None:
        return "the order of the rows" if name == self.order and is_quantity else None

    def lay_out_inputs(self, groups: dict[str, list[str]]) -> dict[str, InputLayout]:
        layouts = {name: InputLayout(columns, self.window.length) for name, columns in groups.items()}
        if self.window.known:
            layouts[FUTURE] = InputLayout(self.window.known, self.window.horizon, ahead=True)
        return layouts

    @property
    def target_steps(self) -> int:
        return self.window.horizon

    def fitted(self, given: TaskData) -> Self:
        return self.model_copy(update={"day_first": learn_day_first(given.table, self.order, self.date_format)})

    def ordering(self, table: Table) -> Ordering:
        ordering = Ordering.of(table, self.order, self.window.series, self.day_first, self.date_format)
        ordering.require_distinct_times(bool(self.window.series))
        return ordering

    @property
    def stated_frequency(self) -> Frequency | None:
        return None if self.window.frequency in (None, ROWS) else parse_frequency(str(self.window.frequency))

    def rhythm(self, ordering: Ordering) -> Rhythm:
        rows = ordering.rows[-RHYTHM_ROWS:]
        return find_rhythm(
            ordering.times[ordering.time_of[rows]], ordering.series_of[rows], ordering.is_dated, self.stated_frequency
        )

    def timeline_of_rows(self, ordering: Ordering) -> Timeline:
        """Each row is one step, whatever its time."""
        return Timeline.of(ordering, self.rhythm(ordering).calendar, reach=None)

    def make_examples(self, rows: Dataset, assignment: Array) -> WindowDataset:
        return WindowDataset.of(rows, self.timeline_of_rows(self.ordering(rows.table)), self.window, assignment)

    @property
    def empty_split_cause(self) -> str:
        return "Each needs more rows than the window's length and horizon."

    @property
    def fewest_rows(self) -> str:
        return f"a series of at least {(self.window.length or 0) + self.window.horizon} rows"

    def recipe(self, encoding: Encoding, examples: int) -> Recipe:
        return targets_recipe(encoding, examples) or change_recipe(encoding.inputs, encoding.targets, examples)

    def answer(self, query: Query) -> Answer:
        """A row for each window and step: past the end of new data, or over a split's own rows."""
        dataset = query.dataset
        assert isinstance(dataset, WindowDataset)
        timeline = dataset.timeline
        horizon = self.window.horizon
        if query.is_new_data:
            latest = dataset.latest_rows(query.label)
            outputs = _joined([query.forward(dataset.inputs_after(piece)) for piece in dataset.pieces(latest)])
            rows = np.repeat(latest[:, None], horizon, axis=1)  # these only name each step's series
            times = timeline.times_around(latest, 0, horizon + 1)
        else:
            outputs = query.forward(dataset.inputs(query.examples))
            rows = dataset.scored_steps(query.examples)
            times = timeline.times_around(query.examples, -1, horizon + 1)
        is_given = rows != NO_ROW
        if query.wants_layer:  # which has one output for a window
            is_given[:, 1:] = False
        windows, steps = np.nonzero(is_given)
        wanted = None if query.wants_cells and not query.is_new_data else self.window.series
        cells = dataset.table.take(rows[is_given], wanted)
        ids = {name: cells.columns[name] for name in self.window.series}
        ids[self.order] = pa.array(timeline.spell(times[:, 1:][is_given]))
        if query.wants_layer:
            return Answer(Predictions(ids | self.layer_outputs(outputs, len(rows))), cells)
        if self.gives_origins and not query.is_new_data:
            ids[dataset.encoding.free_name("origin")] = pa.array(timeline.spell(times[windows, 0]))
        predictions = Predictions(ids | {dataset.encoding.free_name("step"): steps + 1})
        for target in dataset.encoding.targets:
            predicted = target_columns(target, outputs)
            columns = {name: values[is_given.ravel()] for name, values in predicted.columns.items()}
            predictions = predictions.joined(Predictions(columns, predicted.whole))
        return Answer(predictions, cells)

    def layer_outputs(self, outputs: dict[str, Array], windows: int) -> dict[str, Array]:
        """With a row for each window."""
        return outputs

    def request_columns(self, encoding: Encoding) -> list[str]:
        own = [self.order, *self.window.series, *(target.name for target in encoding.targets)]
        return list(dict.fromkeys([*encoding.columns, *own]))

    def answer_size(self, encoding: Encoding, request: Chunk) -> AnswerSize:
        count = int(series_codes(Table([request]), self.window.series).max()) + 1
        ids = len(self.window.series) + 2  # with the date and the step
        values = self.window.horizon * ids + sum(target.answer_size for target in encoding.targets)
        return AnswerSize(count, "series", values)


def _joined(pieces: list[dict[str, Array]]) -> dict[str, Array]:
    return {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}
