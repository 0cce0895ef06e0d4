"""What the kinds with one class in each row share: two classes, and more."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dlcli.cells.categories import meaning
from dlcli.columns.base import Fitting
from dlcli.columns.category import Category
from dlcli.columns.inputs import Tensors
from dlcli.data.table import Array, Column, Table
from dlcli.errors import JobError, listing, suggest
from dlcli.splits.outcomes import one_hot
from dlcli.targets.classification import Classification
from dlcli.targets.leaks import AuditData, leak_findings, leaking_columns
from dlcli.targets.predictions import Predictions
from dlcli.targets.raw_labels import RawLabels

IMBALANCE = 10  # times as many rows in the commonest class as in the rarest
_PLACEHOLDER = re.compile(
    r"0|-1|-9+|[-?._*]+|x+|none|unk(nown)?|unlabell?ed|no[ _]?label|hidden|missing|tbd|test(ing)?|dummy|placeholder"
)


@dataclass(frozen=True)
class ClassLabels(RawLabels):
    """Cells that name a class."""

    strata_are = "classes"

    classes: Category

    @property
    def encoder(self) -> Category:
        return self.classes

    def is_labelled(self, column: Column) -> Array:
        return self.classes.is_filled(column)

    def strata(self, table: Table, labelled: Array) -> Array:
        dtype = np.min_scalar_type(len(self.classes.values))
        return table.map(self.name, lambda column: self.classes.encode(column).astype(dtype))

    def outcomes(self, pieces: list[Column]) -> Array:
        return one_hot(np.concatenate(list(map(self.classes.encode, pieces))))

    def placeholders(self, column: Column) -> set[str] | None:
        words = set(filter(self.classes.reader(column.origin).word, column.distinct()[0]))
        if any(self.classes.id_of(word) or not _PLACEHOLDER.fullmatch(meaning(word)) for word in words):
            return None
        return {meaning(word) for word in words}


class OneClass(Classification):
    """A target whose label is the number of one class."""

    column_type = "category"

    encoder: Category

    @classmethod
    def preview(cls, fitting: Fitting) -> ClassLabels:
        return ClassLabels(fitting.name, Category.fit(fitting))

    @property
    def raw_labels(self) -> ClassLabels:
        return ClassLabels(self.name, self.encoder)

    def labels(self, column: Column) -> Array:
        ids = self.encoder.encode(column)
        is_unseen = ids == 0
        if is_unseen.any():
            index = int(np.argmax(is_unseen))
            word = column.strings()[index].as_py()
            raise column.error(
                index,
                f"the class '{word}' is not in the training data ({is_unseen.sum():,} row(s) have unknown classes). "
                f"{suggest(word, self.classes)} Correct the file, or train with data.columns.{self.name}.rename.",
            )
        return ids - 1

    def by_class(self, predicted: Array) -> Array:
        """With a column for each class."""
        return predicted

    def audit(self, data: AuditData) -> list[str]:
        counts = [np.bincount(truth, minlength=len(self.classes)) for truth in data.truth_by_split().values()]
        findings = list(self._about_class_sizes(np.array(counts)))
        if sample := data.leak_sample():
            findings += leak_findings(self.name, leaking_columns(sample, _lookup_errors))
        return findings

    def _about_class_sizes(self, counts: Array) -> Iterator[str]:
        """`counts` has the shape (splits, classes), and starts with the training split."""
        train = counts[0]
        if untrained := [repr(self.classes[index]) for index in np.flatnonzero(train == 0)]:
            yield f"{self.name}: these classes have no training rows, so they cannot be learnt: {listing(untrained)}."
        folded = Counter(name.casefold() for name in self.classes)
        if twins := [repr(name) for name in self.classes if folded[name.casefold()] > 1]:
            yield (
                f"{self.name}: these classes differ only in letter case: {listing(twins)}. If they are the same, merge"
                " them with the column's `rename`."
            )
        absent = np.flatnonzero((counts == 0).any(0) & (train > 0))
        if small := [f"'{self.classes[index]}' ({counts[:, index].sum()} rows)" for index in absent]:
            yield (
                f"{self.name}: these classes are too small to be in every split, so their scores mean little:"
                f" {listing(small, 5)}."
            )
        if train.max() >= IMBALANCE * train[train > 0].min():
            rare = int(np.where(train > 0, train, train.max()).argmin())
            yield (
                f"{self.name} is strongly imbalanced: '{self.classes[rare]}' is {train[rare] / train.sum():.2%} of the"
                f" training rows. {self.imbalance_advice()}"
            )

    def imbalance_advice(self) -> str:
        return "Judge by f1 and auc, not accuracy."

    def show(self, truth: Array, predicted: Array) -> tuple[str, str]:
        chosen = int(self.decide(predicted[None])[0])
        confidence = "" if self.gives_scores else f" ({self.by_class(predicted[None])[0, chosen]:.0%})"
        return self.classes[int(truth)], self.classes[chosen] + confidence

    def predictions(self, predicted: Array, truth: Array | None, threshold: float | None) -> Predictions:
        chosen = self._class_values().take(self.decide(predicted, threshold))
        is_boolean = {word.lower() for word in self.classes} == {"true", "false"}
        columns = {self.name: chosen} | self.figure_columns(self.by_class(predicted))
        return Predictions(columns, booleans=frozenset([self.name] if is_boolean else []))

    def _class_values(self) -> Any:
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.classes)
        return np.array(self.classes, np.int64) if are_whole else pa.array(self.classes, pa.string())

    def export_labels(self) -> list[str]:
        return self.classes

    def check_export(self, outputs: Tensors) -> None:
        if list(outputs[""]) != [self.classes[index] for index in self.decide(self.from_export(outputs))]:
            raise JobError(f"its labels for '{self.name}' do not follow from its probabilities")


def _lookup_errors(bins: Array, truth: Array, other_bins: Array, other_truth: Array) -> tuple[float, float]:
    """Each bin predicts its commonest class."""
    size = max(bins.max(), other_bins.max()) + 1
    classes = int(truth.max()) + 1
    votes = np.bincount(bins * classes + truth, minlength=size * classes).reshape(size, classes)
    error = np.mean(votes.argmax(1)[other_bins] != other_truth)
    return float(error), float(np.mean(votes.sum(0).argmax() != other_truth))
