"""How far a figure can move by chance, so that a finding is only made of what stands out from that."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlcli.data.table import Array

CLEAR = 2  # standard errors; chance goes that far in one direction about once in 40 times
FEWEST_EPOCHS = 8  # in a shorter curve, its bend cannot be told from its jitter
NORMAL_MEDIAN_DEVIATION = 0.6745


@dataclass
class RowSums:
    """Sums of one value for each row, gathered piece by piece."""

    rows: int = 0
    total: float = 0.0
    squares: float = 0.0
    positive: int = 0
    negative: int = 0

    def add(self, values: Array) -> None:
        values = values.astype(float)
        self.rows += len(values)
        self.total += float(values.sum())
        self.squares += float(np.square(values).sum())
        self.positive += int((values > 0).sum())
        self.negative += int((values < 0).sum())

    @property
    def relative_error(self) -> float:
        """The standard error of the mean, as a share of the mean."""
        if not self.total:
            return 0.0
        return math.sqrt(max(self.squares / self.total**2 - 1 / self.rows, 0))

    @property
    def is_clearly_positive(self) -> bool:
        return self.is_clearly_positive_with(overlap=1)

    def is_clearly_positive_with(self, overlap: float) -> bool:
        """By a paired test of the sum, which for right and wrong answers is McNemar's, or of the signs.

        The signs tell where one huge row swamps the sum. They are a second try, so their bar is higher.
        `overlap` rows together are worth one independent row.
        """
        by_sum = self.total > CLEAR * math.sqrt(overlap * self.squares)
        by_signs = self.positive - self.negative > (CLEAR + 1) * math.sqrt(overlap * (self.positive + self.negative))
        return by_sum or (self.total > 0 and by_signs)


def auc_error(class_shares: Array, rows: int) -> float:
    """The standard error of the AUC of random scores, averaged over classes that hold these shares of the rows."""
    shares = class_shares[(class_shares > 0) & (class_shares < 1)]
    if not len(shares):
        return math.inf
    variances = (rows + 1) / (12 * rows**2 * shares * (1 - shares))  # Mann and Whitney's
    # The classes share their rows, so one of them adds nothing new.
    return math.sqrt(variances.mean() / max(len(shares) - 1, 1))


def jitter(curve: Sequence[float]) -> float:
    """The standard deviation of a curve's points about its trend, from its second differences."""
    if len(curve) < FEWEST_EPOCHS:
        return 0.0
    return statistics.median(np.abs(np.diff(curve, 2))) / NORMAL_MEDIAN_DEVIATION / math.sqrt(6)
