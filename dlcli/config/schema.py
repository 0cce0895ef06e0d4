"""The shape of a config. Keras objects stay opaque here: a type and its arguments."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dlcli import machine
from dlcli.config.columns import ColumnConfig, ColumnEntry
from dlcli.config.document import Key, Node
from dlcli.config.fields import (
    Arguments,
    Count,
    Fraction,
    LocatedSection,
    Name,
    Names,
    Section,
    Weight,
    as_list,
    as_object,
)
from dlcli.config.frequency import ROWS, parse_frequency
from dlcli.errors import suggest
from dlcli.registry import TASKS


class KerasObject(Section):
    """`{type: Name, argument: value}`, with Keras's own names and arguments."""

    model_config = ConfigDict(extra="allow")
    type: str

    @property
    def arguments(self) -> Arguments:
        return dict(self.model_extra or {})


class Layer(KerasObject):
    """One entry of `model.layers`: a layer's type and arguments, and its place in the graph."""

    type: str = ""
    name: Name | None = Field(default=None, description="For from, reuse, overrides and the summary")
    source: Name | list[Name] | dict[str, Name | list[Name]] | None = Field(
        default=None, alias="from", description="The layer's input"
    )
    reuse: Name | None = Field(default=None, description="Call that layer again, with the same weights")
    repeat: Annotated[int, Field(ge=1, le=10_000)] | Annotated[str, Field(pattern=r"^\$")] = 1
    target: Name | None = Field(default=None, description="The target that this output predicts")

    @model_validator(mode="after")
    def _type_or_reuse(self) -> Self:
        if bool(self.type) == bool(self.reuse):
            raise ValueError("a layer needs either 'type' or 'reuse'")
        if self.reuse and self.arguments:
            raise ValueError(f"a reused layer keeps its arguments, so remove {', '.join(self.arguments)}")
        return self

    @property
    def sources(self) -> list[str]:
        if isinstance(self.source, dict):
            return [name for names in self.source.values() for name in as_list(names)]
        return [] if self.source is None else as_list(self.source)


Object = Annotated[KerasObject, BeforeValidator(as_object, json_schema_input_type=KerasObject | str)]
ObjectList = Annotated[list[Object], BeforeValidator(as_list, json_schema_input_type=list[Object] | Object)]
Layers = Annotated[list[Annotated[Layer, BeforeValidator(as_object, Layer | str)]], Field(min_length=1)]


class _ByTarget(dict[str, Any]):
    """A map by target, although one of the targets is called `type`."""


def _one_or_map(value: Any) -> str:
    is_map = isinstance(value, _ByTarget) or (isinstance(value, dict) and "type" not in value)
    return "[map]" if is_map else "[one]"


_BY_TARGET = Discriminator(_one_or_map)
Losses = Annotated[Annotated[Object, Tag("[one]")] | Annotated[dict[str, Object], Tag("[map]")], _BY_TARGET]
Metrics = Annotated[Annotated[ObjectList, Tag("[one]")] | Annotated[dict[str, ObjectList], Tag("[map]")], _BY_TARGET]


class Split(Section):
    """How the rows are shared between training, validation and test."""

    validation: Fraction | str | None = Field(default=None, description="A fraction (default 0.1), 0, or a path")
    test: Fraction | str | None = Field(default=None, description="A fraction (default 0.2), 0, or a path")
    group: Name | None = Field(default=None, description="Keep the rows of each value of this column together")
    order: Annotated[Literal[False] | Name | list[Name] | None, Field(union_mode="left_to_right")] = Field(
        default=None,
        description="Train on the oldest rows by this column, or by parts such as [year, month]; false: at random",
    )
    column: Name | None = Field(default=None, description="Read train, validation or test from this column")

    @property
    def order_columns(self) -> list[str]:
        return as_list(self.order) if self.order else []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(part for part in (self.validation, self.test) if isinstance(part, float)) >= 1:
            raise ValueError("validation and test together leave no rows to train on")
        if self.group and self.order:
            raise ValueError("choose one of group and order; for several time series, use window.series")
        return self


class Read(Section):
    """How a file is spelt. What is left out is found from the file."""

    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    quote: Annotated[str, Field(max_length=1)] | None = Field(default=None, description="'' when nothing is quoted")
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip: Annotated[int, Field(ge=0)] | None = Field(default=None, description="Lines above the table")
    names: Names | None = None
    sheet: Name | None = None
    encoding: str | None = None
    missing: Names = []
    day_first: bool | None = None
    damaged: Literal["error", "skip"] | None = Field(default=None, description="What to do with a file that is damaged")

    @field_validator("delimiter", mode="before")
    @classmethod
    def _tab(cls, value: Any) -> Any:
        return "\t" if value in ("\\t", "tab") else value


class Window(Section):
    """For a forecast: how many steps of history predict how many steps ahead. What is left out is found."""

    length: Count | None = None
    horizon: Count = 1
    series: Names = Field(default=[], description="The columns that together name a series")
    known: Names = Field(default=[], description="Columns whose future values are known in advance")
    static: Names = Field(default=[], description="Columns that are constant within a series")
    frequency: Name | None = Field(default=None, description="One step, such as month or 15 minutes; or rows")
    season: Count | None = Field(default=None, description="In steps; 1 for none")
    samples: Count | None = Field(default=None, description="The windows that an epoch draws")
    shared: bool | None = Field(default=None, description="Whether the layers take one target at a time")
    smoothing: bool | None = Field(default=None, description="Whether the layers correct exponential smoothing")

    @field_validator("frequency")
    @classmethod
    def _known_step(cls, text: str | None) -> str | None:
        if text not in (None, ROWS):
            parse_frequency(str(text))
        return text


class Data(LocatedSection):
    """Where the rows are, what each column is for, and how they are split."""

    path: str = Field(description="A file, folder, glob, https URL, or builtin:NAME")
    target: Names = []
    id: Name | None = Field(default=None, description="Copied to predictions, never a feature")
    drop: Names = []
    weight: Name | None = Field(default=None, description="A column of sample weights")
    columns: dict[str, ColumnEntry] = {}
    inputs: dict[str, Names] | None = None
    split: Split = Field(default_factory=Split)
    read: Read = Field(default_factory=Read)
    window: Window | None = None

    def column(self, name: str) -> ColumnConfig:
        return self.columns.get(name) or ColumnConfig()

    def named_columns(self) -> list[tuple[Key, str]]:
        """Each column that this section names, with the key that names it."""
        window = self.window or Window()
        groups: dict[Key, Sequence[str | None]] = {
            ("target",): self.target,
            ("id",): [self.id],
            ("drop",): self.drop,
            ("weight",): [self.weight],
            ("split", "group"): [self.split.group],
            ("split", "order"): self.split.order_columns,
            ("split", "column"): [self.split.column],
            ("window", "series"): window.series,
            ("window", "static"): window.static,
            ("window", "known"): window.known,
            **{("columns", name): [name] for name in self.columns},
            **{("inputs", name): columns for name, columns in (self.inputs or {}).items()},
        }
        return [(("data", *key), name) for key, names in groups.items() for name in names if name]


class Block(Section):
    """A named group of layers with params, used like a layer."""

    params: dict[str, Any] = {}
    layers: Layers


class Model(LocatedSection):
    """The network: its layers, and the blocks that they use."""

    inputs: dict[str, list[Count | None]] | None = Field(default=None, description="Shapes, for summary without data")
    blocks: dict[str, Block] = {}
    layers: Layers


class EarlyStopping(Section):
    """Stops training once the monitored figure has not improved for `patience` epochs."""

    patience: Annotated[int, Field(ge=0)] = 5
    min_delta: Weight = 0.0


class Training(LocatedSection):
    """How long to train, on what batches, and which weights to keep."""

    epochs: Count = 10
    batch_size: Count = Field(default=32, description="Global, over all devices")
    monitor: str | None = Field(default=None, description="Default: val_loss, or loss with no validation split")
    mode: Literal["min", "max"] | None = Field(default=None, description="Which way is better, for your own metric")
    keep: Literal["best", "last"] | None = None
    early_stopping: EarlyStopping | None = None
    class_weight: Literal["balanced"] | dict[str, Weight | Literal["balanced"] | dict[str, Weight]] | None = None
    loss_weights: dict[str, Weight] = {}
    callbacks: ObjectList = []
    diagnostics: bool = False
    refit: bool = Field(default=False, description="Then train again, on the validation rows too; forecasts do")
    init_from: str | None = Field(default=None, description="An earlier run to take encoders and weights from")
    checkpoint_seconds: Weight = 30.0

    @property
    def has_class_weights_by_target(self) -> bool:
        weights = self.class_weight
        return isinstance(weights, dict) and not all(isinstance(weight, float) for weight in weights.values())


class Runtime(LocatedSection):
    """Where and how the training runs."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16", "auto"] = "float32"
    strategy: Literal["auto", "single", "mirrored", "multi_worker"] = "auto"
    replicas: Annotated[int, Field(ge=1, le=64)] | None = None
    compile: Literal["auto", "xla", "graph", "eager"] = "auto"
    deterministic: bool = False
    memory: str | int = Field(default="4GB", description="Budget for encoded data; beyond it, data stays on disk")

    @field_validator("memory")
    @classmethod
    def _size(cls, value: str | int) -> str | int:
        try:
            TypeAdapter(ByteSize).validate_python(value)
        except ValueError:
            raise ValueError(f"expected a size such as 500MB or 4GB, found {value!r}") from None
        return value

    @property
    def memory_bytes(self) -> int:
        """In a container, at most half of what it may use."""
        stated = int(TypeAdapter(ByteSize).validate_python(self.memory))
        return min([stated, *(limit // 2 for limit in machine.memory_limits())])


class Range(Section):
    """The numbers from which a search draws a setting."""

    low: int | float
    high: int | float
    log: bool = False
    step: int | float | None = None

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.low > self.high or (self.log and (self.low <= 0 or self.step)) or (self.step or 1) < 0:
            raise ValueError("expected low <= high, a positive step, and with log a positive low and no step")
        return self


class Tune(LocatedSection):
    """A search for the best settings."""

    trials: Count | None = Field(default=None, description="Default: 30, or the whole grid")
    method: Literal["bayesian", "random", "grid"] = "bayesian"
    metric: str | None = Field(default=None, description="The validation figure that ranks trials")
    prune: bool = True
    space: Annotated[dict[str, Range | Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]


class Config(LocatedSection):
    """A dlcli config."""

    name: Annotated[Name, Field(min_length=1, max_length=100)] = "model"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 42
    extends: str | None = Field(default=None, description="A config to start from")
    task: str | None = Field(default=None, description="Default: forecast with data.window, else supervised")
    data: Data | None = None
    model: Model | None = None
    optimizer: Object = Field(default_factory=lambda: KerasObject(type="Adam"))
    loss: Losses | None = None
    metrics: Metrics = []
    training: Training = Field(default_factory=Training)
    runtime: Runtime = Field(default_factory=Runtime)
    tune: Tune | None = None

    @field_validator("loss", "metrics", mode="before")
    @classmethod
    def _by_target(cls, value: Any, info: ValidationInfo) -> Any:
        targets = set(getattr(info.data.get("data"), "target", ()))
        return _ByTarget(value) if isinstance(value, dict) and len(targets) > 1 and value.keys() <= targets else value

    @field_validator("task")
    @classmethod
    def _registered(cls, name: str | None) -> str | None:
        if name is not None and name not in TASKS:
            raise ValueError(f"there is no task '{name}'. {suggest(name, TASKS)}".removesuffix("."))
        return name

    @field_validator("optimizer", mode="before")
    @classmethod
    def _adam(cls, value: Any) -> Any:
        return {"type": "Adam"} | value if isinstance(value, dict) else value

    @property
    def root(self) -> Node:
        """The values as written, with their places."""
        return self._root

    def require_data(self) -> Data:
        if self.data is None:
            raise self.error((), "the config has no 'data' section. Add data: {path: FILE, target: COLUMN}.")
        return self.data

    def watched_figures(self) -> list[str]:
        """Those that the config names for training, a search or a callback to decide by."""
        stated = [self.training.monitor, self.tune.metric if self.tune else None]
        stated += [spec.arguments.get("monitor") for spec in self.training.callbacks]
        return [name for name in stated if isinstance(name, str)]

    def loss_for(self, target: str) -> tuple[KerasObject | None, Key]:
        if isinstance(self.loss, dict):
            return self.loss.get(target), ("loss", target)
        return self.loss, ("loss",)

    def metrics_for(self, target: str) -> list[tuple[KerasObject, Key]]:
        if isinstance(self.metrics, dict):
            return [(spec, ("metrics", target, index)) for index, spec in enumerate(self.metrics.get(target, []))]
        return [(spec, ("metrics", index)) for index, spec in enumerate(self.metrics)]
