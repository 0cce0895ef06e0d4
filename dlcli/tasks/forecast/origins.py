"""Which windows train, which are scored, and which an epoch draws. Each is known by its first target row."""

import numpy as np

from dlcli.config.schema import Window
from dlcli.data.table import ROWS_AT_ONCE, SPLITS, Array
from dlcli.splits.splitter import TRAIN
from dlcli.tasks.windows.timeline import Timeline

MOST_SCORED = 30_000  # windows in a split, beside one for each series


def by_split(timeline: Timeline, is_labelled: Array, assignment: Array, window: Window) -> dict[str, Array]:
    """In the order of the timeline. A window needs a value in its first step, and one in its history."""
    assert window.length
    rows = timeline.rows[timeline.by_slot(is_labelled)]
    has_past = np.zeros(len(rows), bool)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        piece = rows[start : start + ROWS_AT_ONCE + 1]
        is_near = np.diff(timeline.slot_of[piece]) <= window.length
        has_past[start + 1 : start + len(piece)] = is_near & (np.diff(timeline.series_of[piece]) == 0)
    splits: dict[str, Array] = {}
    for code, name in enumerate(SPLITS):
        own = rows[has_past & (assignment[rows] == code)]
        if len(own):
            splits[name] = own if code == TRAIN else thinned(_scored(timeline, own, window), timeline.series_of)
    return splits


def _scored(timeline: Timeline, rows: Array, window: Window) -> Array:
    """Those with a whole horizon in the split and a season behind them. A series with none has its best one."""
    series = timeline.series_of[rows]
    slots = timeline.slot_of[rows]
    firsts = np.flatnonzero(np.diff(series, prepend=-1))
    counts = np.diff(firsts, append=len(rows))
    last_slots = np.repeat(slots[firsts + counts - 1], counts)
    starts = timeline.starts[series]
    needed = np.minimum(min(window.season or 1, window.length or 1), (last_slots - starts + 1) // 2)
    has_history = slots - starts >= needed
    is_first_with_history = has_history & ~(np.roll(has_history, 1) & (np.diff(series, prepend=-1) == 0))
    return rows[is_first_with_history | (has_history & (slots + window.horizon - 1 <= last_slots))]


def thinned(rows: Array, series_of: Array) -> Array:
    """Each series' first window, and a fixed sample of the others."""
    if len(rows) <= MOST_SCORED:
        return rows
    is_kept = np.diff(series_of[rows], prepend=-1) != 0
    is_kept[np.random.default_rng(0).choice(len(rows), MOST_SCORED, replace=False)] = True
    return rows[is_kept]


def sample(rows: Array, counts: Array, size: int, rng: np.random.Generator) -> Array:
    """`counts` has each series' number of windows. Series are drawn evenly, unless short, and later windows more."""
    chances = np.minimum(counts, np.median(counts[counts > 0]))
    series = rng.choice(len(counts), size, p=chances / chances.sum())
    places = (np.sqrt(rng.random(size)) * counts[series]).astype(np.int64)
    return rows[(np.cumsum(counts) - counts)[series] + places]
