"""What a report shows of a target whose examples make no sense one by one, in a table."""

from collections.abc import Mapping
from typing import Protocol

from dlcli.data.table import Array


class Gallery(Protocol):
    """Is given every scored example, piece by piece, and then draws."""

    def add(self, examples: Array, truth: Array, predicted: Array, baselines: Mapping[str, Array]) -> None: ...

    def plots(self, baseline: str) -> dict[str, bytes]:
        """PNG files, by name. `baseline` names the best of the baselines."""
