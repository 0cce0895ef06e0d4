"""Train, and resume: the whole job."""

from enum import Enum
from pathlib import Path
from typing import NamedTuple

from dlcli.config.load import overridden
from dlcli.config.schema import Config
from dlcli.global_state import isolated
from dlcli.inference.batching import Forward
from dlcli.inference.predictor import open_config
from dlcli.pipeline import run_files
from dlcli.pipeline.data import load_data, reload_data
from dlcli.pipeline.environment import lock_before_start, start
from dlcli.pipeline.finish import finish
from dlcli.pipeline.fit import FitResult, OnEpoch, fit
from dlcli.pipeline.resumption import Resumption, plan_resumption
from dlcli.pipeline.run_log import RunLog
from dlcli.pipeline.setup import Job, set_up
from dlcli.rundir.directory import RunDir


class Ending(Enum):
    """How much a run writes after its last epoch."""

    CHECKPOINT = "only its checkpoint"  # a trial
    SCORES = "its model and scores"  # a fold
    EVERYTHING = "the ONNX model and the report too"


class Outcome(NamedTuple):
    """What a job gives, besides its run directory."""

    fitted: FitResult
    forward: Forward | None  # the kept model, if the run has been finished


@isolated()
def train(config: Config, folder: Path | None = None) -> RunDir | None:
    """The run, or None on a worker that is not the chief."""
    with RunLog() as run_log:
        environment = start(config)  # devices, and every Keras object checked
        data = load_data(config, earlier=environment.earlier)  # read, typed, split, encoded and audited
        job = set_up(environment, data)  # the model, its losses and metrics, and the plan
        run = RunDir.create(config.name, folder) if environment.devices.is_chief else None
        execute(job, run, run_log)
    return run


@isolated()
def resume(
    run: RunDir, epochs: int | None = None, trust_code: bool = False, ending: Ending = Ending.EVERYTHING
) -> RunDir | None:
    """Continue a stopped run, or extend a finished one."""
    run.refuse_links()
    with RunLog() as run_log, lock_before_start(run):
        config = open_config(run, trust_code, training=True)
        resumption = plan_resumption(run, config.training.epochs, epochs)
        if resumption is None:
            return run
        config = overridden(config, {"training.epochs": resumption.epochs})
        environment = start(config, resumed=run)
        job = set_up(environment, reload_data(config, run))
        own_run = run if environment.devices.is_chief else None
        execute(job, own_run, run_log, ending, resumption)
    return own_run


def execute(
    job: Job,
    run: RunDir | None,
    run_log: RunLog,
    ending: Ending = Ending.EVERYTHING,
    resumption: Resumption | None = None,
    on_epoch: OnEpoch | None = None,
) -> Outcome:
    """Lock the run, keep its log, fit and finish. With no run, as on a cluster's other workers, it only fits."""
    if run is None:
        fitted = fit(job, None, resumption)
        if fitted.refit:
            fitted.refit()
        return Outcome(fitted, None)
    with run.locked(), run_log.writing_to(run), job.devices.placed():
        if resumption:
            run_files.write_resumption(run, job, resumption.source)
        else:
            run_files.write_setup(run, job)
        fitted = fit(job, run, resumption, on_epoch)
        if ending is Ending.CHECKPOINT:
            return Outcome(fitted, None)
        refitted = fitted.refit() if fitted.refit else None
        return Outcome(fitted, finish(job, fitted, refitted, run, extras=ending is Ending.EVERYTHING))
