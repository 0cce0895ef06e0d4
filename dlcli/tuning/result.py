"""What a search returns."""

from typing import TypedDict

from dlcli.rundir.scores import RunScores


class TrialResult(TypedDict):
    """How one trial ended, in the config's terms."""

    number: int
    state: str
    value: float | None  # of the metric, with its own sign
    settings: dict[str, object]  # by their override paths
    error: str | None


class TuneResult(TypedDict):
    """A finished search, as `tune --json` prints it."""

    folder: str
    metric: str
    best: TrialResult
    ranking: list[TrialResult]  # the best first
    trials: list[TrialResult]
    metrics: RunScores  # of the best run
