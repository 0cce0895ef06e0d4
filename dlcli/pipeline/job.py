"""Train, and resume: the whole job."""

from pathlib import Path

from dlcli.config.load import overridden
from dlcli.config.schema import Config
from dlcli.global_state import isolated
from dlcli.inference.predictor import open_config
from dlcli.pipeline import records
from dlcli.pipeline.data import load_data, reload_data
from dlcli.pipeline.finish import finish
from dlcli.pipeline.fit import fit
from dlcli.pipeline.resumption import plan_resumption
from dlcli.pipeline.setup import begin, set_up
from dlcli.rundir.directory import RunDir


@isolated()
def train(config: Config, folder: Path | None = None) -> RunDir | None:
    """The run, or None on a worker that is not the chief."""
    with records.RunLog() as run_log:
        start = begin(config)  # devices, and every Keras object checked
        data = load_data(config, earlier=start.earlier)  # read, typed, split, encoded and audited
        job = set_up(start, data)  # the model, its losses and metrics, and the plan
        if not start.devices.is_chief:
            fit(job, None)
            return None
        run = RunDir.create(config.name, folder)
        with run.locked(), run_log.keeping(run):
            records.write_setup(run, job)
            fit(job, run)
            finish(job, run)  # scores, model files, ONNX and the report
        return run


@isolated()
def resume(run: RunDir, epochs: int | None = None, trust_code: bool = False, extras: bool = True) -> RunDir | None:
    """Continue a stopped run, or extend a finished one."""
    run.refuse_links()
    with records.RunLog() as run_log, records.exclusively(run):
        config = open_config(run, trust_code, training=True)
        resumption = plan_resumption(run, config.training.epochs, epochs)
        if resumption is None:
            return run
        config = overridden(config, {"training.epochs": resumption.epochs})
        start = begin(config, run)
        job = set_up(start, reload_data(config, run))
        if not start.devices.is_chief:
            fit(job, None, resumption.source, resumption.planned_epochs)
            return None
        with run.locked(), run_log.keeping(run):
            records.write_resumption(run, job, resumption.source)
            fit(job, run, resumption.source, resumption.planned_epochs)
            finish(job, run, extras=extras)
        return run
