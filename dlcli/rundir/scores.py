"""The shape of a run's metrics.json."""

from typing import Any

# `rows`, a number for each metric, and `baseline`, a map of the same metrics.
# The config names the metrics, so no TypedDict can list the keys.
TargetScores = dict[str, Any]
SplitScores = dict[str, TargetScores]  # by the target's name
RunScores = dict[str, SplitScores]  # by the split's name
