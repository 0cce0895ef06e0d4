"""Writes predictions in the format that a path's suffix names. A file appears whole, or not at all."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from dlcli import cache
from dlcli.cells.words import as_text
from dlcli.data.table import Array, Values, as_strings
from dlcli.errors import InputError, listing
from dlcli.rundir.directory import occupied, slug
from dlcli.rundir.files import atomic, is_stream, to_json
from dlcli.targets.predictions import Predictions

Pieces = Iterable[Predictions]
_FORMULA = r"^[\s]*[=+\-@＝＋－＠]|^[\t\r]"
_SIGNED_NUMBER = r"^[-+]((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)?$"


def _escape_formulas(values: Any) -> Any:
    """Guard the text that a spreadsheet would run as a formula."""
    starts_like_a_formula = pc.match_substring_regex(values, _FORMULA)
    is_formula = pc.and_not(starts_like_a_formula, pc.match_substring_regex(values, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", values, ""), values)


def flat_columns(columns: dict[str, Values]) -> dict[str, Values]:
    """An array in each row becomes a column for each element."""
    flat: dict[str, Values] = {}
    for name, values in columns.items():
        if isinstance(values, np.ndarray) and values.ndim > 1:
            elements = values.reshape(len(values), -1).T.copy()  # (elements, rows)
            for index, column in enumerate(elements):
                flat[f"{name}_{index}"] = column
        else:
            flat[name] = values
    return flat


def _to_strings(values: Any) -> Any:
    """An Arrow array as text, with every digit."""
    if not pa.types.is_nested(values.type):
        return as_strings(values)
    texts = [to_json(cell, None) if isinstance(cell, list | dict) else as_text(cell) for cell in values.to_pylist()]
    return pa.array(texts, pa.string())


def _for_csv(values: Values) -> Any:
    """The model's own columns are NumPy's. Arrow would write the input's long codes with an exponent."""
    return pa.array(values) if isinstance(values, np.ndarray) else _to_strings(values)


def _is_mixed(values: Values) -> bool:
    return not isinstance(values, np.ndarray) and pa.types.is_union(values.type)


def _to_numpy(values: Values) -> Array:
    """NumPy itself would turn integers with a gap into floats, and drop a time's zone."""
    if isinstance(values, np.ndarray):
        return values
    has_gaps = values.null_count and pa.types.is_integer(values.type)
    if has_gaps or _is_mixed(values) or getattr(values.type, "tz", None):
        return np.fromiter(values.to_pylist(), object)
    return values.to_numpy(zero_copy_only=False)


def write_csv(pieces: Pieces, file: IO[bytes], exact: bool = False, delimiter: str = ",") -> None:
    """Unless `exact`, text that a spreadsheet would run as a formula gets an apostrophe before it."""
    for index, piece in enumerate(pieces):
        columns = {}
        for name, values in flat_columns(piece.columns).items():
            array = _for_csv(values)
            if pa.types.is_string(array.type) and not exact:
                array = _escape_formulas(array)
            columns[name] = array
        if index == 0:
            file.write(_csv_header(list(columns), exact, delimiter))
        file.write(_csv_rows(pa.table(columns), delimiter))


def _csv_header(names: list[str], exact: bool, delimiter: str) -> bytes:
    if not exact:
        names = _escape_formulas(pa.array(names)).to_pylist()
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter).writerow(names)
    return header.getvalue().removesuffix("\r\n").encode() + b"\n"


def _csv_rows(table: Any, delimiter: str) -> Any:
    """Arrow quotes all text or none, so it only quotes where some cell needs that."""
    quoting = "needed" if _needs_quotes(table, delimiter) else "none"
    options = arrow_csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(table, sink, options)
    return sink.getvalue()


def _needs_quotes(table: Any, delimiter: str) -> bool:
    pattern = f'["\r\n{delimiter}]'
    if table.num_columns == 1:
        pattern = f"^$|{pattern}"  # an empty line would be no row
    texts = [column for column in table.columns if pa.types.is_string(column.type)]
    return any(pc.any(pc.match_substring_regex(column, pattern)).as_py() for column in texts)


def _write_jsonl(pieces: Pieces, file: IO[bytes]) -> None:
    for piece in pieces:
        lines = [to_json(record, indent=None) + "\n" for record in piece.records()]
        file.write("".join(lines).encode())


def write_json(pieces: Pieces, file: IO[bytes]) -> None:
    for index, piece in enumerate(pieces):
        records = [to_json(record, indent=None) for record in piece.records()]
        opening = "[" if index == 0 else ",\n"
        file.write((opening + ",\n".join(records)).encode())
    file.write(b"]\n")


def to_frame(pieces: Pieces, index: Any = None) -> Any:
    """`index` labels the data's rows."""
    import pandas as pd

    frames = []
    for piece in pieces:
        columns = flat_columns({name: values for name, values in piece.typed().items() if name not in piece.whole})
        cells = {name: _to_numpy(values) for name, values in columns.items()}
        pictures = {name: list(values) for name, values in piece.pictures().items()}
        if index is None or piece.rows is None:
            index = None  # predictions that are not of the data's rows take none of its labels
            labels = None
        elif len(index) == len(piece.rows):
            labels = index
        else:
            labels = index[piece.rows]
        frames.append(pd.DataFrame(cells | pictures, labels, copy=False))
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, ignore_index=index is None)


def _write_parquet(pieces: Pieces, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pa.table({name: _for_parquet(values) for name, values in piece.typed().items()})
            if writer is None:
                writer = stack.enter_context(pq.ParquetWriter(file, table.schema))
            writer.write_table(table.cast(writer.schema))


def _for_parquet(values: Values) -> Any:
    if _is_mixed(values):
        return _to_strings(values)
    if not isinstance(values, np.ndarray) or values.ndim == 1:
        return values
    items = _for_parquet(values.reshape(-1, *values.shape[2:]))
    return pa.FixedSizeListArray.from_arrays(pa.array(items), values.shape[1])


def _write_npz(pieces: Pieces, file: IO[bytes]) -> None:
    """An array's header needs its length, so the pieces wait on disk until the last has come."""
    with cache.scratch() as spool, zipfile.ZipFile(file, "w") as archive:
        parts_by_name: dict[str, list[_SpooledArray]] = {}
        for piece in pieces:
            for name, values in (piece.typed() | piece.whole).items():
                parts_by_name.setdefault(name, []).append(_spool(_to_numpy(values), spool))
        for name, parts in parts_by_name.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_npy(parts, spool, member)


@dataclass(frozen=True)
class _SpooledArray:
    """An array that waits in a scratch file."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def _spool(array: Array, spool: IO[bytes]) -> _SpooledArray:
    if array.dtype == object:  # it would need pickle
        array = array.astype(str)
    offset = spool.tell()
    np.save(spool, array)
    return _SpooledArray(offset, array.shape, array.dtype)


def _write_npy(parts: list[_SpooledArray], spool: IO[bytes], file: IO[bytes]) -> None:
    """The parts as one array, of a type that holds them all."""
    dtype = np.result_type(*[part.dtype for part in parts])
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    np.lib.format.write_array_header_2_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    for part in parts:
        spool.seek(part.offset)
        file.write(np.load(spool).astype(dtype).tobytes())


def _write_folder(pieces: Pieces, folder: Path, exact: bool) -> None:
    folder.mkdir()
    with (folder / "predictions.csv").open("wb") as file:
        write_csv(_saving_pictures(pieces, folder), file, exact)


def _saving_pictures(pieces: Pieces, folder: Path) -> Pieces:
    """Saves each piece's pictures, and gives it a column with their files' names."""
    from PIL import Image

    taken: set[str] = set()
    for piece in pieces:
        first_column = next(iter(flat_columns(piece.columns).values()))
        row_ids = pa.array(first_column).to_pylist()
        for name, pictures in piece.whole.items():
            suffix = f"-{slug(name)}" if len(piece.whole) > 1 else ""
            files = []
            for row_id, pixels in zip(row_ids, pictures, strict=True):
                file = _claim_file_name(slug(Path(str(row_id)).stem) + suffix, taken)
                Image.fromarray(_for_png(pixels)).save(folder / file)
                files.append(file)
            piece.columns[name] = pa.array(files)
        yield piece


def _claim_file_name(stem: str, taken: set[str]) -> str:
    """Letter case is ignored, as some disks ignore it."""
    name = f"{stem}.png"
    if name.lower() in taken:
        name = f"{stem}-{len(taken)}.png"
    taken.add(name.lower())
    return name


def _for_png(pixels: Array) -> Array:
    if pixels.ndim == 3:
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    if pixels.max() > 255:  # the classes were colours
        return np.stack([pixels >> 16, pixels >> 8, pixels], -1).astype(np.uint8)
    return pixels.astype(np.uint8)


WRITERS: dict[str, Callable[[Pieces, IO[bytes], bool], None]] = {
    ".csv": write_csv,
    ".tsv": lambda pieces, file, exact: write_csv(pieces, file, exact, "\t"),
    ".parquet": lambda pieces, file, exact: _write_parquet(pieces, file),
    ".jsonl": lambda pieces, file, exact: _write_jsonl(pieces, file),
    ".json": lambda pieces, file, exact: write_json(pieces, file),
    ".npz": lambda pieces, file, exact: _write_npz(pieces, file),
}


def write(pieces: Pieces, path: Path, exact: bool, has_pictures: bool) -> None:
    writer = WRITERS.get(path.suffix.lower())
    if writer is None and is_stream(path):
        writer = write_csv
    if writer:
        if path.is_dir():
            raise occupied(path)
        with atomic(path) as draft, draft.open("wb") as file:
            writer(pieces, file, exact)
    elif has_pictures and not path.suffix:
        if path.is_file() or (path.is_dir() and any(path.iterdir())):
            raise occupied(path)
        with atomic(path) as draft:
            _write_folder(pieces, draft, exact)
    else:
        or_a_folder = ", or a folder" if has_pictures else ""
        raise InputError(f"{path}: expected a name that ends in {listing(WRITERS)}{or_a_folder}.")
