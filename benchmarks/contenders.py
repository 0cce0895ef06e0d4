"""The contenders, each a process that trains one epoch when it is asked to. turns.py has their side."""

import json
import os
import queue
import statistics
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

from common import ROOT

HERE = Path(__file__).parent
KERAS = HERE / "with_keras.py"


@dataclass(frozen=True)
class Contender:
    """How to start one."""

    command: list  # the workload's folder is added
    environment: dict = field(default_factory=dict)
    may_stall: bool = False  # XLA can take minutes over convolutions on a CPU


CONTENDERS = {
    "dlcli": Contender([sys.executable, HERE / "with_dlcli.py"]),
    "fit": Contender([sys.executable, KERAS]),
    "tuned": Contender([sys.executable, KERAS, "--steps-per-execution=32"]),
    "XLA": Contender([sys.executable, KERAS, "--steps-per-execution=32", "--xla"], may_stall=True),
    "JAX": Contender([ROOT / ".bench/jax/bin/python", KERAS], {"KERAS_BACKEND": "jax"}, may_stall=True),
    "PyTorch": Contender([ROOT / ".bench/torch/bin/python", HERE / "with_torch.py"]),
}


class Runner:
    """A contender's process. It trains its first epoch as soon as it starts."""

    def __init__(self, name: str, folder: Path) -> None:
        contender = CONTENDERS[name]
        self.name = name
        self.may_stall = contender.may_stall
        self.epochs: list[dict] = []
        self.outcome = ""  # "gave up" or "failed"
        self._log = folder / f"{name}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*contender.command, folder],
                env=os.environ | contender.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self._reports = queue.SimpleQueue()
        threading.Thread(target=self._read_reports, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    @property
    def steady_seconds(self) -> float | None:
        """The median, without the first epoch, which compiles."""
        seconds = [epoch["seconds"] for epoch in self.epochs[1:]]
        return statistics.median(seconds) if seconds else None

    def train_epoch(self, timeout: float) -> None:
        os.write(self._process.stdin.fileno(), b"\n")
        self.wait_for_epoch(timeout)

    def wait_for_epoch(self, timeout: float) -> None:
        try:
            report = self._reports.get(timeout=max(timeout, 0))
        except queue.Empty:
            self.outcome = "gave up"
            self.stop()
            return
        if report:
            self.epochs.append(report)
            return
        self.outcome = "failed"
        self.stop()
        print(f"{self.name} failed:\n{self._log.read_text()[-2000:]}", file=sys.stderr)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._process.stdin.close()

    def _read_reports(self) -> None:
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith('{"seconds"'):
                    self._reports.put(json.loads(line))
        self._reports.put(None)
