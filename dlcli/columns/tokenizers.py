"""The tokenizer of a text column: learnt from its texts, or a pretrained model's."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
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
CONTINUATION = "##"  # marks a token that goes on a word
MAX_ENDING = 4  # letters
MIN_STEM = 3
MIN_ENDING_WORDS = 3  # that have an ending, for it to become a token
TOKENS_AN_ENDING = 50  # the vocabulary has room for one ending in so many tokens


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
        pad_id = compiled.token_to_id(token)
        if pad_id is not None:
            return token, pad_id
    return PAD_TOKENS[0], compiled.get_vocab_size()


def learn_tokenizer(texts: list[str], size: int) -> Any:
    """Frequent words, and endings and letters that spell the others from a known start."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

    counts = Counter(word for text in texts for word in words_of(text))
    words = [word for word, count in counts.most_common() if count > 1]
    endings = _common_endings(counts, set(words), size // TOKENS_AN_ENDING)
    ranked = [*SPECIAL, *endings, *words][:size]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(ranked)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(TOKEN), behavior="removed", invert=True)
    tokenizer.post_processor = processors.TemplateProcessing([{"ids": [SPECIAL.index("[CLS]")]}, {"seq": "A"}])
    return tokenizer


def _common_endings(words: Iterable[str], stems: set[str], limit: int) -> list[str]:
    """The tokens that most often turn one of the stems into one of the words."""
    endings = Counter(
        CONTINUATION + word[-length:]
        for word in words
        for length in range(1, MAX_ENDING + 1)
        if len(word) >= MIN_STEM + length and word[:-length] in stems
    )
    return [ending for ending, count in endings.most_common(limit) if count >= MIN_ENDING_WORDS]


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
        if token.startswith(CONTINUATION) and words:
            start = words.pop()
            words.append(Span(start.text + token.removeprefix(CONTINUATION), [*start.places, place]))
        elif token and number != pad_id and token not in MARKERS:
            words.append(Span("(rare word)" if token == "[UNK]" else token, [place]))
    size = max(math.ceil(len(words) / MOST_SPANS), 1)
    return [_joined(words[first : first + size]) for first in range(0, len(words), size)]


def _joined(words: list[Span]) -> Span:
    text = " ".join(word.text for word in words)
    return Span(text, [place for word in words for place in word.places])
