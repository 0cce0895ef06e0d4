"""Free text in any script, as token ids."""

import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import regex
from pydantic import Field

from dlcli.cells.texts import TextReader
from dlcli.columns.base import CUT, EMPTY, Encoder, Fitting
from dlcli.columns.text_length import default_length, length_limit
from dlcli.data.table import Array, Column, Origin, to_mask
from dlcli.errors import InputError

DEFAULT_VOCABULARY = 20_000
_SAMPLE = 100_000
# A word, a punctuation mark, or one character of a script that has no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]"
SPECIAL = ("[PAD]", "[UNK]", "[CLS]")
PAD_TOKENS = ("[PAD]", "<pad>")


def words_of(text: str) -> list[str]:
    return _token().findall(unicodedata.normalize("NFKC", text).lower())


def _token() -> Any:
    return regex.compile(TOKEN)


class Text(Encoder):
    """Token ids, cut or padded on the right to one length."""

    options = ("max_length", "vocabulary", "bigrams", "tokenizer", "folder")
    roles = ("input",)

    type: Literal["text"] = "text"
    max_length: int
    vocabulary: int | None = None
    bigrams: bool | None = None
    tokenizer: str | None = None
    tokens: int
    pad_id: int = 0  # the tokenizer's
    swaps_padding: bool = False  # see `swap_padding`
    buckets: int = 0  # ids past the tokens, for hashed pairs of them
    definition: str = Field("", exclude=True)  # tokenizer.json, which the run keeps under assets/

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        import tokenizers

        options, texts, stride = fitting.options, list[str](), 1
        for column in fitting.pieces():
            texts += _texts(column, stride)
            while len(texts) > _SAMPLE:
                texts, stride = texts[::2], stride * 2
        tokenizer = (
            _pretrained(options.tokenizer)
            if options.tokenizer
            else _learned(texts, options.vocabulary or DEFAULT_VOCABULARY)
        )
        limit = options.max_length or length_limit(len(texts) * stride, fitting.model, options.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(limit + 1)  # the one more shows which texts are cut
        compiled = tokenizer.compile()
        lengths = [len(encoding) for encoding in compiled.encode_batch(texts[:: len(texts) // 10_000 + 1])]
        length = options.max_length or default_length(lengths, limit)
        kept_tokens = np.minimum(lengths, length).mean() * len(texts) * stride
        pad, pad_id = _padding(compiled)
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
            definition=tokenizer.to_str(),
        )

    @cached_property
    def compiled(self) -> Any:
        import tokenizers

        return tokenizers.Tokenizer.from_str(self.definition).compile()

    def reader(self, origin: Origin | None = None) -> TextReader:
        return TextReader(self.pad_id, origin.missing if origin else ())

    def encode(self, column: Column) -> Array:
        return self.reader(column.origin).token_ids(self.compiled, column.strings().to_pylist())

    def gaps(self, column: Column, encoded: Array) -> dict[str, Array]:
        return {EMPTY: to_mask(column.texts().is_null()), CUT: self.is_cut(column, encoded)}

    def for_layers(self, ops: Any, ids: Any) -> Any:
        """The ids that the network sees: 0 is padding, and no row is all padding, whoever tokenized it."""
        if not self.swaps_padding:
            return ids
        is_first = np.eye(1, self.max_length, dtype=np.int32)[0]
        return self.swap_padding(ops, ids + ops.cast(ops.equal(ids, self.pad_id), "int32") * is_first)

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

    def describe_cut(self, cut: int, rows: int) -> str:
        share = f"{cut / rows:.1%}" if cut >= rows / 1000 else "under 0.1%"
        return (
            f"'{self.name}' is cut in {cut:,} of {rows:,} rows ({share}): the model reads only the first"
            f" {self.max_length:,} tokens."
        )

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


def _padding(compiled: Any) -> tuple[str, int]:
    """The padding token and its id. A tokenizer with none, such as GPT-2's, pads with an id past its vocabulary."""
    for token in PAD_TOKENS:
        if (pad_id := compiled.token_to_id(token)) is not None:
            return token, pad_id
    return PAD_TOKENS[0], compiled.get_vocab_size()


def _learned(texts: list[str], size: int) -> Any:
    """Frequent words, and endings and letters that spell the others from a known start."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

    counts = Counter(word for text in texts for word in words_of(text))
    words = [word for word, count in counts.most_common() if count > 1]
    known = set(words)
    endings = Counter(
        f"##{word[-n:]}" for word in counts for n in range(1, 5) if len(word) > n + 2 and word[:-n] in known
    )
    ranked = [*SPECIAL, *(ending for ending, count in endings.most_common(size // 50) if count > 2), *words][:size]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(ranked)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(TOKEN), behavior="removed", invert=True)
    tokenizer.post_processor = processors.TemplateProcessing([{"ids": [SPECIAL.index("[CLS]")]}, {"seq": "A"}])
    return tokenizer


def _pretrained(name: str) -> Any:
    from tokenizers import Tokenizer

    try:
        if name.startswith("hf://"):
            return Tokenizer.from_pretrained(name.removeprefix("hf://"))
        return Tokenizer.from_file(Path(name) / "tokenizer.json" if Path(name).is_dir() else name)
    except Exception as error:  # the library and the hub client raise many kinds
        raise InputError(
            f"Cannot load the tokenizer {name}: {error}. Expected hf://NAME or a folder with a tokenizer.json."
        ) from error
