"""Which rows of a table take part."""

from frames import with_columns


def test_rows_without_a_target_are_left_out_and_ones_stay_ones():
    data = with_columns(bought=[None if k % 10 == 0 else k % 2 for k in range(301)])
    assert sum(map(len, data.dataset.splits.values())) == 270 and (data.assignment[::10] == -1).all()
    assert data.dataset.encoding.targets[0].classes == ["0", "1"]
