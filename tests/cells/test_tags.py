import numpy as np
import pytest
from samples import fitted

from dlcli.cells.tags import TagsReader


@pytest.mark.parametrize(
    "cell",
    [
        "a b|it's",
        ["it's", "a b"],
        *map(str, (["a b", "it's"], ("a b", "it's"), np.array(["a b", "it's"]))),
        "{'a b', \"it's\"}",
        repr(np.array(["a b", "it's"])),
        str(list(np.array(["a b", "it's"]))),
        '["a b", "it\'s"]',
        "[a b, it's]",
        '{"a b",it\'s}',
    ],
)
def test_tags_are_read_however_they_are_printed(cell):
    assert TagsReader().tags(cell) == ["a b", "it's"]


def test_an_empty_list_is_no_tag_and_brackets_may_be_part_of_one():
    assert fitted("tags", ["['a', 'b']", "[]", "['b']", "set()", None]).values == ["a", "b"]
    assert TagsReader("|", ["[x]", "y"])("[x]").tolist() == [1, 0]
