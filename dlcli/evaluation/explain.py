"""Which columns, words and pixels a model relies on, found by changing them and predicting again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlcli.columns.inputs import Input
from dlcli.columns.text import Text
from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding
from dlcli.evaluation.scorer import row_errors
from dlcli.events import progress
from dlcli.targets.base import Target

Arrays = Mapping[str, Array]
Span = tuple[str, list[int]]  # some words, and the places of their tokens
REPEATS, SAMPLES, GRID = 5, 6, 8
MOST_SPANS = 256  # each takes a prediction of the whole text, so a longer text is weighed several words at a time
MARKERS = ("[CLS]", "[SEP]", "<s>", "</s>")


@dataclass
class Explainer:
    encoding: Encoding
    forward: Callable[[Arrays], Arrays]
    arrays: dict[str, Array]
    truth: Array
    target: Target

    @property
    def measure(self) -> str:
        if not self.target.has_classes:
            return "rmse"
        return "error rate" if self.target.kind == "mask" or self.target.output == "scores" else "log_loss"

    def _error(self) -> float:
        mean = float(row_errors(self.target, self.truth, self.forward(self.arrays)[self.target.key]).mean())
        return mean if self.target.has_classes else mean**0.5

    def columns(self) -> list[dict[str, Any]]:
        """How much worse the predictions get when each column is shuffled, most first."""
        places: dict[str, list[tuple[str, Any]]] = {}
        for item in self.encoding.inputs:
            for name, slot in item.slots().items():
                places.setdefault(name, []).append(slot)
        rng, base, found = np.random.default_rng(0), self._error(), []
        with progress("Shuffling columns", len(places)) as advance:
            for name, slots in places.items():
                views = [self.arrays[key][..., place] for key, place in slots]
                originals, rises = [view.copy() for view in views], []
                for order in [*(rng.permutation(len(self.truth)) for _ in range(REPEATS)), None]:
                    for view, original in zip(views, originals, strict=True):
                        view[:] = original if order is None else original[order]
                    rises += [] if order is None else [self._error() - base]
                found.append(
                    {"column": name, "importance": float(np.mean(rises)), "spread": float(np.std(rises, ddof=1))}
                )
                advance(1)
        return sorted(found, key=lambda row: -row["importance"])

    def _effects(self, row: int, item: Input, variants: Array) -> tuple[str, Array]:
        """What the model says of the row, and how much of that each variant of one input takes away."""
        batch = {key: np.repeat(array[row : row + 1], len(variants) + 1, axis=0) for key, array in self.arrays.items()}
        batch[item.key][1:] = variants
        predicted, target = self.forward(batch)[self.target.key].astype(float), self.target
        if target.kind not in ("binary", "multiclass", "multilabel"):
            changes = (predicted[0] - predicted[1:]).reshape(len(variants), -1)
            return (
                (f"{predicted[0, 0]:.6g}", changes[:, 0])
                if target.is_number
                else (target.name, np.abs(changes).mean(1))
            )
        chosen = int(target.decide(predicted[:1])[0]) if target.kind == "binary" else int(predicted[0].argmax())
        support = predicted[:, 0 if target.kind == "binary" else chosen]
        if target.output != "scores":  # log-odds still move when the probability is near 1
            support = np.log(np.clip(support, 1e-7, None) / np.clip(1 - support, 1e-7, None))
        return target.classes[chosen], (support[0] - support[1:]) * (
            -1 if target.kind == "binary" and not chosen else 1
        )

    def _samples(self, kind: str) -> list[tuple[Input, int]]:
        items = [item for item in self.encoding.inputs if item.columns[0].type == kind and not item.steps]
        return [
            (item, int(row))
            for item in items
            for row in np.unique(np.linspace(0, len(self.truth) - 1, SAMPLES).astype(int))
        ]

    def words(self) -> list[dict[str, Any]]:
        """Each word's weight, from -1 to 1: what leaving it out takes from the prediction."""
        found = []
        for item, row in self._samples("text"):
            text, ids = item.columns[0], self.arrays[item.key][row]
            assert isinstance(text, Text)
            if spans := _joined(_word_spans(text, ids), MOST_SPANS):
                variants = [np.append(np.delete(ids, places), [text.pad_id] * len(places)) for _, places in spans]
                said, effects = self._effects(row, item, text.reader().mark_empty(np.array(variants)))
                weights = (effects / (np.abs(effects).max() or 1)).round(3).tolist()
                found.append(
                    {
                        "column": text.name,
                        "predicted": said,
                        "words": [[word, weight] for (word, _), weight in zip(spans, weights, strict=True)],
                    }
                )
        return found

    def pixels(self) -> list[tuple[Array, Array, str]]:
        """Each picture, what hiding each patch takes from the prediction, and that prediction."""
        found = []
        for item, row in self._samples("image"):
            picture = self.arrays[item.key][row]
            rows, columns = (np.array_split(np.arange(size), min(GRID, size)) for size in picture.shape[:2])
            variants = np.repeat(picture[None], len(rows) * len(columns), axis=0)
            for variant, patch in zip(variants, (np.ix_(ys, xs) for ys in rows for xs in columns), strict=True):
                variant[patch] = np.median(picture, axis=(0, 1))
            said, effects = self._effects(row, item, variants)
            found.append((picture, effects.reshape(len(rows), len(columns)), said))
        return found


def _word_spans(text: Text, ids: Array) -> list[Span]:
    spans: list[Span] = []
    for place, number in enumerate(ids.tolist()):
        token = text.compiled.id_to_token(number) or ""
        if token.startswith("##") and spans:
            spans[-1] = (spans[-1][0] + token[2:], [*spans[-1][1], place])
        elif token and number != text.pad_id and token not in MARKERS:
            spans.append(("(rare word)" if token == "[UNK]" else token, [place]))
    return spans


def _joined(spans: list[Span], most: int) -> list[Span]:
    """Neighbours joined into at most this many spans."""
    size = max(-(-len(spans) // most), 1)
    groups = [spans[start : start + size] for start in range(0, len(spans), size)]
    return [
        (" ".join(word for word, _ in group), [place for _, places in group for place in places]) for group in groups
    ]
