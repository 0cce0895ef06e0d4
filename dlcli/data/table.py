"""Raw rows, in chunks that know where they came from."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dlcli import cache
from dlcli.cells.words import MISSING, as_text
from dlcli.errors import InputError, suggest
from dlcli.events import progress

Array = NDArray[Any]
Values = Any  # an Arrow array (a union, if its cells have several types), or a NumPy array with more than one axis
Clues = Callable[[list[str]], set[Any]]  # what some cells show of a dialect, such as their decimal marks
SPLITS = ("train", "validation", "test")
QUOTED_LETTERS = 60  # of a cell, in an error
ROWS_AT_ONCE = 1_000_000  # in a pass over every row, so that its temporary arrays stay small
MAX_ABSENT = 5  # the missing columns that an error names


class CellError(InputError):
    """A mistake in one cell."""

    def __init__(self, message: str, row: int, column: str) -> None:
        super().__init__(message)
        self.row = row
        self.column = column


@dataclass(frozen=True)
class Origin:
    """One file, and how its cells are spelt."""

    label: str
    folder: Path | None = None  # what paths in cells are relative to; None forbids reading files
    files: tuple[Path, ...] = ()
    digests: tuple[bytes, ...] = ()  # of the files, as they were read
    categories: frozenset[str] = frozenset()  # the columns that the file declares to be categories
    split: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    is_folder: bool = False
    first_row: int = 0
    line_of: Callable[[int], int] | None = None
    clues_in_file: Callable[[str, Clues], set[Any]] | None = None  # from a column's cells in the whole file
    # For each column whose cells name files: what puts those files in their place.
    loaders: Mapping[str, Callable[["Column"], "Column"]] = field(default_factory=dict)

    def place(self, row: int) -> str:
        row -= self.first_row
        if self.line_of:
            return f"{self.label}, line {self.line_of(row)} (row {row})"
        return f"{self.label}, row {row}"


@dataclass(frozen=True)
class Column:
    """Some cells of one column, and the rows that they came from."""

    name: str
    values: Values
    rows: Array | range
    origin: Origin

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_array(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def error(self, index: int | np.integer[Any], message: str) -> CellError:
        row = int(self.rows[int(index)])
        return CellError(f"{self.origin.place(row)}, column '{self.name}': {message}", row, self.name)

    def cell(self, index: int | np.integer[Any]) -> str:
        """The cell as an error quotes it."""
        value = self.values[index].tolist() if self.is_array else self.values[int(index)].as_py()
        return repr(value)[:QUOTED_LETTERS]

    @property
    def is_nested(self) -> bool:
        """Whether some cells hold several values."""
        return self.is_array or any(map(pa.types.is_nested, _types_in(self.values)))

    def scalars(self) -> Any:
        if self.is_nested:
            index = next((index for index, cell in enumerate(self.cells()) if not _is_scalar(cell)), 0)
            raise self.error(index, f"expected a single value, found {self.cell(index)}.")
        return self.values

    def cells(self) -> list[Any]:
        """Each cell as a Python value."""
        return list(self.values) if self.is_array else self.values.to_pylist()

    def strings(self) -> Any:
        """The cells as text, as written."""
        return as_strings(self.scalars())

    def texts(self) -> Any:
        """The cells as text, with null for the missing ones."""
        strings = self.strings()
        return pc.if_else(pc.is_in(strings, pa.array(MISSING + self.origin.missing)), None, strings)

    def distinct(self) -> tuple[list[str], Array]:
        """The different cells as text ('' for null), and each row's index among them."""
        coded = self.strings().dictionary_encode(null_encoding="encode")
        return [word or "" for word in coded.dictionary.to_pylist()], coded.indices.to_numpy()

    def distinct_cells(self) -> tuple[list[Any], Array]:
        """The cells with their own types, once each where that is cheap, and each row's index among them."""
        if not self.is_array and pa.types.is_string(self.values.type):
            return self.distinct()
        return self.cells(), np.arange(len(self))

    def read(self, reader: Callable[[Any], Any], cells: list[Any], rows: Array) -> list[Any]:
        """The reader's value for each distinct cell. What it refuses is an error at the cell's first row."""
        values = []
        for index, cell in enumerate(cells):
            try:
                values.append(reader(cell))
            except ValueError as error:
                raise self.error(np.argmax(rows == index), str(error)) from error
        return values

    def where(self, mask: Array) -> "Column":
        chunk = Chunk({self.name: self.values}, self.rows, self.origin).where(mask)
        return replace(self, values=chunk.columns[self.name], rows=chunk.rows)

    def clues(self, words: list[str], look: Clues) -> set[Any]:
        """What this column's file shows of its dialect. Rows from anywhere else have none: each stands alone."""
        if not self.origin.files:
            return set()
        seen = look(words)
        if not seen and self.origin.clues_in_file:
            return self.origin.clues_in_file(self.name, look)
        return seen


def is_binary(values: Values) -> bool:
    return isinstance(values, pa.Array) and (pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type))


def _types_in(values: Any) -> list[Any]:
    return [child.type for child in values.type] if pa.types.is_union(values.type) else [values.type]


def _is_scalar(cell: Any) -> bool:
    return not isinstance(cell, list | dict | np.ndarray)


def as_strings(values: Any) -> Any:
    """`as_text` of each value, through Arrow for the usual types."""
    kind = values.type
    if pa.types.is_string(kind):
        return values
    is_moment = pa.types.is_temporal(kind) and not pa.types.is_duration(kind)
    if is_moment or pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return values.cast(pa.string())
    if not pa.types.is_floating(kind):
        return pa.array([None if cell is None else as_text(cell) for cell in values.to_pylist()], pa.string())
    strings = values.cast(pa.string())
    has_exponent = pc.match_substring(strings, "e").fill_null(False)
    numbers = values.filter(has_exponent).to_numpy()
    return pc.replace_with_mask(strings, has_exponent, pa.array(map(as_text, numbers), pa.string()))


def to_mask(flags: Any) -> Array:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Chunk:
    """Some rows of one file."""

    columns: dict[str, Values]
    rows: Array | range
    origin: Origin

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        self.require([name])
        column = Column(name, self.columns[name], self.rows, self.origin)
        loader = self.origin.loaders.get(name)
        return loader(column) if loader else column

    def require(self, names: Iterable[str]) -> None:
        if absent := [name for name in names if name not in self.columns]:
            hints = {name: suggest(name, self.columns) for name in absent[:MAX_ABSENT]}
            raise InputError(*(f"{self.origin.label}: there is no column '{name}'. {hints[name]}" for name in hints))

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.columns.values() if not isinstance(values, np.memmap))

    def only(self, *names: str) -> Self:
        self.require(names)
        return replace(self, columns={name: self.columns[name] for name in names})

    def take(self, indices: Array) -> Self:
        picks = pa.array(indices)
        columns = {
            name: values[indices] if isinstance(values, np.ndarray) else values.take(picks)
            for name, values in self.columns.items()
        }
        rows = self.rows.start + indices if isinstance(self.rows, range) else self.rows[indices]
        return replace(self, columns=columns, rows=rows)

    def where(self, mask: Array) -> Self:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def pieces(self, size: int) -> Iterator[Self]:
        if len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            part = slice(start, start + size)
            columns = {name: values[part] for name, values in self.columns.items()}
            yield replace(self, columns=columns, rows=self.rows[part])


@dataclass(frozen=True)
class Table:
    """All the rows of a source. Past the memory budget they are mapped from disk."""

    chunks: list[Chunk]

    @classmethod
    def collect(cls, chunks: Iterable[Chunk], budget: int) -> Self:
        kept = []
        with cache.scratch() as file, progress("Reading", None) as advance:
            spill = _Spill(file)
            for chunk in chunks:
                advance(len(chunk))
                budget -= chunk.nbytes
                if budget >= 0:
                    kept.append(chunk)
                else:
                    spill.write(chunk)
            kept += spill.mapped_chunks()
        pa.default_memory_pool().release_unused()
        return cls(kept)

    def __len__(self) -> int:
        return sum(map(len, self.chunks))

    @cached_property
    def names(self) -> list[str]:
        return list(self.chunks[0].columns)

    def spans(self) -> Iterator[tuple[slice, Chunk]]:
        start = 0
        for chunk in self.chunks:
            yield slice(start, start + len(chunk)), chunk
            start += len(chunk)

    def column(self, name: str, mask: Array | None = None) -> Iterator[Column]:
        """One column, piece by piece, at the rows where `mask` is true."""
        for span, chunk in self.spans():
            if mask is None:
                yield chunk[name]
            elif mask[span].any():
                yield chunk.only(name).where(mask[span])[name]

    def pieces(self, name: str, mask: Array) -> Callable[[], Iterator[Column]]:
        """`column`, for a caller that may go through it several times."""
        return partial(self.column, name, mask)

    def map(self, name: str, convert: Callable[[Column], Array]) -> Array:
        return np.concatenate([convert(column) for column in self.column(name)])

    def select(self, mask: Array) -> "Table":
        return Table([chunk.where(mask[span]) for span, chunk in self.spans() if mask[span].any()])

    def take(self, rows: Array, names: Iterable[str] | None = None) -> Chunk:
        """These rows, in this order."""
        wanted = list(self.names if names is None else names)
        parts = []
        positions = []  # in `rows`, of each part's
        for span, chunk in self.spans():
            is_here = (rows >= span.start) & (rows < span.stop)
            if is_here.any():
                present = [name for name in wanted if name in chunk.columns]
                parts.append(chunk.only(*present).take(rows[is_here] - span.start))
                positions.append(np.flatnonzero(is_here))
        if len(parts) == 1:
            return parts[0]
        shared = [name for name in wanted if all(name in part.columns for part in parts)]
        columns = {name: _joined([part.columns[name] for part in parts]) for name in shared}
        joined = Chunk(columns, np.concatenate([part.rows for part in parts]), parts[0].origin)
        return joined.take(np.argsort(np.concatenate(positions)))

    def cell_error(self, name: str, row: int, message: str) -> CellError:
        return next(chunk[name].error(row - span.start, message) for span, chunk in self.spans() if row < span.stop)


class _Spill:
    """Moves the Arrow columns of chunks into a file, and then maps them from it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.written: list[tuple[Chunk, slice]] = []  # each with None for those columns, and their place in the file

    def write(self, chunk: Chunk) -> None:
        flat = {name: values for name, values in chunk.columns.items() if not isinstance(values, np.ndarray)}
        batch = pa.record_batch(flat)
        start = self.file.tell()
        with pa.ipc.new_stream(self.file, batch.schema) as writer:
            writer.write_batch(batch)
        emptied = replace(chunk, columns=chunk.columns | dict.fromkeys(flat))
        self.written.append((emptied, slice(start, self.file.tell())))

    def mapped_chunks(self) -> list[Chunk]:
        if not self.written:
            return []
        self.file.flush()
        mapped = pa.py_buffer(mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ))
        chunks = []
        for chunk, place in self.written:
            batch = pa.ipc.open_stream(mapped[place]).read_next_batch()
            flat = dict(zip(batch.schema.names, batch.columns, strict=True))
            chunks.append(replace(chunk, columns=chunk.columns | flat))
        return chunks


def _joined(parts: list[Values]) -> Values:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if len({part.type for part in parts}) == 1:
        return pa.concat_arrays(parts)
    return pa.concat_arrays([as_strings(part) for part in parts])


def subsample(mask: Array, limit: int) -> Array:
    """At most about `limit` of the true rows, spread over the whole table."""
    count = int(mask.sum())
    if count <= limit:
        return mask
    picked = np.zeros_like(mask)
    picked[np.random.default_rng(0).integers(0, len(mask), limit * len(mask) // count)] = True
    return picked & mask
