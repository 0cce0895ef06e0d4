"""Texts get a length that fits them, what is cut is reported, and only padding is masked."""

import numpy as np
import pandas as pd
import pytest
from samples import fitted, prepared, write
from tokenizers import Tokenizer, models, pre_tokenizers

import dlcli
from dlcli.columns.inputs import NUMPY_OPS
from dlcli.columns.text_length import MOST_TOKENS, length_limit

EMBEDDING = {"type": "Embedding", "input_dim": "auto", "output_dim": 4}


def texts_config(texts, layers=None, **column):
    pd.DataFrame({"text": texts, "y": np.arange(len(texts)) % 2}).to_csv("d.csv", index=False)
    data = {"path": "d.csv", "target": "y", "columns": {"text": {"type": "text", **column}}}
    return {"data": data} | ({"model": {"layers": layers}} if layers else {})


def long_texts(words, rows=20):
    """Each is decided by its last word."""
    return [f"row{row} " + "filler " * words + ("refused", "approved")[row % 2] for row in range(rows)]


def cuts(data):
    return [finding for finding in data.findings if "is cut" in finding]


@pytest.mark.parametrize("words", [300, 5000])
def test_the_last_word_of_a_long_text_is_known_and_read(words):
    data = prepared(texts_config(long_texts(words)))
    text = data.dataset.encoding.columns["text"]
    assert text.compiled.token_to_id("approved") in data.dataset.arrays["text"][1]
    assert not cuts(data)


def test_a_few_outliers_do_not_lengthen_short_texts_and_are_reported(cli):
    stated = texts_config([f"short text {row}" for row in range(498)] + long_texts(300, 2))
    assert prepared(stated).dataset.encoding.columns["text"].max_length == 8
    assert "'text' is cut in 2 of 500 rows (0.4%)" in cli("check", write("c.yaml", stated)).err


def test_a_text_that_just_fits_is_not_counted_as_cut():
    data = prepared(texts_config(["a b c", "a b c d", "a", None] * 10, max_length=4))
    assert cuts(data) == [
        "'text' is cut in 10 of 40 rows (25.0%): the model reads only the first 4 tokens. To keep more, raise"
        " data.columns.text.max_length."
    ]
    text = data.dataset.encoding.columns["text"]
    column = data.dataset.table.chunks[0]["text"]
    assert text.is_cut(column).sum() == text.is_cut(column, text.encode(column)).sum() == 10


@pytest.mark.parametrize(
    ("layer", "length"),
    [
        ({"type": "MultiHeadAttention", "num_heads": 1, "key_dim": 4}, 1024),
        ({"type": "Bidirectional", "layer": {"type": "LSTM", "units": 4}}, 2048),
    ],
)
def test_costly_layers_limit_the_default_length(layer, length):
    data = prepared(texts_config(long_texts(3000), [EMBEDDING, layer, "Head"]))
    assert data.dataset.encoding.columns["text"].max_length == length and "100.0%" in cuts(data)[0]


def test_many_rows_limit_the_default_length():
    assert length_limit(100_000, (), None) * 100_000 <= MOST_TOKENS


def tokenizer_file(*tokens):
    tokenizer = Tokenizer(models.WordLevel({token: index for index, token in enumerate(tokens)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save("tokenizer.json")
    return "tokenizer.json"


# Like RoBERTa's, like GPT-2's, and with the padding last.
@pytest.mark.parametrize("tokens", [("!", "<pad>", "?", "a"), ("!", "?", "a"), ("!", "?", "a", "[PAD]")])
def test_layers_see_0_for_padding_and_for_nothing_else(tokens):
    stated = texts_config(["a ! a", "!", None, "a"] * 5, tokenizer=tokenizer_file(*tokens), max_length=4, bigrams=True)
    dataset = prepared(stated).dataset
    item = dataset.encoding.inputs[0]
    seen = item.preprocess(NUMPY_OPS, dataset.inputs(np.arange(3)))
    assert (seen[:, :4] != 0).sum(1).tolist() == [3, 1, 1]
    assert (seen[:, 4:] != 0).sum(1).tolist() == [2, 0, 0]
    assert seen.max() < item.id_count
    from_the_tokenizer = np.array([item.columns[0].compiled.encode("").ids], np.int32)
    assert item.preprocess(NUMPY_OPS, {"text": from_the_tokenizer})[0].tolist() == seen[2].tolist()


def test_padding_does_not_change_a_prediction(bare):
    layers = [EMBEDDING, "GlobalAveragePooling1D", "Head"]
    stated = texts_config(["a !", "a", "!", "? a"] * 5, layers, tokenizer=tokenizer_file("!", "<pad>", "?", "a"))
    rows = pd.DataFrame({"text": ["a !", "a ! a ! a !", "a"]})
    once, thrice, other = dlcli.train(stated, ["training.epochs=1"]).predict(rows).y_prob_1
    assert once == pytest.approx(thrice, abs=1e-6) and once != pytest.approx(other, abs=1e-6)


def test_a_long_text_is_explained_several_words_at_a_time(bare):
    run = dlcli.train(texts_config(long_texts(600)), ["training.epochs=1"])
    words = [word for word, _ in run.explain()["words"][0]["words"]]
    assert len(words) <= 256 and words[-1].endswith(("refused", "approved"))


def test_stating_the_default_length_fits_the_same_encoder():
    texts = ["one two three four five six seven"] * 999 + ["word " * 900]
    default = fitted("text", texts, bigrams=True)
    assert default.usual_gaps["cut"] == 0.001
    assert fitted("text", texts, bigrams=True, max_length=default.max_length) == default
