import gzip
import io
import pickle
import sqlite3
from contextlib import closing

import pytest
from reading import chunks_of, columns_of, saved_as, zipped
from samples import people

from dlcli import InputError

FRAME = people(300).dropna()


def written(method, **options):
    buffer = io.BytesIO()
    getattr(FRAME, method)(buffer, **options)
    return buffer.getvalue()


FOREIGN = {
    "pickle": gzip.compress(pickle.dumps(FRAME)),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(99),
    "PDF": b"%PDF-1.7\n",
    "HTML": FRAME.to_html().encode(),
    "XML": written("to_xml", parser="etree", attr_cols=["age"]),
    "Stata": FRAME[["age"]].pipe(lambda frame: (frame.to_stata(buffer := io.BytesIO()), buffer.getvalue())[1]),
    "SPSS": b"$FL2@(#) IBM SPSS",
    "Feather": written("to_feather"),
    "Word": zipped({"[Content_Types].xml": b"", "word/document.xml": b""}),
    "7z": b"7z\xbc\xaf\x27\x1c",
}


@pytest.mark.parametrize("kind", [*FOREIGN, "SQLite"])
def test_a_file_that_is_no_table_is_called_what_it_is(kind):
    if kind == "SQLite":
        with closing(sqlite3.connect("t.csv")) as database:
            FRAME.to_sql("t", database)
    else:
        saved_as("t.csv", FOREIGN[kind])
    with pytest.raises(InputError, match=kind):
        chunks_of("t.csv")


@pytest.mark.parametrize("name", ["PAR1", "ORCID", "BZh1", "PK", "ID3", "X", "RIFF", "Obj"])
def test_a_column_name_is_no_signature(name):
    assert columns_of(saved_as("t.csv", f"{name},y\n1,2\n")) == {name: ["1"], "y": ["2"]}
