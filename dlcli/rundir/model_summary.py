"""A model's summary, as a run's layers.json holds it and as `dlcli summary` gives it."""

from typing import TypedDict

from dlcli.rundir.scores import RunScores

# One input or layer. It is no class statement, because `from` is a keyword.
LayerSummary = TypedDict(
    "LayerSummary",
    {
        "name": str,
        "type": str,
        "from": list[str],
        "shape": list[int | None],  # of one row of its first output
        "parameters": int,
        "shared": bool,  # whether it reuses an earlier layer, whose row counts the parameters
        "output": str | bool,  # the target that it predicts; True for an output of a model with no data
    },
)


class ModelSummary(TypedDict):
    """A model's inputs and layers, in the order of the config, and its sizes."""

    kind: str  # Sequential or Functional
    layers: list[LayerSummary]
    parameters: int
    trainable_parameters: int
    encoding_parameters: int  # those that embed categories, which `parameters` leaves out


class RunSummary(ModelSummary):
    """A run's model, with how its training went."""

    run: str  # its folder
    name: str
    status: str
    epochs: int
    kept_epoch: int | None
    metric_labels: dict[str, dict[str, str]]  # by target, and then by metric
    metrics: RunScores
    findings: list[str]
