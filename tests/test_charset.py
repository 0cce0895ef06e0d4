import pytest

from dlcli import charset

WESTERN = ["Köln", "é", "id,€5\n1,2\n", "½,à\n", "\x1b[0m,“so”\n", "a,b\n1,2\n\x1a"]
OTHERS = ["id,да\n1,2\n", "東京", "😀,1\n", "<meta charset='koi8-r'> é"]


def table(town):
    return "id,town\n" + "".join(f"{row},{town}\n" for row in range(20))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", WESTERN + OTHERS)
def test_unicode_is_decoded_however_short_or_odd_the_text(text, encoding):
    raw = text.encode(encoding)
    assert raw.decode(charset.detect(raw)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("town", ["Oslo", "Köln", "Gdańsk", "Новосибирск", "東京"])
def test_utf_16_needs_no_byte_order_mark(town, encoding):
    raw = table(town).encode(encoding)
    assert raw.decode(charset.detect(raw)) == table(town)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_stray_nul_does_not_make_utf_8_into_utf_16(mark):
    text = table("Köln") + "20,a\0b\n"
    raw = (mark + text).encode()
    assert raw.decode(charset.detect(raw)) == text


@pytest.mark.parametrize("text", ["Köln", "café", "Müller", "it’s", table("São Paulo"), table("Zürich")])
def test_western_text_that_is_not_utf_8_is_cp1252(text):
    assert charset.detect(text.encode("cp1252")) == "cp1252"


@pytest.mark.parametrize("ending", ["€", "€\r\n", "½", "»\n"])
def test_cp1252_is_recognised_at_any_length_however_it_ends(ending):
    rows = "".join(f"{row};München;{row * 37},19;06.03.2022;nein;895.975,12 €\r\n" for row in range(200))
    for length in [*range(2540, 2640), *range(9000, 9040)]:
        assert charset.detect((rows[:length] + ending).encode("cp1252")) == "cp1252", length


@pytest.mark.parametrize(
    ("town", "encoding"), [("Новосибирск", "cp1251"), ("大阪", "shift_jis"), ("北京", "gbk"), ("서울", "euc_kr")]
)
def test_another_script_is_not_taken_for_cp1252(town, encoding):
    raw = table(town).encode(encoding)
    assert charset.detect(raw) is None
    assert raw.decode(charset.detect(raw, encoding)) == table(town)


def test_the_legacy_encoding_never_wins_over_utf_8():
    assert charset.detect("цена".encode(), "cp1251") == "utf-8-sig"


@pytest.mark.parametrize("raw", [bytes(range(256)), bytes(100)], ids=["every byte", "zeros"])
def test_bytes_that_are_no_text_have_no_encoding(raw):
    assert charset.detect(raw) is None
