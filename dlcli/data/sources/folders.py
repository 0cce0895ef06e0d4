"""Images or texts as files, with a folder for each class."""

import hashlib
import io
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from dlcli.data.sources.reading import Reading, shown
from dlcli.data.sources.selection import is_image, is_note, is_table, is_visible, report_left_out
from dlcli.data.sources.split_names import SPLIT_WORDS, split_word
from dlcli.data.sources.text import decoding, encoding_of
from dlcli.data.table import SPLITS, Chunk
from dlcli.errors import SKIP_ADVICE, InputError, Problems, listing
from dlcli.events import log

PATH_COLUMN = "path"


def is_example(name: str) -> bool:
    return is_image(name) or (_is_text(name) and not is_note(name))


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt")


def files_under(folder: Path) -> list[Path]:
    paths: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        if "run.json" in names and "config.yaml" in names:  # a run among the data, whose plots are no examples
            folders.clear()
            continue
        folders[:] = sorted(
            name for name in folders if is_visible(name) and os.path.realpath(Path(parent, name)) not in seen
        )
        paths += [Path(parent, name) for name in sorted(names) if is_visible(name)]
    return paths


def class_root(paths: list[Path]) -> Path:
    """The folder whose sub-folders are the classes of the files that a glob matched."""
    parents = sorted({path.parent for path in paths})
    return parents[0] if all(parent.is_relative_to(parents[0]) for parent in parents) else parents[0].parent


def read(folder: Path, reading: Reading) -> Iterator[Chunk]:
    entries = [path for path in sorted(folder.iterdir()) if is_visible(path.name)]
    loose = [path for path in entries if not path.is_dir()]
    splits = _split_folders([path for path in entries if path.is_dir()], loose)
    if not splits:
        yield from read_files(files_under(folder), folder, reading)
        return
    contents = {path: files_under(path) if path.is_dir() else [path] for path in entries}
    are_images = _holds_images([file for path in splits for file in contents[path]])
    is_used = is_image if are_images else _is_text
    others = [path for path in entries if path not in splits]
    strays = [path for path in others if any(is_used(file.name) and is_example(file.name) for file in contents[path])]
    if not are_images and not reading.is_new_data:  # beside a corpus, a loose .txt file lists labels or words
        strays = [path for path in strays if path.is_dir()]
    if strays and not reading.is_new_data:
        raise InputError(
            f"{shown(folder)}: {listing(path.name for path in strays)} lie(s) beside"
            f" {listing(f'{path.name}/' for path in splits)}, in no split. Move each into a split's class folders,"
            f" or out of {shown(folder)}. If these folders are all classes, rename the one(s) called like a split."
        )
    report_left_out(sorted(path.name for path in set(others) - set(strays)), shown(folder))
    for path in sorted(splits, key=lambda path: SPLITS.index(splits[path])):
        yield from read_files(contents[path], path, reading, splits[path])
    for path in strays:
        if path.is_dir():
            yield from read_files(contents[path], path, reading)
    if loose_examples := sorted(set(loose) & set(strays)):
        yield from read_files(loose_examples, folder, reading)


def _split_folders(children: list[Path], loose: list[Path]) -> dict[Path, str]:
    """The split of each folder that is one. There are none if the folders are classes, such as bus, car and train."""
    named = {path: SPLIT_WORDS[path.name.lower()] for path in children if path.name.lower() in SPLIT_WORDS}
    if "train" in named.values():
        if any(_holds_classes(path) for path in named):
            return named
        has_loose_images = any(is_image(path.name) for path in loose)
        beside = [path for path in children if path not in named and any(is_example(f.name) for f in files_under(path))]
        if not beside and (len(named) > 1 or not has_loose_images):
            return named
        log.info(f"{listing(map(shown, named))}: taken as a class, not a split, since it holds no class folders")
        return {}
    words = {path: split_word(path.name)[1] for path in children}  # such as seg_train and seg_test
    splits = {path: SPLIT_WORDS[word] for path, word in words.items() if word} | named
    has_train_and_more = "train" in splits.values() and len(set(splits.values())) > 1
    if (len(named) == len(children) or has_train_and_more) and all(map(_holds_classes, splits)):
        return splits
    return {}


def _holds_classes(folder: Path) -> bool:
    """Whether most of its files are in sub-folders."""
    with os.scandir(folder) as entries:
        are_folders = [entry.is_dir() for entry in entries if is_visible(entry.name)]
    if all(are_folders) or not any(are_folders):
        return any(are_folders)
    return len(files_under(folder)) > 2 * are_folders.count(False)


def _holds_images(paths: list[Path]) -> bool:
    return sum(is_image(path.name) for path in paths) >= sum(_is_text(path.name) for path in paths)


def read_files(paths: list[Path], folder: Path, reading: Reading, split: str | None = None) -> Iterator[Chunk]:
    are_images = _holds_images(paths)
    is_used = is_image if are_images else _is_text
    files = [path for path in paths if is_used(path.name)]
    if not files:
        raise _no_examples(paths, folder)
    report_left_out((str(path.relative_to(folder)) for path in paths if not is_used(path.name)), shown(folder))
    digests: tuple[bytes, ...] = ()  # images are read later, when they are encoded
    if are_images:
        columns = {"image": pa.array(map(shown, files))}
    else:
        contents = _read_texts(files, reading)
        files = list(contents)
        texts, digests = zip(*contents.values(), strict=True)
        columns = {PATH_COLUMN: pa.array(map(shown, files)), "text": pa.array(texts)}
    labels = [_class_of(path, folder) for path in files]
    if any(labels):
        columns["label"] = pa.array(labels, pa.string())
    origin = reading.spelling(
        label=shown(folder), folder=Path.cwd(), files=tuple(files), digests=digests, split=split, is_folder=True
    )
    yield Chunk(columns, range(len(files)), origin)


def _class_of(path: Path, folder: Path) -> str | None:
    """The sub-folder of `folder` that the file lies in."""
    inside = path.parts[len(folder.parts) :]
    return unicodedata.normalize("NFC", inside[0]).strip() if len(inside) > 1 else None


def _no_examples(paths: list[Path], folder: Path) -> InputError:
    if tables := [path for path in paths if is_table(path.name)]:
        return InputError(
            f"{shown(folder)}: its tables are in sub-folders, or in a split's folder: {listing(map(shown, tables), 4)}."
            f" Give one of them, or a glob such as {shown(folder / '**' / f'*{tables[0].suffix}')}"
        )
    return InputError(f"{shown(folder)}: found no images, .txt files, tables or IDX files in this folder.")


def _read_texts(paths: list[Path], reading: Reading) -> dict[Path, tuple[str, bytes]]:
    contents = {}
    problems = Problems()
    for path in paths:
        with problems.collect():
            contents[path] = _read_text(path, reading)
    if problems.messages and not (contents and reading.skips_damaged):
        raise InputError(*problems.messages[:10], SKIP_ADVICE)
    if problems.messages:
        log.warning(
            "\n".join([f"Left out {len(problems.messages):,} file(s) that cannot be read:", *problems.messages[:20]])
        )
    return contents


def _read_text(path: Path, reading: Reading) -> tuple[str, bytes]:
    """A file's text, and the digest of the bytes that it came from."""
    raw = path.read_bytes()
    label = shown(path)
    with decoding(label):
        text = io.TextIOWrapper(io.BytesIO(raw), encoding_of(raw, label, reading)).read()
    return text.strip(), hashlib.sha256(raw).digest()
