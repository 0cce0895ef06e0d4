"""The rows that the run of `training.init_from` learnt from: as it saved them, or worked out from its data."""

from dataclasses import replace
from pathlib import Path

from dlcli.columns.infer import single_value_types
from dlcli.config.load import load_config
from dlcli.config.schema import Config
from dlcli.data.table import Table
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.fingerprint import Fingerprint
from dlcli.errors import InputError
from dlcli.events import silenced
from dlcli.preparation.load import read_table
from dlcli.rundir.directory import RunDir
from dlcli.rundir.lookup import find_run
from dlcli.splits.ancestry import Ancestry, hash_generation, roles_of
from dlcli.splits.row_hashes import RowHasher
from dlcli.splits.splitter import load_splits


def parent_ancestry(name: str, table: Table) -> Ancestry:
    """`table` is the new run's data, which may be the parent's too."""
    with silenced():
        return _ancestry(find_run(name), table, ())


def _ancestry(run: RunDir, table: Table, descendants: tuple[Path, ...]) -> Ancestry:
    saved = Ancestry.load(run) if run.row_hashes.exists() else None
    if saved and not saved.generations[0].layout.is_sealed:
        return saved
    config = load_config(run.config, standalone=True)
    own = _from_data(run, config, table)
    if saved and own.generations:  # its data is still there, and gives the hashes of each column again
        sealed, *older = saved.generations
        unsealed = replace(own.generations[0], roles=sealed.roles)
        return replace(saved, generations=(unsealed, *older))
    if saved:
        return saved
    parent = config.training.init_from
    if not parent:
        return own
    path = Path(parent)
    if path in descendants or not RunDir(path).record_file.exists():
        earlier = Ancestry(unchecked=(f"{run} started from {parent}, which is gone",))
    else:
        earlier = _ancestry(RunDir(path), table, (*descendants, path))
    return Ancestry(own.generations + earlier.generations, own.unchecked + earlier.unchecked)


def _from_data(run: RunDir, config: Config, table: Table) -> Ancestry:
    data = config.require_data()
    try:
        encoding = Encoding.load(run)
        assignment = load_splits(run)
        if not _is_data_of(run, encoding, table):
            table = read_table(config, encoding)
        is_unchanged = _is_data_of(run, encoding, table)
    except InputError:
        is_unchanged = False
    if not is_unchanged:
        return Ancestry(unchecked=(f"{run} kept no record of its rows, and {data.path} has changed or is gone",))
    inputs: dict[str, str] = {name: encoder.type for name, encoder in encoding.columns.items()}
    others = single_value_types(table, [name for name in table.names if name not in inputs])
    fractions = {name: share for name, share in data.split if isinstance(share, float)}
    roles = roles_of(assignment)
    generation = hash_generation(
        RowHasher(table), inputs, others, roles, fractions, has_copies=False, group=data.split.group
    )
    return Ancestry((generation.of_run(run),))


def _is_data_of(run: RunDir, encoding: Encoding, table: Table) -> bool:
    recorded = run.record().data
    if len(table) != recorded.rows or not set(encoding.file_columns) <= set(table.names):
        return False
    return Fingerprint(encoding).of(table.chunks) == recorded.fingerprint
