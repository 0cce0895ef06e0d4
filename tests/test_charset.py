import pytest

from dlcli import charset

WESTERN = ["Köln", "é", "id,€5\n1,2\n", "½,à\n", "\x1b[0m,“so”\n", "a,b\n1,2\n\x1a"]
OTHERS = ["id,да\n1,2\n", "東京", "😀,1\n", "<meta charset='koi8-r'> é"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", WESTERN + OTHERS)
def test_unicode_is_decoded_however_short_or_odd_the_text(text, encoding):
    raw = text.encode(encoding)
    assert raw.decode(charset.detect(raw)) == text


@pytest.mark.parametrize("text", WESTERN)
def test_other_bytes_are_cp1252(text):
    raw = text.encode("cp1252")
    assert raw.decode(charset.detect(raw)) == text


def test_the_legacy_encoding_can_be_another_and_never_wins_over_utf_8():
    assert charset.detect("цена".encode("cp1251"), "cp1251") == "cp1251"
    assert charset.detect("цена".encode(), "cp1251") == "utf-8-sig"


def test_bytes_that_fit_no_encoding_have_none():
    assert charset.detect(bytes(range(256))) is None
