"""The code with which an export reads cells: dlcli's `cells`, and the module of each reader from outside dlcli."""

import ast
import sys
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from dlcli.errors import InputError, listing
from dlcli.rundir.files import write_bytes

CELLS = "dlcli.cells."
LIBRARIES = {*sys.stdlib_module_names, "numpy", "PIL"}  # all that `cells` itself may import


def location(reader: type) -> str:
    """Where `prepare.py` finds the export's copy of the reader."""
    return f"cells.{_module_name(reader)}:{reader.__qualname__}"


def write_readers(readers: dict[str, type], folder: Path) -> None:
    """`readers` has the class of each column's reader."""
    for module in resources.files("dlcli.cells").iterdir():
        if module.name.endswith(".py"):
            write_bytes(folder / "cells" / module.name, module.read_bytes())
    for column, reader in readers.items():
        if not reader.__module__.startswith(CELLS):
            write_bytes(folder / "cells" / f"{_module_name(reader)}.py", _standalone_source(column, reader))


def _module_name(reader: type) -> str:
    if reader.__module__.startswith(CELLS):
        return reader.__module__.removeprefix(CELLS)
    return f"outside_{reader.__module__.replace('.', '__')}"


def _standalone_source(column: str, reader: type) -> bytes:
    def refusal(reason: str) -> InputError:
        return InputError(
            f"Cannot export the column '{column}': an export carries a copy of the module of its reader,"
            f" {reader.__name__}, but {reason}. Define the reader at the top level of a .py file that imports only the"
            " standard library, NumPy, Pillow and `from dlcli.cells.MODULE import ...`. Nothing was written."
        )

    file = Path(getattr(sys.modules.get(reader.__module__), "__file__", None) or "")
    if file.suffix != ".py" or not file.is_file():
        raise refusal(f"'{reader.__module__}' has no source file")
    if "<locals>" in reader.__qualname__:
        raise refusal("it is defined inside a function")
    source = file.read_bytes()
    if needed := sorted(set(_uncarried_imports(source))):
        raise refusal(f"{file.name} imports {listing(needed)}, which the export would lack")
    return source.replace(f"from {CELLS}".encode(), b"from cells.")


def _uncarried_imports(source: bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.partition(".")[0] not in LIBRARIES)
        elif isinstance(node, ast.ImportFrom):
            name = "." * node.level + (node.module or "")
            if not name.startswith(CELLS) and name.partition(".")[0] not in LIBRARIES:
                yield name
