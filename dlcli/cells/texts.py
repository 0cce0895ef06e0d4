"""Free text, before and after its tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .words import MISSING, as_text


@dataclass(frozen=True)
class TextReader:
    """Reads a text, and gives its token ids."""

    pad_id: int = 0
    missing: Sequence[str] = ()

    def text(self, cell: Any) -> str:
        text = as_text(cell)
        if text in MISSING or text in self.missing:
            return ""
        return text.replace("\r\n", "\n")

    def token_ids(self, tokenizer: Any, cells: Sequence[Any]) -> NDArray[np.int32]:
        encodings = tokenizer.encode_batch(list(map(self.text, cells)))
        return self.mark_empty(np.array([encoding.ids for encoding in encodings], np.int32))

    def mark_empty(self, ids: NDArray[np.int32]) -> NDArray[np.int32]:
        """Give one token to each row that is all padding, since a fully masked row would average to NaN."""
        ids[(ids == self.pad_id).all(1), 0] = self.pad_id + 1
        return ids
