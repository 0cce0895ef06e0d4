"""What a task may put between the packed arrays and the config's layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dlcli.columns.inputs import Input, Tensors
from dlcli.targets.base import Target


@dataclass(frozen=True)
class Adapter:
    """This one passes everything through. It is written in `ops`, so it is part of every saved and exported model."""

    inputs: Sequence[Input]  # as the layers see them
    targets: Sequence[Target]  # that the layers have an output for

    def before(self, ops: Any, arrays: Tensors) -> tuple[Tensors, Any]:
        """The packed arrays of `inputs`, from those of the encoding, and anything that `after` needs."""
        return arrays, None

    def after(self, ops: Any, outputs: Tensors, context: Any) -> Tensors:
        """An output for each of the encoding's targets, from one for each of `targets`."""
        return outputs

    def output_key(self, target: Target) -> str:
        """That of the one among `targets` whose output serves this one."""
        return target.key
