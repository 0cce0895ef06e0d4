"""The forecast task."""

from dataclasses import replace
from typing import Self

from pydantic import Field

from dlcli.columns.base import Settings
from dlcli.columns.inputs import Input
from dlcli.config.frequency import ROWS
from dlcli.config.schema import Data, Window
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.recipes.recipe import Recipe
from dlcli.splits.splitter import TRAIN
from dlcli.targets.base import TargetFitting
from dlcli.targets.forecast import ForecastTarget
from dlcli.tasks.base import InputLayout, Task, TaskData
from dlcli.tasks.forecast.dataset import BY_CELLS, BY_TIME, ForecastDataset
from dlcli.tasks.forecast.recipe import forecast_recipe
from dlcli.tasks.forecast.sample import SeriesSample
from dlcli.tasks.forecast.scaling import WindowScaler, scaled_columns
from dlcli.tasks.forecast.settings import WindowFinder
from dlcli.tasks.forecast.smoothing import Smoothing
from dlcli.tasks.windows.calendars import Calendar
from dlcli.tasks.windows.ordering import Ordering
from dlcli.tasks.windows.task import Windows
from dlcli.tasks.windows.timeline import Timeline, describe

STATIC = "static"  # the input of the columns that are constant within a series
CALENDAR = "calendar"  # the input of the last step's date
DEFAULT_QUANTILES = [0.1, 0.9]
COARSER = 0.9  # with a gap after so many of its rows, data has another frequency
FEWEST_GAPS = 5
PROFILED_GAP = 1000  # steps; a longer gap is cut to this until the length of a window is known
MOST_STEPS = 20_000  # in a window, with its horizon


class Forecast(Windows):
    """The last `length` steps of a series' calendar, scaled by themselves, predict its next `horizon`."""

    refits = True
    gives_origins = True
    baseline_note = "is the better, on these windows, of each series' last value and its last season"

    name: str = "forecast"
    calendar: Calendar | None = None  # None if each row is a step
    smoothing: Smoothing | None = None
    has_several_series: bool = False
    is_sparse: bool = False  # whether most training rows are followed by a gap
    # Only needed until the encoders are fitted:
    is_default: bool = Field(default=False, exclude=True)
    unused: dict[str, str] = Field(default={}, exclude=True)
    defaults: dict[str, Settings] = Field(default={}, exclude=True)
    usual_blend: float = Field(default=1.0, exclude=True)
    dates_apart: bool = Field(default=False, exclude=True)

    @classmethod
    def is_implied_by(cls, data: Data) -> bool:
        return cls is Forecast and data.window is not None

    def check_window(self, data: Data) -> None:
        window = self.window
        if (window.length or 0) + window.horizon + (window.season or 0) > MOST_STEPS:
            raise data.error(("data", "window"), f"length, horizon and season may have {MOST_STEPS:,} steps together.")

    @property
    def required_features(self) -> list[str]:
        return [*self.window.known, *self.window.static]

    def fitted(self, given: TaskData) -> Self:
        task = super().fitted(given)
        stated = self._with_earlier_shapes(given.earlier)
        ordering = task.ordering(given.table)
        self._require_suitable_times(given.data, ordering)
        rhythm = task.rhythm(ordering)
        if not rhythm.is_kept and not stated.frequency:
            log.warning(f"The times in '{self.order}' keep no calendar, so each row counts as one step")
        calendar = rhythm.calendar if rhythm.is_kept and stated.frequency != ROWS else None
        timeline = Timeline.of(ordering, rhythm.calendar, reach=PROFILED_GAP if calendar else None)
        sample = SeriesSample.of(given.table, timeline, given.assignment == TRAIN)
        finder = WindowFinder(given, stated, self.order, rhythm, sample)
        found = {
            "window": finder.window(),
            "calendar": calendar,
            "smoothing": finder.smoothing,
            "has_several_series": timeline.series_count > 1,
            "is_sparse": timeline.gap_share > 0.5,
            "is_default": finder.is_default,
            "unused": finder.unused,
            "defaults": finder.column_defaults(),
            "dates_apart": finder.has_dates_apart,
            "usual_blend": finder.usual_blend(),
        }
        return task.model_copy(update=found)

    def _with_earlier_shapes(self, earlier: Task | None) -> Window:
        """The window, with what the weights of training.init_from expect where it states nothing."""
        if not isinstance(earlier, Forecast) or earlier.window.horizon != self.window.horizon:
            return self.window
        kept = earlier.window.model_dump(include={"length", "season", "shared", "smoothing"})
        return self.window.model_copy(update=kept | self.window.model_dump(exclude_unset=True))

    def _require_suitable_times(self, data: Data, ordering: Ordering) -> None:
        frequency = self.stated_frequency
        if frequency and (frequency.unit != "numbers") != ordering.is_dated:
            holds = "dates, so give a unit, such as 7 days" if ordering.is_dated else "numbers, so give a number"
            raise data.error(("data", "window", "frequency"), f"'{self.order}' holds {holds}.")
        if not self.window.frequency and ordering.has_week_numbers:
            raise data.error(
                ("data", "split", "order"),
                f"'{self.order}' seems to hold years and weeks, such as {ordering.times[-1]:.0f}. Write them as"
                " 2024-W05, or set data.window.frequency=1 if they are plain numbers.",
            )

    @property
    def unused_columns(self) -> dict[str, str]:
        return self.unused

    def column_defaults(self, name: str) -> Settings:
        return self.defaults.get(name, {})

    def settings(self) -> Settings:
        return {"window": self.window.model_dump(exclude_defaults=True)}

    def lay_out_inputs(self, groups: dict[str, list[str]]) -> dict[str, InputLayout]:
        present = [name for columns in groups.values() for name in columns]
        static = [name for name in self.window.static if name in present]
        dates = [self.order] if self.dates_apart and self.order in present else []
        past = {name: [each for each in columns if each not in (*static, *dates)] for name, columns in groups.items()}
        layouts = super().lay_out_inputs({name: columns for name, columns in past.items() if columns})
        for name, columns, lookup in ((STATIC, static, BY_CELLS), (CALENDAR, dates, BY_TIME)):
            if columns:
                layouts[name] = InputLayout(columns, lookup=lookup)
        return layouts

    def check_inputs(self, data: Data, inputs: list[Input]) -> None:
        for item in inputs:
            if item.ahead or item.lookup:
                super().check_inputs(data, [item])

    def fit_target(self, fitting: TargetFitting, inputs: list[Input]) -> ForecastTarget:
        name = fitting.encoder.name
        defaults = {"quantiles": DEFAULT_QUANTILES} if self.is_default else {}
        target = ForecastTarget.fit(replace(fitting, defaults=defaults))
        scaled = [column for item in inputs for column in scaled_columns(item) if column.name == name]
        if self.smoothing and not scaled:
            raise InputError(
                f"Smoothing, which the default forecast has, needs '{name}' among the inputs with scale: window. To go"
                " on from a run that has another scale, give its layers, and task: windows if it is of 0.1.0."
            )
        fields = {
            "has_window_scale": bool(scaled),
            "origin": scaled[0].origin if scaled else 0.0,
            "has_smoothing": bool(self.smoothing),
            "usual_blend": self.usual_blend,
            "has_several_series": self.has_several_series,
        }
        earlier = fitting.earlier
        if isinstance(earlier, ForecastTarget) and earlier.blend is not None:
            fields["usual_blend"] = earlier.blend
        return target.model_copy(update=fields)

    def make_examples(self, rows: Dataset, assignment: Array) -> ForecastDataset:
        return ForecastDataset.of(rows, self._timeline(self.ordering(rows.table)), self.window, assignment)

    def _timeline(self, ordering: Ordering) -> Timeline:
        if self.calendar is None:
            return self.timeline_of_rows(ordering)
        assert self.window.length and self.window.season
        reach = self.window.length + self.window.horizon + 2 * (self.calendar.long_season or self.window.season)
        timeline = Timeline.of(ordering, self.calendar.aligned(ordering.times), reach)
        if timeline.gap_share > COARSER and timeline.gaps.stretches >= FEWEST_GAPS and not self.is_sparse:
            problem = f"the model steps by {describe(self.calendar)}, but these rows are further apart."
            advice = "Give a row for each step, or train a model on data of this frequency."
            raise ordering.table.cell_error(self.order, timeline.gaps.first_after, f"{problem} {advice}")
        return timeline

    @property
    def empty_split_cause(self) -> str:
        return "It needs a value that follows another in its series."

    @property
    def fewest_rows(self) -> str:
        return (
            "each series' history, and then the values to score. Put those in one file, or train with the file of"
            " later values as data.split.test"
        )

    def adapter(self, encoding: Encoding) -> WindowScaler:
        window = self.window
        return WindowScaler.of(encoding, window.season or 1, window.horizon, self.smoothing, bool(window.shared))

    def recipe(self, encoding: Encoding, examples: int) -> Recipe:
        scaler = self.adapter(encoding)
        return forecast_recipe(scaler.inputs, scaler.targets, self.window.samples or examples, scaler.copies)

    def layer_outputs(self, outputs: dict[str, Array], windows: int) -> dict[str, Array]:
        """Shared layers give an output for each target."""
        if not self.window.shared:
            return outputs
        return {name: values.reshape(windows, -1, *values.shape[1:]) for name, values in outputs.items()}
