import pytest
from reading import cells, columns_of, for_training, messages, saved_as
from samples import write

from dlcli import InputError


def test_a_stray_quote_never_merges_rows():
    lines = [f"{'ab'[n % 2]}\tmessage {n}" for n in range(30)]
    lines[7], lines[20] = 'b\t"he said', 'a\t"so" she said'
    assert cells(write("t.tsv", "\n".join(lines)), header=False)["column_2"] == [line[2:] for line in lines]


TABLE = "n,text\n" + "".join(f"{n},plain\n" for n in range(100))


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ('5" nail', '5" nail'),
        ('"a, b"', "a, b"),
        (' "a, b" ', "a, b"),
        ('"a\nb"', "a\nb"),
        (' "a\n\nb, ""c"" , d" ', 'a\n\nb, "c" , d'),
        (r'"a \"b\", c"', 'a "b", c'),
        (r'"C:\dir\"', "C:\\dir\\"),
    ],
)
def test_quotes_that_first_show_late_in_a_file_are_read(written, text):
    columns = columns_of(saved_as("t.csv", f"{TABLE}100,{written}\n101,last"), for_training("text"))
    assert columns["text"][-2:] == [text, "last"]


def test_quotes_that_do_not_pair_up_are_characters_with_a_note():
    with messages() as notes:
        assert columns_of(saved_as("t.csv", f'{TABLE}100,"so" it is\n'))["text"][-1] == '"so" it is'
    assert notes == ["t.csv: its quotes do not pair up, so they are read as ordinary characters"]


@pytest.mark.parametrize("last", ['101,"cut, sho', '101,"so" it is\n102,plain\n'])
def test_a_faulty_quote_is_named_where_other_values_need_theirs(last):
    with pytest.raises(InputError, match="line 104: a quote opens here"):
        columns_of(saved_as("t.csv", f'{TABLE}100,"a,\nb"\n{last}'))


def test_a_stated_quote_is_never_taken_for_a_character():
    with pytest.raises(InputError, match="line 102: a quote opens here"):
        columns_of(saved_as("t.csv", f'{TABLE}100,"open\n101,plain\n'), for_training(quote='"'))
