"""Tells a file's format. A new one is a module with `read`, and a line in `READERS`."""

import re
from pathlib import PurePosixPath

from dlcli.config.schema import Read
from dlcli.data.sources.files import DataFile
from dlcli.errors import InputError

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".data"], "delimited:read"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel:read"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl:read"),
    **dict.fromkeys([".parquet", ".pq"], "parquet:read"),
    ".arff": "arff:read",
    ".npz": "arrays:read_npz",
    ".npy": "arrays:read_npy",
}
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm")
PACKED_SUFFIXES = re.compile(r"(\.(gz|gzip|bz2|xz|lzma|zstd?|lz4|zip|tar|tgz|tbz2?|txz|tzst))+$", re.IGNORECASE)
HEAD_BYTES = 1 << 16  # ARFF files start with pages of comments

# How a format starts, for files whose name says nothing or the wrong thing.
_SIGNATURES = {
    ".parquet": rb"PAR1\x15",
    ".npy": rb"\x93NUMPY",
    ".xls": rb"\xd0\xcf\x11\xe0",
    ".arff": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n]*\n)*@relation\s",
}
_JSON = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*"\s*:'

_SAVE = "Save the table as CSV or Parquet."
_UNPACK = "Unpack it, and give the path of what it holds."
_FOREIGN_SIGNATURES = {
    rb"\x80[\x02-\x05]": f"a Python pickle, which is never loaded because it can run code. {_SAVE}",
    rb"\x89HDF\r\n": "an HDF5 file. Save the table as Parquet, or the arrays as .npz.",
    rb"CDF[\x01\x02\x05]": "a NetCDF file. Save the table as Parquet, or the arrays as .npz.",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file. Save the table as CSV, or the arrays as .npz.",
    rb"SQLite format 3\x00": f"an SQLite database. {_SAVE}",
    rb"(?s).{8}DUCK.\x00": f"a DuckDB database. {_SAVE}",
    rb"(?s).{4}Standard (Jet|ACE) DB": f"an Access database. {_SAVE}",
    rb"%PDF-": f"a PDF document. {_SAVE}",
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00": f"a Stata file. {_SAVE}",
    rb"\$FL[23]@": f"an SPSS file. {_SAVE}",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_SAVE}",
    rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]": f"an R data file. {_SAVE}",
    rb"ARROW1\x00|FEA1\x00|(?s:\xff{4}..\x00\x00)": f"a Feather or Arrow file. {_SAVE}",
    rb"ORC[\x00-\x08\x0b\x0e-\x1f]|(?s:ORC.{0,8}\x00)": f"an ORC file. {_SAVE}",
    rb"Obj\x01": f"an Avro file. {_SAVE}",
    rb"7z\xbc\xaf": f"a 7z archive. {_UNPACK}",
    rb"Rar!\x1a": f"a RAR archive. {_UNPACK}",
    rb"\x1f\x9d": f"a .Z archive. {_UNPACK}",
    rb"(?s)RIFF.{4}(WAVE|AVI )|fLaC[\x00\x80]|OggS\x00|ID3[\x02-\x04]|\x00.{3}ftyp": "sound or video.",
    rb"version https://git-lfs": "a Git LFS pointer to the data. Fetch the data with: git lfs pull",
}
_MARKUP = {
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)[\s>]": f"an HTML page. {_SAVE}",
    rb"(\xef\xbb\xbf)?\s*<\?xml ": f"an XML document. {_SAVE}",
}


def unpacked_name(name: str) -> str:
    return PACKED_SUFFIXES.sub("", name)


def suffix_of(name: str) -> str:
    """The suffix beneath any compression, in lower case."""
    return PurePosixPath(unpacked_name(name).lower()).suffix


def reader_of(file: DataFile, stated: Read) -> str:
    """As MODULE:FUNCTION, by how the file starts or else by its name. A format that is not read is an error."""
    head = file.head(HEAD_BYTES)
    for suffix, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return READERS[suffix]
    is_stated_text = stated.delimiter or stated.names or stated.header is not None  # its cells may hold markup
    refused = _FOREIGN_SIGNATURES if is_stated_text else _FOREIGN_SIGNATURES | _MARKUP
    for signature, what in refused.items():
        if re.match(signature, head):
            raise InputError(f"{file.label}: cannot read this, as it is {what}")
    suffix = suffix_of(file.name)
    if suffix in READERS:
        return READERS[suffix]
    if re.match(_JSON, head) and not is_stated_text:
        return READERS[".json"]
    return READERS[".csv"]
