"""Chooses the tables among the files of a folder, a glob or an archive, and names the files that it leaves out."""

import logging
import re
from collections.abc import Iterable
from pathlib import PurePath

from dlcli.data.sources.formats import IMAGE_SUFFIXES, READERS, suffix_of, unpacked_name
from dlcli.errors import InputError, listing
from dlcli.events import log

_NOTE = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|notice|changelog|citation|index|_success)([ _.-]\w+)?(\.txt)?"
    r"|.*(description|codebook)\.txt|.*\.(md|rst|names|pdf|docx?|html?|ya?ml|crc)"
    r"|(dataset[_-])?(metadata|info|infos)\.json|datapackage\.json",
    re.IGNORECASE,
)


def is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "@eaDir", "~$")) and name.lower() not in ("thumbs.db", "desktop.ini")


def is_table(name: str) -> bool:
    return suffix_of(name) in READERS


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_note(name: str) -> bool:
    """Whether a file tells about the data, as a README does."""
    name = PurePath(name).name
    return bool(_NOTE.fullmatch(name)) and suffix_of(name) not in READERS.keys() - {".json"}


def without_copies(names: list[str]) -> list[str]:
    """Of a table and its compressed copies, the one with the shortest name."""
    chosen = {unpacked_name(name): name for name in sorted(names, key=len, reverse=True)}
    return [name for name in names if chosen[unpacked_name(name)] == name]


def report_left_out(names: Iterable[str], label: str) -> None:
    names = list(names)
    if names:
        level = logging.INFO if all(map(is_note, names)) else logging.WARNING
        log.log(level, f"{label}: left out {len(names):,} file(s) or folder(s): {listing(names, 8)}")


def archive_tables(names: list[str], label: str) -> list[str]:
    candidates = [name for name in names if not is_note(name)] or names
    tables = [name for name in candidates if is_table(name)]
    text_folders = {PurePath(name).parent for name in candidates if suffix_of(name) == ".txt"}
    if sum(map(is_image, names)) > len(tables) or (not tables and len(text_folders) > 1):
        raise InputError(f"{label}: this archive holds images or texts as files. Unpack it, and give the folder.")
    tables = without_copies(tables or [name for name in candidates if not is_image(name)])
    if not tables:
        raise InputError(f"{label}: this archive is empty.")
    report_left_out(sorted(set(names) - set(tables)), label)
    if len(tables) > 1:
        log.info(f"{label}: reading {listing(tables, 8)} as one table")
    return tables
