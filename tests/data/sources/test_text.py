import pytest
from reading import chunks_of, columns_of, for_training, saved_as

from dlcli import InputError

TEXT = "town,y\nМосква,1\nНовосибирск,2\n"
COLUMNS = {"town": ["Москва", "Новосибирск"], "y": ["1", "2"]}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_file_in_utf_16_needs_no_byte_order_mark(encoding):
    assert columns_of(saved_as("t.csv", TEXT.encode(encoding))) == COLUMNS


def test_a_file_in_another_encoding_names_the_key_that_reads_it():
    name = saved_as("t.csv", TEXT.encode("cp1251"))
    with pytest.raises(InputError, match=r"set data\.read\.encoding"):
        chunks_of(name)
    assert columns_of(name, for_training("y", encoding="cp1251")) == COLUMNS
