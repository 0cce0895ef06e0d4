"""An array of numbers in each row."""

from typing import Literal

from dlcli.targets.regression import Regression


class ArrayTarget(Regression):
    """Several numbers, of one shape in every row."""

    column_type = "array"

    kind: Literal["array"] = "array"
