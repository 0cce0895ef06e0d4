"""The words that name a split, alone or within the name of an array or a folder."""

import re

SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
SPLIT_WORDS |= dict.fromkeys(["val", "valid", "validation", "dev"], "validation")

_WORD = f"(?P<word>(?i:{'|'.join(sorted(SPLIT_WORDS, key=len, reverse=True))}))"
_SPELLINGS = (
    rf"(?P<stem>.+)[-_. ]{_WORD}",  # x_train
    rf"{_WORD}(?:_set)?[-_. ](?P<stem>.+)",  # train_x
    rf"(?P<stem>[xyXY]|.*[a-z](?=[A-Z])){_WORD}",  # xtrain, imagesTrain
    rf"{_WORD}(?P<stem>[xy]|[A-Z].*|set|data)",  # trainX
)


def split_word(name: str) -> tuple[str, str | None]:
    """A name without its split word, and that word in lower case."""
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, name):
            return match["stem"], match["word"].lower()
    return name, None
