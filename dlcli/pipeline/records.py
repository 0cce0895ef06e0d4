"""What a job writes about itself: its config, its log and its status."""

import datetime
import hashlib
import logging
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from dlcli import backend
from dlcli.config import document
from dlcli.config.code import outside_references, relocated
from dlcli.config.load import with_defaults, written_out
from dlcli.config.schema import Config
from dlcli.encoding.places import needed_places
from dlcli.errors import DlcliError, InputError, Stopped
from dlcli.evaluation import text
from dlcli.events import listening, log
from dlcli.machine import shell_word
from dlcli.model import summary
from dlcli.model.factory import KerasFactory
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts, trust
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes, write_json, write_text
from dlcli.splits.splitter import save_splits
from dlcli.training.devices import VERSIONS, LostWorker
from dlcli.version import __version__

MAX_LISTED_COLUMNS = 5000  # more would pass a config's limits; they are inferred the same way again


class RunLog(logging.Handler):
    """Holds the job's messages until it has a run directory, and then writes them to its log."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.path: Path | None = None
        self.stack = ExitStack()

    def __enter__(self) -> Self:
        self.stack.enter_context(listening(self))
        self.stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: self.lines.append(f"Python warning: {message}")
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def emit(self, record: logging.LogRecord) -> None:
        self.note(record.getMessage())

    def note(self, message: str) -> None:
        self.lines.append(f"{datetime.datetime.now():%H:%M:%S} {message}")
        if self.path:
            with (
                suppress(OSError),
                self.path.open("a", encoding="utf-8") as file,
            ):  # a full disk is reported by the next write that matters
                file.writelines(f"{line}\n" for line in (*backend.captured(), *self.lines))
            self.lines.clear()

    @contextmanager
    def keeping(self, run: RunDir) -> Iterator[None]:
        """Log into the run, and record how the job ends."""
        self.path = run.log
        try:
            yield
        except BaseException as error:
            stopped = isinstance(error, Stopped | KeyboardInterrupt)
            self.note(str(error) or type(error).__name__)
            status = "interrupted" if stopped or isinstance(error, LostWorker) else "failed"
            with suppress(DlcliError):
                if run.record_file.exists() and run.record()["status"] != "finished":
                    run.update(status=status, error=str(error))
            advice = resume_advice(run)
            if stopped:
                raise Stopped(f"Stopped. {advice}", getattr(error, "status", 130) - 128) from None
            if isinstance(error, LostWorker) or (isinstance(error.__cause__, OSError) and run.checkpoint.exists()):
                raise type(error)(f"{error} {advice}") from error
            raise
        finally:
            self.path = None


def resume_advice(run: RunDir) -> str:
    return f"Continue with: dlcli resume {shell_word(str(run))}"


def exclusively(run: RunDir) -> Any:
    """Lock the run before TensorFlow starts, unless this is one of a cluster's workers: only its chief may."""
    return nullcontext() if os.environ.get("TF_CONFIG") else run.locked()


def resolved_config(job: Job) -> dict[str, Any]:
    """Everything in force, so that it trains the same again."""
    several = len(job.objectives) > 1
    losses = {
        o.target.name: {"type": o.choice.spec.type, **o.choice.spec.arguments}
        if o.choice.spec.arguments
        else o.choice.spec.type
        for o in job.objectives
    }
    metrics = {name: [metric.name for metric in metrics] for name, metrics in job.monitor.metrics.items()}
    defaults = {
        "metrics": metrics if several else next(iter(metrics.values())),
        "training": {"monitor": job.monitor.name, "keep": job.monitor.keep},
    }
    full = written_out(with_defaults(job.config, defaults))
    full["loss"] = losses if several else next(iter(losses.values()))
    full["data"]["drop"] = list(dict.fromkeys(full["data"]["drop"] + job.data.dropped))
    if len(full["data"]["columns"]) > MAX_LISTED_COLUMNS:
        full["data"]["columns"] = job.start.factory.config.root.plain()["data"].get("columns", {})
    if job.start.parent:
        full["training"]["init_from"] = str(job.start.parent.run.path)
    return {key: full[key] for key in type(job.config).model_fields if key in full and key != "tune"}


def write_config(run: RunDir, config: Config, values: dict[str, Any]) -> None:
    """Trust is recorded first, so that the run is never without it."""
    text = document.dump(relocated(values))
    if outside_references(config, training=True):
        trust.remember(run, text)
    write_text(drafts.workspace(run).config, text)


def copy_code(run: RunDir, factory: KerasFactory) -> None:
    for source, copy in factory.code.files.items():
        if (run.code / copy).exists() and (run.code / copy).read_bytes() != source.read_bytes():
            raise InputError(f"Two of the config's code files are called {copy}. Rename one.")
        write_bytes(run.code / copy, source.read_bytes())


def write_setup(run: RunDir, job: Job) -> None:
    dataset, devices = job.data.dataset, job.start.devices
    copy_code(run, job.factory)
    write_config(run, job.config, resolved_config(job))
    dataset.encoding.save(run)
    save_splits(run, job.data.assignment)
    job.data.ancestry.save(run)
    described = summary.describe(job.graph)
    write_json(run.layers, described)
    write_text(run.summary, f"{text.aligned(text.layers(described))}\n{text.totals(described)}\n")
    if job.graph.presets:
        write_json(run.presets, job.graph.presets)
    run.update(
        status="running",
        name=job.config.name,
        revision=job.factory.revision,
        modes=job.monitor.known_modes,
        created=datetime.datetime.now(datetime.UTC).isoformat(),
        versions={"dlcli": __version__, "python": platform.python_version(), **VERSIONS},
        devices={"kind": devices.kind, "count": devices.replicas, "strategy": devices.name},
        plan=vars(job.plan),
        data={
            "fingerprint": job.data.fingerprint,
            "rows": len(dataset.table),
            "splits": {name: len(rows) for name, rows in dataset.splits.items()},
            "digests": {
                name: hashlib.sha256(job.data.fingerprint.encode() + rows.tobytes()).hexdigest()[:16]
                for name, rows in dataset.splits.items()
            },
            "findings": job.data.findings,
            "places": needed_places(dataset.encoding, dataset.table, job.data.assignment),
        },
    )
    log.info(f"Run directory: {run}")


def write_resumption(run: RunDir, job: Job, source: RunDir) -> None:
    """`source` has the checkpoint. A finished run is extended in a draft."""
    run.remove_partials()
    if run.record()["status"] != "finished":
        run.update(status="running", error=None)
        if job.graph.presets:  # a run that had saved no weights has just loaded its backbones again
            write_json(run.presets, job.graph.presets)
    elif source.path == run.path:
        drafts.start_draft(run)
    write_config(run, job.config, resolved_config(job))
    if drafts.is_extending(run):
        log.info(f"{run} keeps its finished model and scores until the extension is complete")
