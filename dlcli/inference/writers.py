"""Writes predictions in the format that a path's suffix names. A file appears whole, or not at all."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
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
from dlcli.rundir.files import atomic, to_json
from dlcli.targets.predictions import Predictions

Pieces = Iterable[Predictions]
_FORMULA = r"^[\s]*[=+\-@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^[-+]((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)?$"


def _as_text(values: Any) -> Any:
    """Guard the text that a spreadsheet would run as a formula."""
    runs = pc.and_not(pc.match_substring_regex(values, _FORMULA), pc.match_substring_regex(values, _HARMLESS))
    return pc.if_else(runs, pc.binary_join_element_wise("'", values, ""), values)


def flat_columns(columns: dict[str, Values]) -> dict[str, Values]:
    """An array in each row becomes a column for each element."""
    flat: dict[str, Values] = {}
    for name, values in columns.items():
        if isinstance(values, np.ndarray) and values.ndim > 1:
            flat |= {f"{name}_{index}": column for index, column in enumerate(values.reshape(len(values), -1).T.copy())}
        else:
            flat[name] = values
    return flat


def _spelt(values: Any) -> Any:
    """An Arrow array as text, with every digit."""
    if not pa.types.is_nested(values.type):
        return as_strings(values)
    texts = [to_json(cell, None) if isinstance(cell, list | dict) else as_text(cell) for cell in values.to_pylist()]
    return pa.array(texts, pa.string())


def _for_csv(values: Values) -> Any:
    """The model's own columns are NumPy's. Arrow would write the input's long codes with an exponent."""
    return pa.array(values) if isinstance(values, np.ndarray) else _spelt(values)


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
    for index, piece in enumerate(pieces):
        columns = {name: _for_csv(values) for name, values in flat_columns(piece.columns).items()}
        for name, values in columns.items():
            columns[name] = _as_text(values) if pa.types.is_string(values.type) and not exact else values
        if not index:
            header = io.StringIO()
            csv.writer(header, delimiter=delimiter).writerow(
                columns if exact else _as_text(pa.array(list(columns))).to_pylist()
            )
            file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        words = [values for values in columns.values() if pa.types.is_string(values.type)]
        quoted = any(
            pc.any(
                pc.match_substring_regex(
                    values, f'^$|["\r\n{delimiter}]' if len(columns) == 1 else f'["\r\n{delimiter}]'
                )
            ).as_py()
            for values in words
        )
        sink = pa.BufferOutputStream()
        arrow_csv.write_csv(
            pa.table(columns),
            sink,
            arrow_csv.WriteOptions(
                include_header=False, delimiter=delimiter, quoting_style="needed" if quoted else "none"
            ),
        )
        file.write(sink.getvalue())


def _write_jsonl(pieces: Pieces, file: IO[bytes]) -> None:
    for piece in pieces:
        file.write("".join(to_json(record, None) + "\n" for record in piece.records()).encode())


def write_json(pieces: Pieces, file: IO[bytes]) -> None:
    for index, piece in enumerate(pieces):
        file.write(
            (b",\n" if index else b"[") + ",\n".join(to_json(record, None) for record in piece.records()).encode()
        )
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
            index = labels = None
        else:
            labels = index if len(index) == len(piece.rows) else index[piece.rows]
        frames.append(pd.DataFrame(cells | pictures, labels, copy=False))
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=index is None)


def _write_parquet(pieces: Pieces, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pa.table({name: _nested(values) for name, values in piece.typed().items()})
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema))
            writer.write_table(table.cast(writer.schema))


def _nested(values: Values) -> Any:
    if _is_mixed(values):
        return _spelt(values)
    if not isinstance(values, np.ndarray) or values.ndim == 1:
        return values
    return pa.FixedSizeListArray.from_arrays(pa.array(_nested(values.reshape(-1, *values.shape[2:]))), values.shape[1])


def _write_npz(pieces: Pieces, file: IO[bytes]) -> None:
    """An array's header needs its length, so the pieces wait on disk until the last has come."""
    with cache.scratch() as waiting, zipfile.ZipFile(file, "w") as archive:
        stored: dict[str, list[tuple[int, Array]]] = {}
        rows = 0
        for piece in pieces:
            for name, values in (piece.typed() | piece.whole).items():
                array = _to_numpy(values)
                array = array.astype(str) if array.dtype == object else array
                stored.setdefault(name, []).append((waiting.tell(), array[:0].copy()))
                np.save(waiting, array)
            rows += len(array)
        for name, places in stored.items():
            empty = np.concatenate([sample for _, sample in places])
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_2_0(
                    member, {"descr": empty.dtype.str, "fortran_order": False, "shape": (rows, *empty.shape[1:])}
                )
                for offset, _ in places:
                    waiting.seek(offset)
                    member.write(np.load(waiting).astype(empty.dtype).tobytes())


def _write_folder(pieces: Pieces, folder: Path, exact: bool) -> None:
    from PIL import Image

    def with_files() -> Pieces:
        taken: set[str] = set()
        for piece in pieces:
            ids = pa.array(next(iter(flat_columns(piece.columns).values()))).to_pylist()
            for name, pictures in piece.whole.items():
                files = []
                for row, pixels in zip(ids, pictures, strict=True):
                    stem = slug(Path(str(row)).stem) + f"-{slug(name)}" * (len(piece.whole) > 1)
                    files.append(f"{stem}-{len(taken)}.png" if f"{stem}.png".lower() in taken else f"{stem}.png")
                    taken.add(files[-1].lower())
                    Image.fromarray(_storable(pixels)).save(folder / files[-1])
                piece.columns[name] = pa.array(files)
            yield piece

    folder.mkdir()
    with (folder / "predictions.csv").open("wb") as file:
        write_csv(with_files(), file, exact)


def _storable(pixels: Array) -> Array:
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
    writer = WRITERS.get(path.suffix.lower()) or (write_csv if path.is_char_device() or path.is_fifo() else None)
    if not writer and (path.suffix or not has_pictures):
        raise InputError(
            f"{path}: expected a name that ends in {listing(WRITERS)}" + (", or a folder." if has_pictures else ".")
        )
    if (path.is_dir() and (writer or any(path.iterdir()))) or (path.is_file() and not writer):
        raise occupied(path)
    with atomic(path) as draft:
        if writer:
            with draft.open("wb") as file:
                writer(pieces, file, exact)
        else:
            _write_folder(pieces, draft, exact)
