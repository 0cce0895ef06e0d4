"""Free text in any script, as token ids."""

import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow.compute as pc
from pydantic import Field

from dlcli import charset
from dlcli.cells.texts import TextReader
from dlcli.columns import hashing
from dlcli.columns.attributions import EffectsOf, WordWeights
from dlcli.columns.base import CUT, EMPTY, Encoder, Fitting, RecipeContext, Settings, TokenSequence
from dlcli.columns.identifiers import are_row_names, is_saved_index
from dlcli.columns.options import Folder
from dlcli.columns.sample import Sample
from dlcli.columns.text_length import default_length, length_limit
from dlcli.columns.tokenizers import learn_tokenizer, load_tokenizer, padding_of, word_spans, words_of
from dlcli.columns.towers import Tower, embedding
from dlcli.config.columns import ColumnConfig
from dlcli.config.fields import Section
from dlcli.data.table import Array, Column, Origin, Table, to_mask
from dlcli.events import log

DEFAULT_VOCABULARY = 20_000
SAMPLED_TEXTS = 100_000
MAX_ROW_NAME_WORDS = 5
MIN_DISTINCTIVE_BYTES = 25  # people write shorter texts, such as "Good value", independently of each other
# The default length of short texts leaves out the longest 1% of the training rows, so about that many is no fault.
EXPECTED_CUT_SHARE = 0.02


class TextOptions(Section):
    """The options of a `text` column."""

    max_length: Annotated[int, Field(ge=2, le=100_000)] | None = None
    vocabulary: Annotated[int, Field(ge=10, le=1_000_000)] | None = None
    bigrams: bool | None = None
    tokenizer: str | None = Field(default=None, description="hf://NAME, or a folder with a tokenizer.json")
    folder: Folder = None


class Text(Encoder):
    """Token ids, cut or padded on the right to one length."""

    Options = TextOptions
    is_free_form = True
    file_suffixes = (".txt",)
    asset_name = "tokenizer"

    type: Literal["text"] = "text"
    max_length: int
    vocabulary: int | None = None
    bigrams: bool | None = None
    tokenizer: str | None = None
    tokens: int
    pad_id: int = 0  # the tokenizer's
    swaps_padding: bool = False  # see `swap_padding`
    buckets: int = 0  # ids past the tokens, for hashed pairs of them

    @classmethod
    def recognises(cls, sample: Sample) -> bool:
        distinct = len(set(sample.words))
        are_varied = distinct > 100 or distinct > max(len(sample.words) / 2, 12)
        return are_varied and sample.share(_is_phrase) > 0.5

    @classmethod
    def is_row_id(cls, sample: Sample, header: list[str], sorted_by: str | None) -> bool:
        if not is_saved_index(sample.first.name, header) or not are_row_names(sample, header):
            return False
        return bool(np.mean([len(cell.split()) for cell in sample.filled_cells]) <= MAX_ROW_NAME_WORDS)

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        return hashing.hash_words(column, lambda text: " ".join(unicodedata.normalize("NFC", text).lower().split()))

    @classmethod
    def are_distinctive(cls, table: Table, name: str) -> Array:
        lengths = table.map(name, lambda column: pc.binary_length(column.strings()).fill_null(0).to_numpy())
        return lengths >= MIN_DISTINCTIVE_BYTES

    @classmethod
    def load_file(cls, path: Path) -> str:
        raw = path.read_bytes()
        if not (encoding := charset.detect(raw)):
            raise ValueError("it is not text in UTF-8, UTF-16 or cp1252")
        return raw.decode(encoding)

    @classmethod
    def default_options(cls, fitting: Fitting, context: RecipeContext) -> Settings:
        return {"bigrams": True} if context.is_only_input and not fitting.stated.options.get("tokenizer") else {}

    @classmethod
    def options_for_backbone(cls, preset: str) -> Settings:
        return {"tokenizer": preset}

    @classmethod
    def options_for_embedding(cls, stated: ColumnConfig) -> Settings:
        return {}

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        import tokenizers

        options = fitting.options(TextOptions)
        texts, stride = _sample_texts(fitting)
        if options.tokenizer:
            tokenizer = load_tokenizer(options.tokenizer)
        else:
            tokenizer = learn_tokenizer(texts, options.vocabulary or DEFAULT_VOCABULARY)
        limit = options.max_length or length_limit(len(texts) * stride, fitting.layer_types, options.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(limit + 1)  # the one more shows which texts are cut
        compiled = tokenizer.compile()
        lengths = [len(encoding) for encoding in compiled.encode_batch(texts[:: len(texts) // 10_000 + 1])]
        length = options.max_length or default_length(lengths, limit)
        kept_tokens = np.minimum(lengths, length).mean() * len(texts) * stride
        pad, pad_id = padding_of(compiled)
        tokenizer.truncation = tokenizers.Truncation(length)
        tokenizer.padding = tokenizers.Padding(length=length, pad_id=pad_id, pad_token=pad)
        return cls(
            name=fitting.name,
            max_length=length,
            vocabulary=options.vocabulary,
            bigrams=options.bigrams,
            tokenizer=options.tokenizer,
            tokens=max(compiled.get_vocab_size(), pad_id + 2),  # the id after the padding's stands for an empty text
            pad_id=pad_id,
            swaps_padding=pad_id != 0,
            buckets=int(np.clip(kept_tokens / 4, 1024, 65_536)) if options.bigrams else 0,
            usual_gaps={
                EMPTY: texts.count("") / len(texts),
                CUT: float(np.mean(np.array(lengths) > length)),
            },
            asset=tokenizer.to_str(),
        )

    def with_asset(self, asset: str) -> Self:
        loaded = super().with_asset(asset)
        loaded.compiled.get_vocab_size()  # a damaged file fails here
        return loaded

    @cached_property
    def compiled(self) -> Any:
        import tokenizers

        return tokenizers.Tokenizer.from_str(self.asset).compile()

    def reader(self, origin: Origin | None = None) -> TextReader:
        return TextReader(self.pad_id, origin.missing if origin else ())

    def encode(self, column: Column) -> Array:
        return self.reader(column.origin).token_ids(self.compiled, column.strings().to_pylist())

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        return {EMPTY: to_mask(column.texts().is_null()), CUT: self.is_cut(column, encoded)}

    def audit(self, table: Table, encoded: Array, used: Array) -> list[str]:
        """A finding if many rows are cut. Where few are, that is only logged."""
        is_full = used & (encoded[:, -1] != self.pad_id)
        cut = sum(int(self.is_cut(column).sum()) for column in table.column(self.name, is_full))
        rows = int(used.sum())
        share = f"{cut / rows:.1%}" if cut >= rows / 1000 else "under 0.1%"
        message = (
            f"'{self.name}' is cut in {cut:,} of {rows:,} rows ({share}): the model reads only the first"
            f" {self.max_length:,} tokens."
        )
        if cut > EXPECTED_CUT_SHARE * rows:
            return [f"{message} To keep more, raise data.columns.{self.name}.max_length."]
        if cut:
            log.info(message)
        return []

    @property
    def id_count(self) -> int:
        return self.tokens + self.buckets

    @property
    def token_sequence(self) -> TokenSequence:
        preset = None if self.bigrams else self.tokenizer
        return TokenSequence(self.name, self.max_length, self.pad_id, preset, self.swap_padding)

    def preprocess(self, ops: Any, encoded: Any) -> Any:
        """The ids that the network sees: 0 is padding, and no row is all padding, whoever tokenized it."""
        ids = encoded
        if self.swaps_padding:
            is_first = ops.cast(ops.equal(ops.cumsum(ids * 0 + 1, axis=-1), 1), "int32")  # at any length
            ids = self.swap_padding(ops, ids + ops.cast(ops.equal(ids, self.pad_id), "int32") * is_first)
        if not self.buckets:
            return ids
        first, second = ids[..., :-1], ids[..., 1:]
        pairs = (first % 30_011 * 31_337 + second * 97) % self.buckets + self.tokens
        return ops.concatenate([ids, pairs * ops.minimum(second, 1)], axis=-1)

    def swap_padding(self, ops: Any, ids: Any) -> Any:
        """Exchange the padding's id with 0, which is the id that Keras masks. Doing it again undoes it."""
        if not self.swaps_padding:
            return ids
        is_padding = ops.cast(ops.equal(ids, self.pad_id), "int32")
        is_zero = ops.cast(ops.equal(ids, 0), "int32")
        return ids + (is_zero - is_padding) * self.pad_id

    def is_cut(self, column: Column, ids: Array | None = None) -> Array:
        """Which texts are longer than `max_length`. Given their `ids`, only the rows that are full are read."""
        import tokenizers

        cut = np.ones(len(column), bool) if ids is None else ids[:, -1] != self.pad_id
        one_more = tokenizers.Truncation(self.max_length + 1)
        encodings = self.compiled.encode_batch(_texts(column.where(cut)), padding=None, truncation=one_more)
        cut[cut.copy()] = [len(encoding) > self.max_length for encoding in encodings]
        return cut

    def tower(self, shape: tuple[int, ...], width: int) -> Tower:
        return Tower(embedding(shape, width), "words")

    def explain(self, encoded: Array, effects_of: EffectsOf) -> WordWeights | None:
        spans = word_spans(self.compiled, encoded.tolist(), self.pad_id)
        if not spans:
            return None
        variants = [np.append(np.delete(encoded, span.places), [self.pad_id] * len(span.places)) for span in spans]
        effects = effects_of(self.reader().mark_empty(np.array(variants)))
        weights = (effects.losses / (np.abs(effects.losses).max() or 1)).round(3).tolist()
        words = [(span.text, weight) for span, weight in zip(spans, weights, strict=True)]
        return WordWeights(self.name, effects.predicted, words)

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        picks = (rng.integers(3, max(self.tokens, 4), index % 12) for index in range(rows))
        return [" ".join(self.compiled.id_to_token(int(token)) or "" for token in tokens) for tokens in picks]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.max_length,)

    def describe(self) -> str:
        return f"text, {self.tokens:,} tokens, {self.max_length} a row"


def _texts(column: Column, stride: int = 1) -> list[str]:
    return list(map(TextReader(missing=column.origin.missing).text, column.strings()[::stride].to_pylist()))


def _is_phrase(cell: str) -> bool:
    return len(words_of(cell[:1000])) >= 3 and (" " in cell or not cell.isascii())


def _sample_texts(fitting: Fitting) -> tuple[list[str], int]:
    """Evenly spaced texts, and the step between them."""
    texts: list[str] = []
    stride = 1
    for column in fitting.pieces():
        texts += _texts(column, stride)
        while len(texts) > SAMPLED_TEXTS:
            texts = texts[::2]
            stride *= 2
    return texts, stride
