"""The contract of a column type."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, ValidationError

from dlcli.cells.numbers import FLOAT32_MAX
from dlcli.columns import hashing
from dlcli.columns.attributions import Attribution, EffectsOf
from dlcli.columns.sample import Sample
from dlcli.columns.towers import Tower, default_tower
from dlcli.config.columns import ColumnConfig, Options
from dlcli.config.fields import Section
from dlcli.data.table import Array, CellError, Column, Origin, Table
from dlcli.errors import InputError
from dlcli.registry import COLUMN_TYPES

Settings = Mapping[str, object]  # options, and perhaps a `type`, as a config would state them
Pieces = Callable[[], Iterable[Column]]  # some rows of a column, which can be gone through again

# The kinds of gap: the ways in which the model does not get what a cell holds.
EMPTY = "empty"
UNSEEN = "unseen"
CUT = "cut"
OUTSIDE = "outside"


@dataclass(frozen=True)
class Fitting:
    """What an encoder is fitted on."""

    name: str
    pieces: Pieces  # the training rows
    stated: ColumnConfig = field(default_factory=ColumnConfig)
    defaults: Settings = field(default_factory=dict)  # for the options that are not stated
    is_target: bool = False
    held_out: Pieces = tuple  # the same source's other rows, to learn only their spelling from
    layer_types: frozenset[str] = frozenset()  # of the model that will read the column

    @property
    def first(self) -> Column:
        return next(iter(self.pieces()))

    def options(self, declared: type[Options]) -> Options:
        try:
            return self.stated.options_for(declared, self.defaults)
        except ValidationError as error:  # the value suits another type of column
            detail = error.errors()[0]
            expected = detail["msg"].removeprefix("Input should be ")
            raise InputError(
                f"data.columns.{self.name}.{detail['loc'][0]}: for this type of column, expected {expected}, found"
                f" {detail['input']!r}."
            ) from None


@dataclass(frozen=True)
class RecipeContext:
    """What a column's options depend on when the config has no model."""

    bins: int  # that each quantity can have; 0 for none
    is_only_input: bool
    is_split_by_time: bool
    predicts_pixels: bool


class Scaling(NamedTuple):
    """The range of a target's values, and how they are standardised: (value - shift) / spread."""

    low: float
    high: float
    shift: list[float]
    spread: list[float]


class TokenSequence(NamedTuple):
    """What a layer needs to know of an input that is a padded sequence of tokens."""

    column: str
    length: int
    pad_id: int
    preset: str | None  # whose tokenizer made the ids, if there are no others among them
    to_tokenizer_ids: Callable[[Any, Any], Any]  # given `keras.ops`, and the ids that layers see


class Encoder(BaseModel):
    """A column type. The class recognises such columns; an instance is fitted on one, and its fields are saved.

    A new type sets `type`, and writes the first five methods. The rest have defaults.
    Methods that take `ops` get `keras.ops` or a stand-in for it, so a type never imports Keras.
    """

    model_config = ConfigDict(defer_build=True, frozen=True)

    Options: ClassVar[type[Section]] = Section  # its keys under data.columns.NAME
    can_be_input: ClassVar[bool] = True
    is_quantity: ClassVar[bool] = False  # a number
    is_label: ClassVar[bool] = False  # a name, one of several
    is_time: ClassVar[bool] = False
    is_tensor: ClassVar[bool] = False  # many numbers: never empty, and not shown as text
    is_picture: ClassVar[bool] = False  # pixels from 0 to 255
    is_free_form: ClassVar[bool] = False  # cells hardly ever coincide
    holds_one_value: ClassVar[bool] = True
    lists_all_classes: ClassVar[bool] = False  # as a target, it is fitted on held-out rows too
    opens_files: ClassVar[bool] = False  # a cell is a file's path or its bytes, and `encode` decodes it
    file_suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that a cell may name
    reconstruction_options: ClassVar[Settings] = {}  # those that let an autoencoder predict it
    asset_name: ClassVar[str | None] = None  # of the JSON file that holds `asset`

    type: str
    name: str
    usual_gaps: dict[str, float] = {}  # for each kind of gap, the share of new rows that training leads one to expect
    asset: str = Field(default="", exclude=True)  # fitted state in a library's own format, kept in a file of its own

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one encoded row."""
        raise NotImplementedError

    def encode(self, column: Column) -> Array:
        """An array of the shape (rows, *shape), and of `dtype`."""
        raise NotImplementedError

    def reader(self, origin: Origin) -> Any:
        """The dataclass whose call gives one cell its value. An export rebuilds it from its fields."""
        raise NotImplementedError

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        """Made-up cells, awkward ones included, on which an export is checked."""
        raise NotImplementedError

    # Recognising a column

    @classmethod
    def recognises(cls, sample: Sample) -> bool:
        """Whether a column whose type is not stated is of this type."""
        return False

    @classmethod
    def recognises_target(cls, sample: Sample, as_input: str) -> bool:
        """Whether a target is of this type, although as an input it would be of another."""
        return False

    @classmethod
    def is_row_id(cls, sample: Sample, header: list[str], sorted_by: str | None) -> bool:
        """Whether the column only tells rows apart. The file may be `sorted_by` the target's 'classes' or 'values'."""
        return False

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        """A uint64 for each cell, which is equal for cells that mean the same in any file."""
        return hashing.hash_words(column, hashing.plain_word)

    @classmethod
    def are_distinctive(cls, table: Table, name: str) -> Array | None:
        """In which rows the cell is so distinctive that another row with it is a copy. None if no cell can be."""
        return None

    # Cells that name files

    @classmethod
    def file_type(cls) -> str | None:
        """The column type whose `file_suffixes` and `load_file` serve this one."""
        return cls.model_fields["type"].default if cls.file_suffixes else None

    @classmethod
    def load_file(cls, path: Path) -> object:
        """What takes the place of a cell that names this file."""
        return str(path.absolute())

    @classmethod
    def damaged_cells(cls, column: Column) -> list[CellError]:
        """With `opens_files`: an error for each file that cannot be decoded."""
        return []

    @classmethod
    def decoded_size(cls, content: bytes) -> int:
        """With `opens_files`: how many values a file decodes to, by its header alone."""
        return len(content)

    # Options that follow from the model

    @classmethod
    def default_options(cls, fitting: Fitting, context: RecipeContext) -> Settings:
        """Those that the default models want."""
        return {}

    @classmethod
    def options_for_backbone(cls, preset: str) -> Settings:
        return {}

    @classmethod
    def options_for_embedding(cls, stated: ColumnConfig) -> Settings | None:
        """None if such a column cannot give ids."""
        return None

    @classmethod
    def options_as_target(cls, fitting: Fitting, inputs: list["Encoder"]) -> Settings:
        return {}

    # The fitted column

    def why_useless(self, training: Pieces) -> str | None:
        """A word such as 'constant', if no model could learn from it."""
        return None

    def with_asset(self, asset: str) -> Self:
        return self.model_copy(update={"asset": asset})

    def settings(self) -> Settings:
        """The type and the options in force."""
        values = {key: getattr(self, key, None) for key in self.Options.model_fields}
        return {"type": self.type} | {key: value for key, value in values.items() if value not in (None, [], {})}

    def describe(self) -> str:
        return self.type

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        """For each kind of gap, the rows that have it."""
        return {}

    def audit(self, table: Table, encoded: Array, used: Array) -> list[str]:
        """Findings about the `used` rows of an input of its own."""
        return []

    # In the model

    @property
    def dtype(self) -> str:
        return "int32" if self.id_count else "float32"

    @property
    def is_packed(self) -> bool:
        """Whether it shares an input with other columns: as floats, or as one id a row."""
        return False

    @property
    def id_count(self) -> int | None:
        """How many different ids there are, if it is encoded as ids."""
        return None

    @property
    def is_embedded(self) -> bool:
        """Whether its packed id gets a learnt vector, and not a one-hot one."""
        return False

    @property
    def token_sequence(self) -> TokenSequence | None:
        return None

    @property
    def is_unscaled(self) -> bool:
        return False

    @property
    def is_scaled_by_window(self) -> bool:
        """Whether it leaves its scaling to a task that reads windows of rows."""
        return False

    @property
    def scaling(self) -> Scaling:
        """Of `as_target`."""
        return Scaling(0.0, 1.0, [0.0], [1.0])

    def preprocess(self, ops: Any, encoded: Any) -> Any:
        """What the network sees of an input of its own."""
        return encoded

    def as_target(self, ops: Any, encoded: Any) -> Any:
        """The values that a model would predict, for a target of numbers."""
        return encoded

    def layer_problem(self, layer_type: str, layer: Any) -> str | None:
        """Why this Keras layer must not read the column."""
        return None

    def tower(self, shape: tuple[int, ...], width: int) -> Tower:
        """The default layers from this input to one vector. `width` is that of a word's vector."""
        return default_tower(shape, has_ids=bool(self.id_count))

    # Reports and explanations

    def thumbnail(self, encoded: Array) -> Array | None:
        """uint8 pixels that show one row."""
        return None

    def explain(self, encoded: Array, effects_of: EffectsOf) -> Attribution | None:
        """Which parts of one row matter, found by hiding each in turn."""
        return None

    # Requests and exports

    def request_schema(self) -> dict[str, object]:
        """The JSON Schema of a cell in a request."""
        return {"type": ["string", "null"], "description": self.describe()}

    @property
    def export_spec(self) -> tuple[tuple[int, ...], str]:
        """The shape and dtype in which an exported model takes one cell's value."""
        return self.shape, self.dtype

    def from_export(self, ops: Any, values: Any) -> Any:
        """Those values, encoded."""
        return values

    def lookup(self, origin: Origin) -> dict[str, int] | None:
        """The words that an exported model turns into ids itself."""
        return None

    def export_cells(self, column: Column) -> list[Any]:
        """The cells as a caller of an export would give them. Tidying them would hide what it makes of them."""
        return column.cells()

    def example_file(self, cell: Any) -> tuple[str, bytes] | None:
        """The suffix and content of a file that holds one of the cells of `example`."""
        return None


SavedEncoder = Annotated[SerializeAsAny[Encoder], BeforeValidator(COLUMN_TYPES.restore)]


def as_float32(values: Any) -> Array:
    """A constant for `ops`."""
    return np.asarray(np.clip(values, -FLOAT32_MAX, FLOAT32_MAX), np.float32)


class Feature(NamedTuple):
    """One number that the network sees: clip((value - shift) * scale, low, high) of one encoded float."""

    source: int = 0
    shift: float = 0.0
    scale: float = 1.0
    low: float = -FLOAT32_MAX
    high: float = FLOAT32_MAX


class FloatEncoder(Encoder):
    """A column type that joins others in a packed float32 array, NaN where it is missing."""

    has_missing: bool = False

    @property
    def is_packed(self) -> bool:
        return True

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        return {EMPTY: np.isnan(encoded[:, 0])}

    def fills(self) -> list[float]:
        """What takes the place of each missing float."""
        return [0.0] * self.shape[0]

    def features(self) -> list[Feature]:
        return [Feature(index) for index in range(self.shape[0])]
