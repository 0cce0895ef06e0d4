"""The user's own code: where a config names it, loading it, and copying it into a run."""

import importlib
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from dlcli.config.load import CODE_FILE
from dlcli.config.merge import fold
from dlcli.config.schema import Config

CODE_MODULE = re.compile(r"([A-Za-z_][\w.]*):(\w+)")
PATH_ARGUMENTS = ("filepath", "filename", "log_dir")  # of callbacks
_SECTIONS_WITH_OBJECTS = ("model", "optimizer", "loss", "metrics")
_FOREIGN_LAYERS = ("tfsmlayer", "torchmodulewrapper", "jaxlayer", "flaxlayer")  # they run another framework's model
_FILE_ARGUMENTS = ("vocabulary", "idf_weights")  # of Keras's lookup layers, which read a file where these are text


def is_code(value: object) -> bool:
    return isinstance(value, str) and bool(CODE_FILE.fullmatch(value) or CODE_MODULE.fullmatch(value))


def _scalars(value: Any, key: Any = None) -> Iterator[tuple[Any, Any]]:
    """Each scalar at any depth, with its key. One in a list has none."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _scalars(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _scalars(item)
    else:
        yield key, value


def outside_references(config: Config, training: bool = False) -> list[str]:
    """What the config would run, or read, beyond Keras and the run's own files."""
    stated = config.root.plain()
    sections = [stated.get(section) for section in _SECTIONS_WITH_OBJECTS]
    sections.append(stated.get("training", {}).get("callbacks"))
    references = [str(value) for key, value in _scalars(sections) if _reaches_outside(key, value)]
    if training:
        references += [spec.type for spec in config.training.callbacks if fold(spec.type) == "remotemonitor"]
    return list(dict.fromkeys(references))


def _reaches_outside(key: str | None, value: object) -> bool:
    if is_code(value) or fold(value) in _FOREIGN_LAYERS:  # under any key, since a block's param can become a type
        return True
    if key in _FILE_ARGUMENTS:
        return isinstance(value, str)
    if key in PATH_ARGUMENTS:
        return bool(Path(str(value)).anchor) or ".." in str(value)
    return False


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
        if not location.endswith(".py"):
            with self._importing_from([self.folder / "code", self.folder]):
                return importlib.import_module(location)
        file = Path(location)
        with self._importing_from([file.parent]):
            module = _import_file(file)
            self.files[file] = Path(file.name)
        return module

    @contextmanager
    def _importing_from(self, roots: list[Path]) -> Iterator[None]:
        modules_before = set(sys.modules)
        dont_write_bytecode = sys.dont_write_bytecode
        sys.dont_write_bytecode = True
        sys.path[:0] = [str(root) for root in roots]
        importlib.invalidate_caches()
        try:
            yield
        finally:
            del sys.path[: len(roots)]
            sys.dont_write_bytecode = dont_write_bytecode
            for name in set(sys.modules) - modules_before:
                self._note_neighbour(name, roots)

    def _note_neighbour(self, name: str, roots: list[Path]) -> None:
        module = sys.modules[name]
        if not isinstance(module, ModuleType) or name.startswith("dlcli"):
            return
        path = Path(vars(module).get("__file__") or "")
        if path.suffix != ".py" or path.is_relative_to(sysconfig.get_path("purelib")):
            return
        package = name.split(".")[0]
        for root in roots:
            if not path.is_relative_to(root):
                continue
            relative = path.relative_to(root)
            if relative.parts[0].removesuffix(".py") == package:
                self.files[path] = relative
                del sys.modules[name]  # another run may bring a different module of this name
                return


def _import_file(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"dlcli_code_{file.stem}", file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def relocated(value: Any) -> Any:
    """Plain config values, with each code file named by its copy in the run."""
    if isinstance(value, dict):
        return {key: item if key == "data" else relocated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [relocated(item) for item in value]
    if isinstance(value, str) and CODE_FILE.fullmatch(value):
        file, name = value.rsplit(":", 1)
        return f"code/{Path(file).name}:{name}"
    return value
