import bz2
import gzip
import io
import lzma
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from reading import chunks_of, columns_of, messages, saved_as, zipped
from samples import people

from dlcli import InputError

FRAME = people(300).dropna()
CSV = FRAME.to_csv(index=False).encode()


def written(method, **options):
    buffer = io.BytesIO()
    getattr(FRAME, method)(buffer, **options)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


PACKERS = {
    "gz": lambda name, raw: gzip.compress(raw),
    "BZ2": lambda name, raw: bz2.compress(raw),
    "xz": lambda name, raw: lzma.compress(raw),
    "zst": lambda name, raw: pa.compress(raw, "zstd", asbytes=True),
    "lz4": lambda name, raw: pa.compress(raw, "lz4", asbytes=True),
    "zip": lambda name, raw: zipped({f"d/{name}": raw, f"__MACOSX/d/._{name}": b"\0\5", "README.txt": b"Hello"}),
    "tar": lambda name, raw: tarred({f"./{name}": raw, f"./._{name}": b"\0\5"}),
    "tar.gz": lambda name, raw: gzip.compress(tarred({name: raw, "LICENSE": b"MIT"})),
    "tar.zst": lambda name, raw: pa.compress(tarred({name: raw}), "zstd", asbytes=True),
}
TABLES = {
    "t.CSV": CSV,
    "t.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "t.jsonl": written("to_json", orient="records", lines=True),
    "t.parquet": written("to_parquet"),
    "t.xlsx": written("to_excel", index=False),
}


@pytest.mark.parametrize("packing", PACKERS)
def test_a_packed_table_reads_as_the_plain_one(packing):
    for name, raw in TABLES.items():
        packed = saved_as(f"{name}.{packing}", PACKERS[packing](name, raw))
        assert columns_of(packed) == columns_of(saved_as(name, raw))


@pytest.mark.parametrize("packing", PACKERS)
def test_a_cut_archive_is_named(packing):
    whole = PACKERS[packing]("t.csv", CSV)
    with pytest.raises(InputError, match=r"^t\.csv\..*cut short or damaged"):
        chunks_of(saved_as(f"t.csv.{packing}", whole[: len(whole) // 2]))


@pytest.mark.parametrize("packing", ["gz", "BZ2", "xz", "zip", "tar.gz"])
def test_a_damaged_archive_is_named(packing):
    damaged = bytearray(PACKERS[packing]("t.csv", CSV))
    damaged[len(damaged) // 2] ^= 0x55
    with pytest.raises(InputError, match="cut short or damaged"):
        chunks_of(saved_as(f"t.csv.{packing}", bytes(damaged)))


def test_a_tar_that_is_cut_between_its_tables_is_refused():
    first = tarfile.BLOCKSIZE * (1 - len(CSV) // -tarfile.BLOCKSIZE)
    with pytest.raises(InputError, match="cut short"):
        chunks_of(saved_as("t.tar", tarred({"a.csv": CSV, "b.csv": CSV})[:first]))


def test_the_tables_of_an_archive_are_one_if_their_columns_agree():
    parts = {"b.csv": b"x,y\n3,4\n", "a.csv.gz": gzip.compress(b"y,x\n2,1\n"), "notes.md": b"# Notes"}
    with messages() as notes:
        assert columns_of(saved_as("t.zip", zipped(parts))) == {"x": ["1", "3"], "y": ["2", "4"]}
    assert "notes.md" in notes[0]
    with pytest.raises(InputError, match=r"t\.zip/a\.csv\.gz and t\.zip/c\.csv have different columns"):
        chunks_of(saved_as("t.zip", zipped(parts | {"c.csv": b"x\n5\n"})))
    with pytest.raises(InputError, match="Unpack it"):
        chunks_of(saved_as("t.zip", zipped({"cat/1.png": b"", "dog/1.png": b""})))


def test_a_table_beside_its_packed_copy_is_read_once():
    saved_as("d/a.csv", "x,y\n1,2\n")
    saved_as("d/a.csv.zip", zipped({"a.csv": b"x,y\n1,2\n"}))
    saved_as("d/b.csv.XZ", lzma.compress(b"x,y\n3,4\n"))
    assert columns_of("d") == columns_of("d/*") == {"x": ["1", "3"], "y": ["2", "4"]}


def test_the_content_tells_the_format_where_the_name_does_not():
    for name, raw in TABLES.items():
        assert columns_of(saved_as("download", gzip.compress(raw))) == columns_of(saved_as(name, raw))
    np.save("x.npy", np.eye(3))
    with open("x.npy", "rb") as file:  # noqa: PTH123
        (chunk,) = chunks_of(saved_as("x.npy.gz", gzip.compress(file.read())))
    np.testing.assert_equal(chunk.columns["x"], np.eye(3))
