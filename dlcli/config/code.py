"""The user's own code: where a config names it, loading it, and copying it into a run."""

import importlib
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from dlcli.config.load import CODE_FILE
from dlcli.config.merge import fold
from dlcli.config.schema import Config

CODE_MODULE = re.compile(r"([A-Za-z_][\w.]*):(\w+)")
_SECTIONS = ("model", "optimizer", "loss", "metrics")

PATH_ARGUMENTS = ("filepath", "filename", "log_dir")  # of callbacks


def is_code(value: object) -> bool:
    return isinstance(value, str) and bool(CODE_FILE.fullmatch(value) or CODE_MODULE.fullmatch(value))


def _pairs(value: Any, key: Any = None) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _pairs(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _pairs(item)
    else:
        yield key, value


def outside_references(config: Config, training: bool = False) -> list[str]:
    """What the config would run, or read, beyond Keras and the run's own files."""
    stated = config.root.plain()
    values = [stated.get(section) for section in _SECTIONS]
    callbacks = [spec.type for spec in config.training.callbacks] if training else []
    pairs = list(_pairs([*values, stated.get("training", {}).get("callbacks")]))
    found = [
        str(value)
        for key, value in pairs
        if is_code(value)  # under any key, since a block's param can become a type
        or fold(value) in ("tfsmlayer", "torchmodulewrapper", "jaxlayer", "flaxlayer")
        or (key in ("vocabulary", "idf_weights") and isinstance(value, str))
        or (key in PATH_ARGUMENTS and (Path(str(value)).anchor or ".." in str(value)))
    ]
    return list(dict.fromkeys(found + [name for name in callbacks if fold(name) == "remotemonitor"]))


class CodeLoader:
    """Imports each file once, with its folder on the path, and notes the neighbours that it imports."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.modules: dict[str, ModuleType] = {}
        self.files: dict[Path, Path] = {}  # where each is, and its place under a run's code/

    def load(self, reference: str) -> Any:
        location, name = reference.rsplit(":", 1)
        if location not in self.modules:
            self.modules[location] = self._import(location)
        return getattr(self.modules[location], name)

    def _import(self, location: str) -> ModuleType:
        file = Path(location) if location.endswith(".py") else None
        roots = [file.parent] if file else [self.folder / "code", self.folder]
        before, bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.path[:0], sys.dont_write_bytecode = map(str, roots), True
        importlib.invalidate_caches()
        try:
            if not file:
                return importlib.import_module(location)
            spec = importlib.util.spec_from_file_location(f"dlcli_code_{file.stem}", file)
            assert spec and spec.loader
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            self.files[file] = Path(file.name)
            return module
        finally:
            del sys.path[: len(roots)]
            sys.dont_write_bytecode = bytecode
            for name in set(sys.modules) - before:
                self._note_neighbour(name, roots)

    def _note_neighbour(self, name: str, roots: list[Path]) -> None:
        path = (
            Path(vars(sys.modules[name]).get("__file__") or "") if isinstance(sys.modules[name], ModuleType) else Path()
        )
        if path.suffix != ".py" or path.is_relative_to(sysconfig.get_path("purelib")) or name.startswith("dlcli"):
            return
        for root in roots:
            if path.is_relative_to(root) and path.relative_to(root).parts[0].removesuffix(".py") == name.split(".")[0]:
                self.files[path] = path.relative_to(root)
                del sys.modules[name]  # another run may bring a different module of this name
                return


def relocated(value: Any) -> Any:
    """Plain config values, with each code file named by its copy in the run."""
    if isinstance(value, dict):
        return {key: item if key == "data" else relocated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [relocated(item) for item in value]
    code = CODE_FILE.fullmatch(value) if isinstance(value, str) else None
    return f"code/{Path(code[1]).name}:{code[2]}" if code else value
