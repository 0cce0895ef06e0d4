"""Cuts the padding off batches of text, for a model whose result does not depend on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dlcli.columns.base import TokenSequence
from dlcli.data.table import Array
from dlcli.encoding.dataset import Dataset
from dlcli.encoding.encoding import Encoding

ROUNDED_TO = 4  # tokens: libraries prepare their kernels again for each new shape


def token_sequences(encoding: Encoding) -> dict[str, TokenSequence]:
    """The inputs that are one padded text for each example, by their keys."""
    sequences = {item.key: item.columns[0].token_sequence for item in encoding.inputs if not item.steps}
    return {key: sequence for key, sequence in sequences.items() if sequence}


def token_counts(ids: Array, pad_id: int) -> Array:
    """Of each row, up to its last token. A row that is all padding counts as full."""
    return ids.shape[1] - np.argmax(ids[:, ::-1] != pad_id, axis=1)


def every_length(longest: int) -> list[int]:
    return [*range(ROUNDED_TO, longest, ROUNDED_TO), longest]


def rounded_up(counts: Array, lengths: Sequence[int]) -> Array:
    """The shortest of the ascending lengths that holds each count."""
    return np.asarray(lengths, np.int32)[np.searchsorted(lengths, counts)]


@dataclass(frozen=True)
class Padding:
    """The inputs that may be cut."""

    sequences: Mapping[str, TokenSequence] = field(default_factory=dict)  # by the inputs' keys

    @classmethod
    def of(cls, encoding: Encoding, keys: Sequence[str]) -> Self:
        return cls({key: sequence for key, sequence in token_sequences(encoding).items() if key in keys})

    def counts(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """Of the tokens in each row, for those of its inputs that are among the arrays."""
        return {key: token_counts(arrays[key], text.pad_id) for key, text in self.sequences.items() if key in arrays}

    def shortest_first(self, arrays: Mapping[str, Array]) -> Array | None:
        """The order of the rows that puts similar lengths together. None if nothing is cut."""
        counts = self.counts(arrays)
        return np.argsort(sum(counts.values()), kind="stable") if counts else None

    def sorted_examples(self, dataset: Dataset, examples: Array) -> Array:
        """Those with the shortest texts first."""
        order = self.shortest_first(dataset.inputs(examples, self.sequences))
        return examples if order is None else examples[order]

    def cut(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        """Each text to the length that its longest row needs."""
        result = dict(arrays)
        for key, counts in self.counts(arrays).items():
            length = rounded_up(counts.max(initial=1), every_length(arrays[key].shape[1]))
            result[key] = np.ascontiguousarray(arrays[key][:, :length])
        return result


NOTHING_CUT = Padding()
