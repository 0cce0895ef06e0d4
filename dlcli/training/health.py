"""Notices when training has stopped meaning anything, and names the likely cause."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding
from dlcli.errors import JobError
from dlcli.model.optimizer import learning_rate, unwrap_optimizer

# Under float16, halving the loss scale from its start to this takes 21 skipped steps.
MIN_LOSS_SCALE = 2**-6


@dataclass(frozen=True)
class DivergenceCheck:
    """Raises a `JobError` once a loss or a weight is no longer finite."""

    optimizer: Any
    encoding: Encoding
    is_float16: bool

    def after_block(self, losses: Array, epoch: int) -> None:
        """Under float16, a step that overflows is skipped, so only a run of them is a failure."""
        if not self.is_float16:
            self.require_finite("The loss", [losses], epoch)
        elif not self.optimizer.dynamic_scale.numpy() >= MIN_LOSS_SCALE:
            raise _overflow()

    def after_last_epoch(self) -> None:
        if self.is_float16 and not unwrap_optimizer(self.optimizer).iterations.numpy():
            raise _overflow()

    def require_finite(self, what: str, values: list[Any], epoch: int) -> None:
        if all(np.isfinite(value).all() for value in values):
            return
        if self.is_float16:
            raise _overflow()
        state = "NaN" if any(np.isnan(value).any() for value in values) else "infinite, on its way to NaN,"
        raise JobError(f"{what} became {state} in epoch {epoch + 1}. Likely cause: {', or '.join(self._causes())}.")

    def _causes(self) -> list[str]:
        raw = [name for name, column in self.encoding.columns.items() if column.is_unscaled]
        raw += [target.name for target in self.encoding.targets if target.is_unscaled]
        rate = learning_rate(self.optimizer)
        too_fast = f"the learning rate of {rate:.3g} is too high: try a tenth of it, or optimizer.clipnorm=1"
        if not raw:
            return [too_fast, "a layer or loss takes the log or root of 0 or less"]
        unscaled = f"'{raw[0]}' is not scaled"
        return [unscaled, too_fast] if rate <= 0.1 else [too_fast, unscaled]


def _overflow() -> JobError:
    return JobError(
        "mixed_float16 keeps skipping updates, because values overflow its limit of 65,504. The usual cause is a large"
        " input or target that is not scaled, or too high a learning rate. Use runtime.precision=mixed_bfloat16 or"
        " float32."
    )
