"""The folder of a cross-validation."""

from pathlib import Path

from dlcli.rundir.directory import JobDir, RunDir
from dlcli.rundir.record import FoldsRecord

SETUP_FILE = "setup.json"


class FoldsDir(JobDir[FoldsRecord]):
    """It has a config, code, a lock and a record as a run does. Its models are in a run for each fold."""

    record_type = FoldsRecord

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.record_file = self.path / SETUP_FILE
        self.result_file = self.path / "folds.json"
        self.predictions = Path(self.label) / "out_of_fold.csv"

    def fold(self, number: int) -> RunDir:
        return RunDir(Path(self.label) / f"fold-{number}")
