"""Free text in any script, as token ids."""

import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import regex
from pydantic import Field

from dlcli.data.columns.base import Encoder, Fitting
from dlcli.data.table import Array, Column
from dlcli.errors import InputError

DEFAULT_VOCABULARY = 20_000
DEFAULT_LONGEST = 256
_SAMPLE = 100_000
# A word, a punctuation mark, or one character of a script that has no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]"
SPECIAL = ("[PAD]", "[UNK]", "[CLS]")


def words_of(text: str) -> list[str]:
    return _token().findall(unicodedata.normalize("NFKC", text[:20_000]).lower())


def _token() -> Any:
    return regex.compile(TOKEN)


class Text(Encoder):
    options = ("max_length", "vocabulary", "bigrams", "tokenizer")
    roles = ("input",)

    type: Literal["text"] = "text"
    max_length: int
    vocabulary: int | None = None
    bigrams: bool | None = None
    tokenizer: str | None = None
    tokens: int
    pad_id: int = 0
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
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(options.max_length or DEFAULT_LONGEST)
        compiled = tokenizer.compile()
        lengths = [len(encoding.ids) for encoding in compiled.encode_batch(texts[:: len(texts) // 10_000 + 1])]
        length = options.max_length or min(DEFAULT_LONGEST, -(-int(np.quantile(lengths, 0.99)) // 8) * 8)
        pad = next((token for token in ("[PAD]", "<pad>") if compiled.token_to_id(token) is not None), "[PAD]")
        pad_id = compiled.token_to_id(pad) or 0
        tokenizer.truncation = tokenizers.Truncation(length)
        tokenizer.padding = tokenizers.Padding(length=length, pad_id=pad_id, pad_token=pad)
        return cls(
            name=fitting.name,
            max_length=length,
            vocabulary=options.vocabulary,
            bigrams=options.bigrams,
            tokenizer=options.tokenizer,
            tokens=compiled.get_vocab_size(),
            pad_id=pad_id,
            buckets=int(np.clip(np.mean(lengths) * len(texts) * stride / 4, 1024, 65_536)) if options.bigrams else 0,
            definition=tokenizer.to_str(),
        )

    @cached_property
    def compiled(self) -> Any:
        import tokenizers

        return tokenizers.Tokenizer.from_str(self.definition).compile()

    def encode(self, column: Column) -> Array:
        ids = np.array([encoding.ids for encoding in self.compiled.encode_batch(_texts(column))], np.int32)
        ids[(ids == self.pad_id).all(1), 0] = self.pad_id + 1  # a fully masked row would average to NaN
        return ids

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        picks = (rng.integers(3, max(self.tokens, 4), index % 12) for index in range(rows))
        return [" ".join(self.compiled.id_to_token(int(token)) or "" for token in tokens) for tokens in picks]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.max_length,)

    def describe(self) -> str:
        return f"text, {self.tokens:,} tokens, {self.max_length} a row"


def _texts(column: Column, stride: int = 1) -> list[str]:
    return [text or "" for text in column.texts()[::stride].to_pylist()]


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
