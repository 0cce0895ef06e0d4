"""Columns of free text."""

from samples import column, fitted


def test_text_in_any_script_is_never_empty():
    texts = ["ÉCOLE Straße", "école straße", "日本語です", "語本日", "a\u2028b", "b a", "", "   "] * 2
    encoder = fitted("text", texts)
    ids = encoder.encode(column(texts))
    assert ids[0].tolist() == ids[1].tolist() and ids[2, 1:4].tolist() == ids[3, 1:4].tolist()[::-1]
    assert ids[:, 0].all() and not (ids == 1).any() and ids[6].tolist() == [2] + [0] * (encoder.max_length - 1)
