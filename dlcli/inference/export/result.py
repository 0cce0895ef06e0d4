"""What an export returns."""

from typing import NotRequired, TypedDict


class MetricChange(TypedDict):
    """What quantisation does to one metric."""

    target: str
    metric: str
    before: float
    after: float


class ExportResult(TypedDict):
    """A written export, as `export --json` prints it."""

    format: str
    folder: str
    checked_rows: int
    bytes: int
    # Only if it is quantised:
    float32_bytes: NotRequired[int]
    split: NotRequired[str]  # on which the changes were measured
    changes: NotRequired[list[MetricChange]]
