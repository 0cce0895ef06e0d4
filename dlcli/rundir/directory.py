"""One run directory."""

import csv
import dataclasses
import io
import itertools
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from dlcli.errors import InputError, JobError, listing
from dlcli.out_of_memory import is_out_of_memory
from dlcli.rundir.files import PARTIAL, replace, write_json, write_text
from dlcli.rundir.kinds import unregistered_kinds
from dlcli.rundir.migration import upgrade_record
from dlcli.rundir.record import FORMAT, Record, RunRecord
from dlcli.rundir.scores import RunScores

AnyRecord = TypeVar("AnyRecord", bound=Record)
RUNS = Path("runs")
# No file on Windows can have such a name.
WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
REMOVAL_MARK = ".removed"  # a published NAME.removed takes NAME out of the run
SLUG_LETTERS = 60
CAUSE_LETTERS = 200  # of a parser's message, in ours


def slug(name: str) -> str:
    """The name as any file system takes it."""
    word = re.sub(r"[^\w.-]+", "-", name).strip(".-")
    word = word[:SLUG_LETTERS].rstrip(".") or "model"
    if sys.platform == "win32" and WINDOWS_DEVICES.match(word):
        return f"_{word}"
    return word


def _new_paths(name: str) -> Iterator[Path]:
    """Ever more names for a folder under runs/."""
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{slug(name)}"
    yield RUNS / stamp
    for number in itertools.count(2):
        yield RUNS / f"{stamp}-{number}"


def claim_folder(name: str, wanted: Path | None, marker: str) -> Path:
    """A new, empty folder that no other process gets. Creating `marker` inside it is the claim."""
    candidates = [wanted] if wanted else _new_paths(name)
    for path in candidates:
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not any(path.iterdir()):
                (path / marker).touch(exist_ok=False)
                return path
        except FileExistsError:
            if not path.parent.is_dir():
                raise JobError(f"Cannot create {path}: {path.parent} is not a folder.") from None
        except OSError as error:
            raise JobError(f"Cannot create {path}: {error.strerror}. Choose another folder with --run-dir.") from error
    raise occupied(path)


def occupied(path: Path) -> InputError:
    return InputError(f"{path} already exists and is not empty. dlcli never overwrites it: choose another folder.")


class JobDir(Generic[AnyRecord]):
    """The paths of a job's files, its record and its lock."""

    record_type: type[AnyRecord]

    def __init__(self, path: Path) -> None:
        self.label = str(path)
        path = path.absolute()
        self.path = path
        self.config = path / "config.yaml"
        self.record_file = path / "run.json"
        self.model = path / "model.keras"
        self.weights = path / "weights.safetensors"
        self.encoders = path / "encoders.json"
        self.splits = path / "splits.npz"
        self.row_hashes = path / "row_hashes.npz"
        self.assets = path / "assets"
        self.history_file = path / "history.csv"
        self.metrics_file = path / "metrics.json"
        self.diagnostics = path / "diagnostics.csv"
        self.summary = path / "summary.txt"
        self.layers = path / "layers.json"
        self.presets = self.assets / "presets.json"
        self.report = path / "report.html"
        self.plots = path / "plots"
        self.log = path / "train.log"
        self.checkpoint = path / "checkpoint" / "state.safetensors"
        self.validated_weights = path / "checkpoint" / "validated.safetensors"  # from before a refit
        self.starting_point = path / "checkpoint" / "start.safetensors"  # of a refit
        self.refit_checkpoint = path / "checkpoint" / "refit.safetensors"
        self.code = path / "code"
        self.onnx = path / "cache" / "model.onnx"
        self.draft_folder = path / ".draft"
        self.published_folder = path / ".published"
        self._lock = path / ".lock"
        self._held: Any = None

    def __str__(self) -> str:
        return self.label

    @classmethod
    def create(cls, name: str, wanted: Path | None) -> Self:
        return cls(claim_folder(name, wanted, ".lock"))

    def _own_paths(self) -> list[Path]:
        return [own for own in vars(self).values() if isinstance(own, Path) and own != self.path]

    def own_names(self) -> set[str]:
        """The files and folders, directly inside the run, that dlcli writes."""
        return {own.relative_to(self.path).parts[0] for own in self._own_paths()}

    def owns(self, path: Path) -> bool:
        """Whether a callback that wrote there would harm the run."""
        real = path.resolve()
        folders = (self.code, self.assets, self.draft_folder, self.published_folder)
        is_needed = any(real.is_relative_to(folder.resolve()) for folder in folders)
        return is_needed or real in [own.resolve() for own in self._own_paths()]

    def damaged(self, file: Path, cause: object) -> InputError:
        reason = "is missing"
        if file.exists():
            first_line = str(cause).splitlines()[0]
            reason = f"cannot be read ({first_line[:CAUSE_LETTERS]})"
        return InputError(f"The run {self} is damaged: {file.name} {reason}.")

    @contextmanager
    def reading(self, file: Path) -> Iterator[Path]:
        """If parsing one of the run's files goes wrong, the run is damaged, or needs an outside kind."""
        try:
            yield file
        except Exception as error:
            if is_out_of_memory(error):
                raise
            if file.name in (self.config.name, self.encoders.name):
                self._require_kinds()
            raise self.damaged(file, str(error) or repr(error)) from error

    def _require_kinds(self) -> None:
        encoders = next(self.path.glob(f"fold-*/{self.encoders.name}"), self.encoders)  # folds each have their own
        if missing := unregistered_kinds(self.config, encoders):
            raise InputError(
                f"The run {self} needs {listing(missing)}, which dlcli does not have. First import the module that"
                f" registers {'it' if len(missing) == 1 else 'each'}, then call dlcli from the same Python process."
            )

    def refuse_links(self) -> None:
        """A run from someone else must not lead to files outside it."""
        inside = self.path.resolve()
        for file in self.path.rglob("*"):
            if file.is_symlink() and not file.resolve().is_relative_to(inside):
                raise InputError(f"{file} links to a file outside the run, so dlcli will not open {self}.")

    def move_published_files(self) -> None:
        """Bring a published draft's files into place. It needs no lock: any number of processes may do it at once."""
        if not self.published_folder.exists():
            return
        self.refuse_links()
        files = [Path(folder, name) for folder, _, names in os.walk(self.published_folder) for name in names]
        try:
            for file in sorted(files, key=lambda file: file.name == self.record_file.name):
                self._move_published_file(file)
        except OSError as error:
            raise JobError(
                f"Cannot move the new files of {self} into place: {error.filename2 or error.filename}:"
                f" {error.strerror}. Nothing is lost. Close what has the file open, or allow writing, and try again."
            ) from error
        shutil.rmtree(self.published_folder, ignore_errors=True)

    def _move_published_file(self, file: Path) -> None:
        target = self.path / file.relative_to(self.published_folder)
        with suppress(FileNotFoundError):  # another process was first
            if target.suffix == REMOVAL_MARK:
                target.with_suffix("").unlink()
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                replace(file, target)

    def record(self) -> AnyRecord:
        self.move_published_files()
        with self.reading(self.record_file) as file:
            saved = json.loads(file.read_bytes())
            version = int(saved["format"])
            if version <= FORMAT:
                return self.record_type.from_json(upgrade_record(saved))
        raise InputError(f"The run {self} has format {version}, and this dlcli reads up to {FORMAT}. Upgrade dlcli.")

    def write_record(self, record: AnyRecord) -> None:
        write_json(self.record_file, dataclasses.asdict(record))

    def update(self, **fields: Any) -> None:
        self.write_record(dataclasses.replace(self.record(), **fields))

    def is_finished(self) -> bool:
        return self.record().status == "finished"

    def status(self) -> str:
        """The recorded status, unless the process that was training has died."""
        status = self.record().status
        if status != "running":
            return status
        try:
            with type(self)(self.path).locked():
                return "interrupted"
        except (InputError, JobError):
            return status

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the right to write. The system releases it when the process ends, however it ends."""
        from filelock import FileLock, Timeout

        if self._held is None:  # one object, so that it can be taken twice
            self._held = FileLock(self._lock)
        lock = self._held
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            raise InputError(f"Another process is training {self}. Stop it, or wait for it to finish.") from None
        except OSError as error:
            raise JobError(f"Cannot write to {self}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def remove_partials(self) -> None:
        for folder in list(self.path.rglob(PARTIAL + "*")):
            shutil.rmtree(folder, ignore_errors=True)

    def read_json(self, file: Path) -> Any:
        with self.reading(file):
            return json.loads(file.read_bytes())


class RunDir(JobDir[RunRecord]):
    """One run: a trained model, or one on its way."""

    record_type = RunRecord

    def metrics(self) -> RunScores:
        self.move_published_files()
        return self.read_json(self.metrics_file) if self.metrics_file.exists() else {}

    def history(self) -> list[dict[str, float]]:
        self.move_published_files()
        if not self.history_file.exists():
            return []
        with self.reading(self.history_file) as file:
            rows = csv.DictReader(file.read_text("utf-8").splitlines())
            return [{column: _history_value(column, text) for column, text in row.items()} for row in rows]


def _history_value(column: str, text: str) -> float:
    if column == "epoch":
        return int(text)
    return float(text or "nan")


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())
