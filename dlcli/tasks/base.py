"""The contract of a task."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny

from dlcli.columns.base import Settings
from dlcli.config.schema import Config, Data
from dlcli.data.table import Array, Chunk, Table
from dlcli.metrics.direction import Mode
from dlcli.registry import TASKS
from dlcli.targets.base import Target, TargetFitting, kinds_for
from dlcli.tasks.adapter import Adapter
from dlcli.tasks.step import Batch, Forward, Minimize, StepResult

if TYPE_CHECKING:  # an encoding holds its task
    from dlcli.columns.inputs import Input
    from dlcli.encoding.dataset import Dataset
    from dlcli.encoding.encoding import Encoding
    from dlcli.recipes.recipe import Recipe
    from dlcli.targets.predictions import Predictions

WHOLE_MODEL = "model"


class InputLayout(NamedTuple):
    """The columns of one input, and the rows that an example reads of them."""

    columns: list[str]
    steps: int | None = None
    ahead: bool = False
    lookup: str | None = None


@dataclass(frozen=True)
class TaskData:
    """What a task is fitted on."""

    data: Data
    table: Table
    assignment: Array  # each row's split
    targets: list[str]
    features: Mapping[str, str]  # the type of each column that the model may read
    has_model: bool  # whether the config has
    earlier: Task | None = None  # of the run of training.init_from


@dataclass(frozen=True)
class Query:
    """Examples for a trained model to answer."""

    dataset: Dataset
    examples: Array
    forward: Callable[[Mapping[str, Array]], dict[str, Array]]  # packed arrays to predictions, by the targets' keys
    label: str  # of the data, for errors
    is_new_data: bool  # and not one of the run's splits
    wants_layer: bool = False  # `forward` then gives that layer's output, by its name
    wants_cells: bool = False  # the caller copies some of the data's columns
    threshold: float | None = None
    places: Sequence[str] = ()  # which of `row` and `file` to add


class Answer(NamedTuple):
    """Predictions, and a row of the data for each."""

    predictions: Predictions
    cells: Chunk


class AnswerSize(NamedTuple):
    """How large the answer to a request will be."""

    units: int
    unit_name: str
    values_each: int


class Task(BaseModel):
    """A task: how rows become examples, what one training step does, and how a trained model answers.

    An instance's fields are saved with the run. A new task usually derives from `Supervised`, and changes a part.
    """

    model_config = ConfigDict(defer_build=True, frozen=True)

    # Whether each row is one example. If not, every row is encoded and may be read by several examples, the targets'
    # columns are inputs too, and new data is read whole.
    rows_are_examples: ClassVar[bool] = True
    example_name: ClassVar[str] = "rows"
    target_type: ClassVar[str | None] = None  # the only column type that it can predict
    needs_labels: ClassVar[bool] = True  # in its batches
    returns_predictions: ClassVar[bool] = True  # from each step, for the targets' metrics in the history
    step_metrics: ClassVar[Mapping[str, Mode]] = {}  # the figures that a step computes itself, and their directions
    refits: ClassVar[bool] = False  # the default of training.refit
    baseline_note: ClassVar[str] = "ignores the inputs: it says the commonest class, or the mean"

    name: str

    @classmethod
    def is_implied_by(cls, data: Data) -> bool:
        """Whether a config that names no task means this one."""
        return False

    @classmethod
    def from_config(cls, data: Data) -> Self:
        return cls.model_validate({})

    # From rows to examples

    def check_targets(self, data: Data, targets: list[str]) -> None:
        """Raise an `InputError` if the task cannot have these targets."""

    @property
    def required_features(self) -> list[str]:
        """The columns that the model reads, whatever else the config says."""
        return []

    def why_unused(self, name: str, is_quantity: bool) -> str | None:
        """Why a column that the config does not ask for is no feature."""
        return None

    def lay_out_inputs(self, groups: dict[str, list[str]]) -> dict[str, InputLayout]:
        """`groups` has each input's columns."""
        return {name: InputLayout(columns) for name, columns in groups.items()}

    @property
    def target_steps(self) -> int | None:
        """How many rows one example predicts, if that is an axis of its own."""
        return None

    def fitted(self, given: TaskData) -> Self:
        """With what it has to remember of the training data."""
        return self

    def settings(self) -> Settings:
        """What it has found, as keys of the config's `data`."""
        return {}

    @property
    def unused_columns(self) -> Mapping[str, str]:
        """The features that it has found no use for, each with the reason."""
        return {}

    def column_defaults(self, name: str) -> Settings:
        """For the options of a feature that the config leaves out."""
        return {}

    def check_inputs(self, data: Data, inputs: list[Input]) -> None:
        for column in (column for item in inputs for column in item.columns if column.is_scaled_by_window):
            key = ("data", "columns", column.name, "scale")
            raise data.error(
                key, "only a column that a forecast reads from the past can be scaled by its window. Use standard."
            )

    def fit_target(self, fitting: TargetFitting, inputs: list[Input]) -> Target:
        kind = next(kind for kind in kinds_for(fitting.encoder.type) if kind.suits(fitting.encoder, fitting.stated))
        return kind.fit(fitting)

    def adapter(self, encoding: Encoding) -> Adapter:
        return Adapter(encoding.inputs, encoding.targets)

    def make_examples(self, rows: Dataset, assignment: Array) -> Dataset:
        """`rows` has the encoded table and no splits yet. `assignment` has each row's split."""
        raise NotImplementedError

    @property
    def empty_split_cause(self) -> str:
        return "There are too few rows with a target."

    @property
    def fewest_rows(self) -> str:
        """That make one example."""
        return "one row"

    def recipe(self, encoding: Encoding, examples: int) -> Recipe:
        """The default model. It raises `NoDefaultModel`."""
        raise NotImplementedError

    # Training

    def weight_groups(self, layers: Mapping[str, Any], weights: list[Any]) -> dict[str, list[Any]]:
        """The trainable weights, in groups that each get an optimizer. `layers` are the config's, by name."""
        return {WHOLE_MODEL: weights}

    def compute_loss(self, forward: Forward, batch: Batch) -> StepResult:
        """It serves validation too."""
        raise NotImplementedError

    @property
    def sums_over_rows(self) -> bool:
        """Whether a step only averages the targets' losses, so that a batch can be split, reordered and cut."""
        return False

    def train_step(self, minimize: Minimize, batch: Batch) -> StepResult:
        """It is traced once, and runs in the compiled loop."""
        return minimize(self.compute_loss, batch, WHOLE_MODEL)

    # Answering

    def answer(self, query: Query) -> Answer:
        raise NotImplementedError

    def request_columns(self, encoding: Encoding) -> list[str]:
        """Those that each row of a request must have."""
        return list(encoding.columns)

    def answer_size(self, encoding: Encoding, request: Chunk) -> AnswerSize:
        raise NotImplementedError


SavedTask = Annotated[SerializeAsAny[Task], BeforeValidator(TASKS.restore)]


def task_of(config: Config) -> Task:
    data = config.require_data()
    if config.task is None:
        return next(task for task in TASKS.values() if task.is_implied_by(data)).from_config(data)
    task = TASKS[config.task]
    if data.window and task.rows_are_examples:
        raise config.error(("task",), f"{config.task} takes each row on its own, so it cannot have a data.window.")
    return task.from_config(data)
