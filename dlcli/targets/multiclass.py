"""One of three or more classes in each row."""

from typing import Literal, Self

from dlcli.columns.category import Category
from dlcli.errors import InputError, listing
from dlcli.targets.base import TargetFitting
from dlcli.targets.one_class import OneClass


class Multiclass(OneClass):
    """A prediction is each class's probability, and the most probable class is chosen."""

    problem = "multiclass"

    kind: Literal["multiclass"] = "multiclass"

    @classmethod
    def fit(cls, fitting: TargetFitting) -> Self:
        encoder = fitting.encoder
        assert isinstance(encoder, Category)
        classes = encoder.values
        if fitting.stated.options.keys() & {"positive", "threshold"}:
            raise InputError(f"'positive' and 'threshold' need two classes, but '{encoder.name}' has {len(classes)}.")
        return cls(name=encoder.name, key=fitting.key, encoder=encoder, shape=[len(classes)], classes=classes)

    def describe(self) -> str:
        return f"{len(self.classes)} classes: {listing(self.classes, 6)}"

    def metric_choices(self) -> str:
        return f"{super().metric_choices()}; or, if it is a quantity, set data.columns.{self.name} to number"
