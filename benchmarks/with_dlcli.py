"""dlcli as a contender: what `dlcli train` runs, with a pause after each epoch. Usage: with_dlcli.py FOLDER"""

import math
import sys
import tempfile
from pathlib import Path

from turns import report_and_wait

from dlcli.config.load import load_config
from dlcli.global_state import isolated
from dlcli.pipeline.data import load_data
from dlcli.pipeline.environment import start
from dlcli.pipeline.job import Ending, execute
from dlcli.pipeline.run_log import RunLog
from dlcli.pipeline.setup import set_up
from dlcli.rundir.directory import RunDir


@isolated()
def main(folder):
    config = load_config(folder / "config.yaml")
    with RunLog() as run_log:
        environment = start(config)
        job = set_up(environment, load_data(config, earlier=environment.earlier))
        run = RunDir.create(config.name, Path(tempfile.mkdtemp(prefix="run-", dir=folder)))
        parameters = sum(math.prod(weight.shape) for weight in job.network.model.trainable_weights)

        def on_epoch(row):
            report_and_wait(row["seconds"], row["loss"], parameters)

        execute(job, run, run_log, Ending.CHECKPOINT, on_epoch=on_epoch)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
