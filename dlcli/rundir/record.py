"""What `run.json` holds. These are plain dataclasses, so that listing hundreds of runs imports nothing heavy."""

import datetime
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, Self, TypeVar

FORMAT = 2
Status = Literal["running", "finished", "interrupted", "failed"]
Part = TypeVar("Part")


@dataclass(frozen=True)
class Rules:
    """How a config becomes a model and its training. A run keeps those it began under, so it resumes exactly."""

    inspects_nested_layers: bool = True  # they get dlcli's defaults and guards too
    matches_block_inputs: bool = True  # with their sources by name, which `input_dim: auto` depends on
    checks_callbacks: bool = True  # one that would have no effect is refused
    scales_weights: bool = True  # sample, class and loss weights are brought near 1, and count in validation
    finds_nested_tables: bool = True  # a large embedding inside another layer gets dlcli's form of Adam too
    always_bundles: bool = False  # small weights share one update, in eager mode too
    default_mode: str | None = None  # for a watched metric whose direction is unknown; None refuses it


@dataclass(frozen=True)
class Plan:
    """How a run executes. These choices change its rounding, so `resume` reuses them."""

    compile: str  # xla, graph or eager
    precision: str
    strategy: str
    replicas: int
    threads: int
    block_steps: int
    scoring_rows: int
    shards: list[int] = field(default_factory=list)  # the rows of each, if a batch is split between a CPU's cores
    updates_on_one_core: bool = False  # a small model's, so that no other thread need wake
    compiles_update: bool = False  # by XLA, where it does not compile the whole step
    compiles_recurrence: bool = False  # likewise
    cut_inputs: list[str] = field(default_factory=list)  # the texts whose padding makes no difference, by their keys
    lengths: dict[str, list[int]] = field(default_factory=dict)  # that training cuts those to

    @property
    def uses_xla(self) -> bool:
        return self.compile == "xla" or self.compiles_update or self.compiles_recurrence

    def describe(self) -> str:
        how = {"xla": "XLA", "graph": "plain graph", "eager": "eager"}[self.compile]
        steps = "1 step" if self.block_steps == 1 else f"{self.block_steps} steps"
        shards = [f"{len(self.shards)} shards a batch"] if self.shards else []
        cuts = ["padding cut"] if self.lengths else []
        return ", ".join([how, self.precision, f"blocks of {steps}", *shards, *cuts])


@dataclass(frozen=True)
class DevicesRecord:
    """The devices on which a run began."""

    kind: str
    count: int
    strategy: str


@dataclass(frozen=True)
class DataRecord:
    """The data that a run was trained on."""

    fingerprint: str
    rows: int
    splits: dict[str, int]  # the number of examples in each
    digests: dict[str, str]  # of each split, equal for two runs that have the same rows in it
    findings: list[str]
    places: dict[str, list[str]] = field(default_factory=dict)  # by split, the columns that join predictions to rows


@dataclass(frozen=True)
class OnnxRecord:
    """Whether predictions go through the cached ONNX model."""

    used: bool
    digests: list[str | None] = field(default_factory=list)  # of that model, and of the weights it was made from
    reason: str | None = None  # why not
    cut_inputs: list[str] = field(default_factory=list)  # those that it takes at any length


@dataclass(frozen=True, kw_only=True)
class Record:
    """What every job's folder records."""

    format: int = FORMAT
    status: Status
    name: str
    created: str

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return _from_json(cls, saved)


@dataclass(frozen=True, kw_only=True)
class RunRecord(Record):
    """A run's `run.json`."""

    rules: Rules
    modes: dict[str, str] = field(default_factory=dict)  # for each figure, whether min or max is better
    versions: dict[str, str]
    devices: DevicesRecord
    plan: Plan
    data: DataRecord
    # As training goes on:
    updated: str | None = None  # when an extension began
    epochs: int = 0
    planned_epochs: int | None = None
    error: str | None = None
    # Once it has finished:
    kept_epoch: int | None = None
    is_refitted: bool = False  # whether the weights have learnt from the validation rows too
    findings: list[str] = field(default_factory=list)
    prediction_rows: int | None = None
    metric_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    onnx: OnnxRecord = OnnxRecord(used=False)
    timings: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FoldsRecord(Record):
    """A cross-validation's `setup.json`."""

    folds: int
    threads: int
    ingredients: dict[str, str | None]  # a digest of each thing that all the folds must share


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat()


def _from_json(kind: type[Part], saved: dict[str, Any]) -> Part:
    """Keys that a later release has added to the format are passed over."""
    values = {}
    for each in fields(kind):  # type: ignore[arg-type]
        if each.name not in saved and each.default is each.default_factory is MISSING:
            raise ValueError(f"it has no '{each.name}'")
        if each.name in saved:
            is_part = hasattr(each.type, "__dataclass_fields__")
            values[each.name] = _from_json(each.type, saved[each.name]) if is_part else saved[each.name]  # type: ignore[arg-type]
    return kind(**values)
