"""Train, and resume: the whole job."""

from pathlib import Path

from dlcli.config.load import overridden
from dlcli.config.schema import Config
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.inference.predictor import open_config
from dlcli.pipeline import records
from dlcli.pipeline.data import load_data, reload_data
from dlcli.pipeline.finish import finish
from dlcli.pipeline.fit import fit
from dlcli.pipeline.setup import begin, set_up
from dlcli.rundir.directory import RunDir


def train(config: Config, folder: Path | None = None) -> RunDir | None:
    """The run, or None on a worker that is not the chief."""
    with records.Journal() as journal:
        start = begin(config)  # devices, and every Keras object checked
        data = load_data(config, earlier=start.earlier)  # read, typed, split, encoded and audited
        job = set_up(start, data)  # the model, its losses and metrics, and the plan
        if not start.devices.is_chief:
            fit(job, None)
            return None
        run = RunDir.create(config.name, folder)
        with run.locked(), journal.keeping(run):
            records.write_setup(run, job)
            fit(job, run)
            finish(job, run)  # scores, model files, ONNX and the report
        return run


def resume(run: RunDir, epochs: int | None = None, trust_code: bool = False) -> RunDir | None:
    config, record = open_config(run, trust_code, training=True), run.record()
    if record["status"] == "finished" and epochs in (None, config.training.epochs, record["epochs"]):
        log.info(f"{run} has already finished. To train it further, give --epochs more than {record['epochs']}")
        return run
    if epochs is not None and epochs <= record.get("epochs", 0) and epochs != config.training.epochs:
        raise InputError(f"--epochs is the number in all, and {run} has already trained {record['epochs']}.")
    if record.get("epochs") and not run.checkpoint.exists():
        raise run.damaged(run.checkpoint, "")
    planned = config.training.epochs
    config = overridden(config, {"training.epochs": epochs or planned})
    with records.Journal() as journal, records.exclusively(run):
        start = begin(config, run)
        job = set_up(start, reload_data(config, run))
        if not start.devices.is_chief:
            fit(job, None, run, planned)
            return None
        with run.locked(), journal.keeping(run):
            records.write_resumption(run, job)
            fit(job, run, run, planned)
            finish(job, run)
        return run
