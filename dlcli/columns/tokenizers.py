"""The tokenizer of a text column: learnt from its texts, or a pretrained model's."""

import math
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dlcli.errors import InputError

# A word, a punctuation mark, or one character of a script that has no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]"
SPECIAL = ("[PAD]", "[UNK]", "[CLS]")
PAD_TOKENS = ("[PAD]", "<pad>")
MARKERS = ("[CLS]", "[SEP]", "<s>", "</s>")
MOST_SPANS = 256  # each takes a prediction of the whole text, so a longer text is weighed several words at a time


class Span(NamedTuple):
    """Some words, and the places of their tokens."""

    text: str
    places: list[int]


def words_of(text: str) -> list[str]:
    return _token_pattern().findall(unicodedata.normalize("NFKC", text).lower())


@cache
def _token_pattern() -> Any:
    import regex

    return regex.compile(TOKEN)


def padding_of(compiled: Any) -> tuple[str, int]:
    """The padding token and its id. A tokenizer with none, such as GPT-2's, pads with an id past its vocabulary."""
    for token in PAD_TOKENS:
        if (pad_id := compiled.token_to_id(token)) is not None:
            return token, pad_id
    return PAD_TOKENS[0], compiled.get_vocab_size()


def learn_tokenizer(texts: list[str], size: int) -> Any:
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


def load_tokenizer(name: str) -> Any:
    from tokenizers import Tokenizer

    try:
        if name.startswith("hf://"):
            return Tokenizer.from_pretrained(name.removeprefix("hf://"))
        return Tokenizer.from_file(Path(name) / "tokenizer.json" if Path(name).is_dir() else name)
    except Exception as error:  # the library and the hub client raise many kinds
        raise InputError(
            f"Cannot load the tokenizer {name}: {error}. Expected hf://NAME or a folder with a tokenizer.json."
        ) from error


def word_spans(compiled: Any, ids: list[int], pad_id: int) -> list[Span]:
    """The words that these ids spell, with neighbours joined if there are many."""
    words: list[Span] = []
    for place, number in enumerate(ids):
        token = compiled.id_to_token(number) or ""
        if token.startswith("##") and words:
            words[-1] = Span(words[-1].text + token[2:], [*words[-1].places, place])
        elif token and number != pad_id and token not in MARKERS:
            words.append(Span("(rare word)" if token == "[UNK]" else token, [place]))
    size = max(math.ceil(len(words) / MOST_SPANS), 1)
    groups = [words[start : start + size] for start in range(0, len(words), size)]
    return [
        Span(" ".join(word.text for word in group), [place for word in group for place in word.places])
        for group in groups
    ]
