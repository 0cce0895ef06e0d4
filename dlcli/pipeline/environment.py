"""What a job has before any data is read: its devices, its checked Keras objects, and the runs that it builds on."""

import os
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from dlcli.config.schema import Config
from dlcli.encoding.encoding import Encoding
from dlcli.global_state import use_keras_defaults
from dlcli.inference.predictor import Predictor
from dlcli.model.check import check_objects
from dlcli.model.factory import KerasFactory
from dlcli.rundir.directory import RunDir
from dlcli.rundir.lookup import find_run
from dlcli.training import devices as hardware


@dataclass(frozen=True)
class Environment:
    """The first stage of a job."""

    factory: KerasFactory  # of the config as the user wrote it
    devices: hardware.Devices
    resumed: RunDir | None
    parent: Predictor | None  # the run of training.init_from
    started: float  # by `time.perf_counter`

    @property
    def earlier(self) -> Encoding | None:
        return self.parent.encoding if self.parent else None


def start(config: Config, resumed: RunDir | None = None) -> Environment:
    started = time.perf_counter()
    record = resumed.record() if resumed else None
    devices = hardware.start(config, record.plan.threads if record else None, is_resumed=bool(resumed))
    use_keras_defaults()
    factory = KerasFactory(config, record.rules) if record else KerasFactory(config)
    check_objects(factory)
    parent = None
    if config.training.init_from and not (resumed and resumed.checkpoint.exists()):
        parent = Predictor(find_run(config.training.init_from), trust_code=True)  # only its encoders and weights count
    return Environment(factory, devices, resumed, parent, started)


def lock_before_start(run: RunDir) -> AbstractContextManager[None]:
    """Before TensorFlow starts, unless this is one of a cluster's workers: only its chief may lock the run."""
    return nullcontext() if os.environ.get("TF_CONFIG") else run.locked()
