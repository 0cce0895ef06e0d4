"""The shape of a config. Keras objects stay opaque here: a type and its arguments."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dlcli import machine
from dlcli.config.document import Key, Node, Place
from dlcli.errors import InputError


def _as_text(value: Any) -> Any:
    """Column and class names such as 2020 or true are names all the same."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_object(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


Name = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Names = Annotated[list[Name], BeforeValidator(_as_list, json_schema_input_type=Name | list[Name])]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
ColumnType = Literal["number", "category", "tags", "date", "text", "image", "array", "mask"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class KerasObject(Section):
    """`{type: Name, argument: value}`, with Keras's own names and arguments."""

    model_config = ConfigDict(extra="allow")
    type: str

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Layer(KerasObject):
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
            return [name for names in self.source.values() for name in _as_list(names)]
        return [] if self.source is None else _as_list(self.source)


Object = Annotated[KerasObject, BeforeValidator(_as_object, json_schema_input_type=KerasObject | str)]
Objects = Annotated[list[Object], BeforeValidator(_as_list, json_schema_input_type=list[Object] | Object)]
Layers = Annotated[list[Annotated[Layer, BeforeValidator(_as_object, Layer | str)]], Field(min_length=1)]


class _ByTarget(dict[str, Any]):
    """A map by target, although one of the targets is called `type`."""


_BY_TARGET = Discriminator(
    lambda value: (
        "[map]" if isinstance(value, _ByTarget) or (isinstance(value, dict) and "type" not in value) else "[one]"
    )
)


class Column(Section):
    type: ColumnType | None = Field(default=None, description="Inferred when left out")
    scale: Literal["standard", "minmax", "bins", "none"] | None = None
    bins: Annotated[int, Field(ge=2, le=1024)] | None = None
    encode: Literal["one_hot", "embedding", "ids"] | None = None
    positive: Name | None = None
    threshold: float | Literal["best_f1"] | None = None
    rename: dict[str, Name] | None = Field(default=None, description="Other spellings of a value, mapped to the value")
    keep: Names | None = Field(default=None, description="Words such as NA that are values here, not missing")
    separator: Annotated[str, Field(min_length=1)] | None = None
    format: str | None = Field(default=None, description="A date format, such as %d/%m/%Y")
    max_length: Annotated[int, Field(ge=2, le=100_000)] | None = None
    vocabulary: Annotated[int, Field(ge=10, le=1_000_000)] | None = None
    bigrams: bool | None = None
    tokenizer: str | None = Field(default=None, description="hf://NAME, or a folder with a tokenizer.json")
    size: Annotated[int, Field(ge=1, le=8192)] | Annotated[list[Count], Field(min_length=2, max_length=2)] | None = None
    channels: Literal[1, 3] | None = None
    ignore: int | None = None
    folder: str | None = Field(default=None, description="Where the files are, if the cells hold their names or ids")


class Split(Section):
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
        return _as_list(self.order) if self.order else []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(part for part in (self.validation, self.test) if isinstance(part, float)) >= 1:
            raise ValueError("validation and test together leave no rows to train on")
        if self.group and self.order:
            raise ValueError("choose one of group and order; for several time series, use window.series")
        return self


class Read(Section):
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
    length: Count
    horizon: Count = 1
    series: Name | None = None
    known: Names = []


class Data(Section):
    path: str = Field(description="A file, folder, glob, https URL, or builtin:NAME")
    target: Names = []
    id: Name | None = Field(default=None, description="Copied to predictions, never a feature")
    drop: Names = []
    weight: Name | None = Field(default=None, description="A column of sample weights")
    columns: dict[str, Annotated[Column, BeforeValidator(_as_object, Column | ColumnType)]] = {}
    inputs: dict[str, Names] | None = None
    split: Split = Field(default_factory=Split)
    read: Read = Field(default_factory=Read)
    window: Window | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.window and not (self.split.order and isinstance(self.split.order, str)):
            raise ValueError("a window needs split.order, the column that orders the rows in time")
        return self


class Block(Section):
    params: dict[str, Any] = {}
    layers: Layers


class Model(Section):
    inputs: dict[str, list[Count | None]] | None = Field(default=None, description="Shapes, for summary without data")
    blocks: dict[str, Block] = {}
    layers: Layers


class EarlyStopping(Section):
    patience: Annotated[int, Field(ge=0)] = 5
    min_delta: Weight = 0.0


class Training(Section):
    epochs: Count = 10
    batch_size: Count = Field(default=32, description="Global, over all devices")
    monitor: str | None = Field(default=None, description="Default: val_loss, or loss with no validation split")
    mode: Literal["min", "max"] | None = Field(default=None, description="Which way is better, for your own metric")
    keep: Literal["best", "last"] | None = None
    early_stopping: EarlyStopping | None = None
    class_weight: Literal["balanced"] | dict[str, Weight | Literal["balanced"] | dict[str, Weight]] | None = None
    loss_weights: dict[str, Weight] = {}
    callbacks: Objects = []
    diagnostics: bool = False
    init_from: str | None = Field(default=None, description="An earlier run to take encoders and weights from")
    checkpoint_seconds: Weight = 30.0


class Runtime(Section):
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
    low: int | float
    high: int | float
    log: bool = False
    step: int | float | None = None

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.low > self.high or (self.log and (self.low <= 0 or self.step)) or (self.step or 1) < 0:
            raise ValueError("expected low <= high, a positive step, and with log a positive low and no step")
        return self


class Tune(Section):
    trials: Count | None = Field(default=None, description="Default: 30, or the whole grid")
    method: Literal["bayesian", "random", "grid"] = "bayesian"
    metric: str | None = Field(default=None, description="The validation figure that ranks trials")
    prune: bool = True
    space: Annotated[dict[str, Range | Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]


class Config(Section):
    """A dlcli config."""

    name: Annotated[Name, Field(min_length=1, max_length=100)] = "model"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 42
    extends: str | None = Field(default=None, description="A config to start from")
    data: Data | None = None
    model: Model | None = None
    optimizer: Object = Field(default_factory=lambda: KerasObject(type="Adam"))
    loss: Annotated[Annotated[Object, Tag("[one]")] | Annotated[dict[str, Object], Tag("[map]")], _BY_TARGET] | None = (
        None
    )
    metrics: Annotated[Annotated[Objects, Tag("[one]")] | Annotated[dict[str, Objects], Tag("[map]")], _BY_TARGET] = []
    training: Training = Field(default_factory=Training)
    runtime: Runtime = Field(default_factory=Runtime)
    tune: Tune | None = None

    @field_validator("loss", "metrics", mode="before")
    @classmethod
    def _by_target(cls, value: Any, info: ValidationInfo) -> Any:
        targets = set(getattr(info.data.get("data"), "target", ()))
        return _ByTarget(value) if isinstance(value, dict) and len(targets) > 1 and value.keys() <= targets else value

    @field_validator("optimizer", mode="before")
    @classmethod
    def _adam(cls, value: Any) -> Any:
        return {"type": "Adam"} | value if isinstance(value, dict) else value

    _root: Node = PrivateAttr(default_factory=lambda: Node({}, Place("config", Path.cwd())))

    @property
    def root(self) -> Node:
        """The values as written, with their places."""
        return self._root

    def error(self, key: Key, message: str) -> InputError:
        return error_at(self._root, key, message)

    def require_data(self) -> Data:
        if self.data is None:
            raise self.error((), "the config has no 'data' section. Add data: {path: FILE, target: COLUMN}.")
        return self.data

    def loss_for(self, target: str) -> tuple[KerasObject | None, Key]:
        if isinstance(self.loss, dict):
            return self.loss.get(target), ("loss", target)
        return self.loss, ("loss",)

    def metrics_for(self, target: str) -> list[tuple[KerasObject, Key]]:
        if isinstance(self.metrics, dict):
            return [(spec, ("metrics", target, index)) for index, spec in enumerate(self.metrics.get(target, []))]
        return [(spec, ("metrics", index)) for index, spec in enumerate(self.metrics)]


def error_at(root: Node, key: Key, message: str) -> InputError:
    dotted = ".".join(map(str, key))
    return InputError(f"{root.find(key).place}: {dotted + ': ' if key else ''}{message}".strip())
