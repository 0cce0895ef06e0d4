"""What a job writes about itself before it trains: its config, its encoders, its splits and its record."""

import hashlib
import platform
from collections.abc import Mapping
from typing import Any

from dlcli.config import document
from dlcli.config.code import outside_references, relocated
from dlcli.config.load import with_defaults, written_out
from dlcli.config.schema import Config, KerasObject
from dlcli.encoding.places import needed_places
from dlcli.errors import InputError
from dlcli.evaluation import text
from dlcli.events import log
from dlcli.metrics.names import column_name
from dlcli.model import summary
from dlcli.model.factory import KerasFactory
from dlcli.pipeline.data import PreparedData
from dlcli.pipeline.setup import Job
from dlcli.rundir import drafts, trust
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes, write_json, write_text
from dlcli.rundir.folds import FoldsDir
from dlcli.rundir.record import DataRecord, DevicesRecord, RunRecord, timestamp
from dlcli.splits.splitter import save_splits
from dlcli.targets.base import Target
from dlcli.training.devices import VERSIONS
from dlcli.version import __version__

MAX_LISTED_COLUMNS = 5000  # more would pass a config's limits; they are inferred the same way again


def resolved_config(job: Job) -> dict[str, Any]:
    """Everything in force, so that it trains the same again."""
    losses = {objective.target.name: _as_written(objective.choice.spec) for objective in job.network.objectives}
    metrics = {name: [metric.name for metric in metrics] for name, metrics in job.monitor.metrics.items()}
    defaults = {"metrics": _by_target(metrics), "training": {"monitor": job.monitor.name, "keep": job.monitor.keep}}
    full = written_out(with_defaults(job.config, defaults))
    full["loss"] = _by_target(losses)
    full["data"]["drop"] = list(dict.fromkeys(full["data"]["drop"] + job.data.dropped))
    if len(full["data"]["columns"]) > MAX_LISTED_COLUMNS:
        full["data"]["columns"] = job.environment.factory.config.root.plain()["data"].get("columns", {})
    if parent := job.environment.parent:
        full["training"]["init_from"] = str(parent.run.path)
    return {key: full[key] for key in Config.model_fields if key in full and key != "tune"}


def _as_written(spec: KerasObject) -> object:
    return {"type": spec.type, **spec.arguments} if spec.arguments else spec.type


def _by_target(values: Mapping[str, object]) -> object:
    """One target's value stands alone."""
    return values if len(values) > 1 else next(iter(values.values()))


def write_config(folder: RunDir | FoldsDir, config: Config, values: dict[str, Any]) -> None:
    """Trust is recorded first, so that the folder is never without it."""
    text = document.dump(relocated(values))
    if outside_references(config, training=True):
        trust.remember(folder, text)
    workspace = drafts.workspace(folder) if isinstance(folder, RunDir) else folder
    write_text(workspace.config, text)


def copy_code(run: RunDir | FoldsDir, factory: KerasFactory) -> None:
    for source, copy in factory.code.files.items():
        if (run.code / copy).exists() and (run.code / copy).read_bytes() != source.read_bytes():
            raise InputError(f"Two of the config's code files are called {copy}. Rename one.")
        write_bytes(run.code / copy, source.read_bytes())


def write_setup(run: RunDir, job: Job) -> None:
    copy_code(run, job.factory)
    write_config(run, job.config, resolved_config(job))
    job.dataset.encoding.save(run)
    save_splits(run, job.data.assignment)
    job.data.ancestry.save(run)
    described = summary.describe(job.graph)
    write_json(run.layers, described)
    write_text(run.summary, f"{text.aligned(text.layers(described))}\n{text.totals(described)}\n")
    if job.graph.presets:
        write_json(run.presets, job.graph.presets)
    record = RunRecord(
        status="running",
        name=job.config.name,
        created=timestamp(),
        rules=job.factory.rules,
        modes=_standard_modes(job.dataset.encoding.targets) | job.monitor.known_modes,
        versions={"dlcli": __version__, "python": platform.python_version(), **VERSIONS},
        devices=DevicesRecord(job.devices.kind, job.devices.replicas, job.devices.name),
        plan=job.plan,
        data=_data_record(job.data),
    )
    run.write_record(record)
    log.info(f"Run directory: {run}")


def _standard_modes(targets: list[Target]) -> dict[str, str]:
    """So that `compare` can sort by these without knowing the targets' kinds."""
    return {
        prefix + column_name(len(targets), target.name, metric): target.State.formulas[metric].mode
        for target in targets
        for metric in target.standard_metrics
        for prefix in ("", "val_")
    }


def _data_record(data: PreparedData) -> DataRecord:
    dataset = data.dataset
    digests = {
        name: hashlib.sha256(data.fingerprint.encode() + examples.tobytes()).hexdigest()[:16]
        for name, examples in dataset.splits.items()
    }
    return DataRecord(
        fingerprint=data.fingerprint,
        rows=len(dataset.table),
        splits={name: len(examples) for name, examples in dataset.splits.items()},
        digests=digests,
        findings=data.findings,
        places=needed_places(dataset.encoding, dataset.table, data.assignment),
    )


def write_resumption(run: RunDir, job: Job, source: RunDir) -> None:
    """`source` has the checkpoint. A finished run is extended in a draft."""
    run.remove_partials()
    if not run.is_finished():
        run.update(status="running", error=None)
        if job.graph.presets:  # a run that had saved no weights has just loaded its backbones again
            write_json(run.presets, job.graph.presets)
    elif source.path == run.path:
        drafts.start_draft(run)
    write_config(run, job.config, resolved_config(job))
    if drafts.is_extending(run):
        log.info(f"{run} keeps its finished model and scores until the extension is complete")
