"""The forecast task."""

from typing import Self

import numpy as np
import pyarrow as pa

from dlcli.config.schema import Data, Window
from dlcli.data.table import Array, Chunk, Table
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.recipes.recipe import Recipe
from dlcli.splits.times import date_format, learn_day_first
from dlcli.targets.predictions import Predictions
from dlcli.tasks.base import Answer, AnswerSize, InputLayout, Query
from dlcli.tasks.forecast.recipe import forecast_recipe
from dlcli.tasks.forecast.timeline import Timeline
from dlcli.tasks.forecast.windows import WindowDataset
from dlcli.tasks.supervised import Supervised, target_columns, targets_recipe

FUTURE = "future"  # the input of the columns that are known in advance


class Forecast(Supervised):
    """An example is a window: the last `length` rows of a series predict its next `horizon`."""

    rows_are_examples = False
    example_name = "windows"
    target_type = "number"
    baseline_note = "repeats each series' last value"

    name: str = "forecast"
    window: Window
    order: str  # the column of times
    date_format: str | None = None
    day_first: bool | None = None

    @classmethod
    def is_implied_by(cls, data: Data) -> bool:
        return cls is Forecast and data.window is not None

    @classmethod
    def from_config(cls, data: Data) -> Self:
        if not data.window:
            raise data.error(("task",), "a forecast needs data.window, such as {length: 28, horizon: 7}.")
        (order,) = data.split.order_columns
        return cls(window=data.window, order=order, date_format=date_format(data.column(order)))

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

    def fitted(self, table: Table) -> Self:
        return self.model_copy(update={"day_first": learn_day_first(table, self.order, self.date_format)})

    def make_examples(self, rows: Dataset, assignment: Array) -> WindowDataset:
        timeline = Timeline.of(rows.table, self.window, self.order, self.day_first, self.date_format)
        return WindowDataset.of(rows, timeline, assignment)

    @property
    def empty_split_cause(self) -> str:
        return "Each needs more rows than the window's length and horizon."

    @property
    def fewest_rows(self) -> str:
        return f"a series of at least {self.window.length + self.window.horizon} rows"

    def recipe(self, encoding: Encoding, examples: int) -> Recipe:
        return targets_recipe(encoding, examples) or forecast_recipe(encoding.inputs, encoding.targets, examples)

    def answer(self, query: Query) -> Answer:
        """A row for each window and step: past the end of new data, or over a split's own rows."""
        dataset = query.dataset
        assert isinstance(dataset, WindowDataset)
        timeline = dataset.timeline
        if query.is_new_data:
            history, future, times = dataset.next_windows(query.label)
            outputs = query.forward(dataset.windows(history, future))
            rows = np.repeat(history[:, -1:], self.window.horizon, axis=1)  # these only name each step's series
        else:
            outputs = query.forward(dataset.inputs(query.examples))
            rows = timeline.ahead(query.examples)
            times = timeline.clock[rows]
        if query.wants_layer:  # which has one output for a window
            rows = rows[:, :1]
            times = times[:, :1]
        series = [self.window.series] if self.window.series else []
        cells = dataset.table.take(rows.ravel(), None if query.wants_cells and not query.is_new_data else series)
        ids = {name: cells.columns[name] for name in series} | {self.order: pa.array(timeline.spell(times.ravel()))}
        if query.wants_layer:
            return Answer(Predictions(ids | outputs), cells)
        steps = np.tile(np.arange(1, self.window.horizon + 1), len(times))
        predictions = Predictions(ids | {dataset.encoding.free_name("step"): steps})
        for target in dataset.encoding.targets:
            predictions = predictions.joined(target_columns(target, outputs))
        return Answer(predictions, cells)

    def request_columns(self, encoding: Encoding) -> list[str]:
        own = [self.order, self.window.series, *(target.name for target in encoding.targets)]
        return list(dict.fromkeys([*encoding.columns, *filter(None, own)]))

    def answer_size(self, encoding: Encoding, request: Chunk) -> AnswerSize:
        series = self.window.series
        count = len(request[series].distinct()[0]) if series else 1
        ids = 3 if series else 2  # the series, the date and the step
        return AnswerSize(count, "series", self.window.horizon * (ids + len(encoding.targets)))
