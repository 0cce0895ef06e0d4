import numpy as np
import pandas as pd
import pytest
from reading import as_r_writes, chunks_of, columns_of, for_predicting, for_training, saved_as

from dlcli import InputError

FRAME = pd.DataFrame(
    {
        "count": [5, 1280, -279, 61, 7, 90],
        "load": [2.51, 16.72, 5.99, 6.75, 8.76, 7.97],
        "town": ["Oslo", "Lima", "Zürich", "Oslo", "Rome", "Lima"],
        "grade": ["poor", "good"] * 3,
    }
)
SPACED = FRAME.assign(town=["New York", "Lima", "Rio de Janeiro", "Oslo", "Rome", "San José"])
DATED = FRAME.assign(town=pd.date_range("2024-01-01 10:30", periods=6)).rename(columns={"load": "peak load (kN)"})


def as_text(frame):
    return {str(name): [str(cell) for cell in values] for name, values in frame.items()}


def lines_of(frame, join):
    return "".join(join(row) + "\n" for row in [list(frame), *zip(*as_text(frame).values(), strict=True)])


def numbered(frame, start=0):
    return frame.assign(column_1=range(start, start + len(frame)))


FORMS = {
    "single spaces": (FRAME.to_csv(sep=" ", index=False), FRAME),
    "quoted values": (SPACED.to_csv(sep=" ", index=False), SPACED),
    "windows lines": (lines_of(FRAME, lambda row: "  ".join(row) + " \r"), FRAME),
    "title": ("Beam tests\n\n" + FRAME.to_string(index=False), FRAME),
    "comments": ("# made by the lab\n" + FRAME.to_string(index=False) + "\n# end\n", FRAME),
    "to_string": (FRAME.to_string(index=False), FRAME),
    "trailing spaces": (FRAME.to_string(index=False).replace("good", "good  "), FRAME),
    "to_string, index": (FRAME.to_string(), numbered(FRAME)),
    "to_string, spaces": (SPACED.to_string(index=False), SPACED),
    "to_string, spaces and index": (SPACED.to_string(), numbered(SPACED)),
    "to_string, times": (DATED.to_string(index=False), DATED),
    "to_string, index of times": (DATED.set_index("town").to_string(), DATED),
    "to_string, named index": (FRAME.rename_axis("n").to_string(), FRAME.assign(n=range(6))),
    "flush left": (lines_of(SPACED, lambda row: "".join(f"{cell:16}" for cell in row).rstrip()), SPACED),
    "runs of tabs": (lines_of(SPACED, lambda row: "".join(c + "\t" * (2 - len(c) // 8) for c in row).strip()), SPACED),
    "tabs and spaces": (
        lines_of(FRAME, lambda row: ("{} {}\t{} {}" if row[0] < "7" else "{}\t{}\t{}\t{}").format(*row)),
        FRAME,
    ),
    **{f"R with {sep!r}": (as_r_writes(SPACED, sep), numbered(SPACED, 1)) for sep in " ,;\t"},
    **{f"bare row names with {sep!r}": (FRAME.to_csv(sep=sep, index_label=False), numbered(FRAME)) for sep in " ,\t"},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_that_is_set_out_with_spaces_is_read(form):
    text, frame = FORMS[form]
    assert columns_of(saved_as("t.txt", text), for_training("grade")) == as_text(frame)
    assert columns_of("t.txt", for_predicting(*frame)) == as_text(frame)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["", "a b y", "From the rig\na b y"])
def test_what_numpy_saves_is_read(delimiter, header):
    values = np.random.default_rng(0).normal(size=(9, 3))
    np.savetxt("t.txt", values, delimiter=delimiter, header=header.replace("a b y", delimiter.join("aby")))
    names = ["a", "b", "y"] if header else ["column_1", "column_2", "column_3"]
    columns = columns_of("t.txt", for_training(names[-1]))
    assert list(columns) == names
    np.testing.assert_equal(np.array(list(columns.values()), float).T, values)


def test_a_missing_value_between_single_spaces_keeps_its_place():
    text = FRAME.assign(load=[1.5, None, 2.5, None, 3.5, 4.5]).to_csv(sep=" ", index=False)
    assert columns_of(saved_as("t.txt", text), for_training("grade"))["load"] == ["1.5", "", "2.5", "", "3.5", "4.5"]


def test_a_short_line_is_named():
    with pytest.raises(InputError, match="line 4: expected 4 fields, found 3"):
        chunks_of(saved_as("t.txt", FRAME.to_csv(sep=" ", index=False).replace("5.99 ", "")), for_training("grade"))


@pytest.mark.parametrize("header", ["review text\n", "Review Text\n", ""])
@pytest.mark.parametrize("sentences", [["good thing 1", "poor thing 2", "fine thing 3"], ["great 10", "awful 2"]])
def test_a_column_of_sentences_is_not_split(header, sentences):
    reading = for_predicting("review text", "y", header=bool(header))
    assert list(columns_of(saved_as("t.txt", header + "\n".join(sentences)), reading).values()) == [sentences]


def test_sentences_are_not_taken_for_the_columns_of_a_run():
    with pytest.raises(InputError, match="no header and 1 columns"):
        chunks_of(saved_as("t.txt", "good thing 1\npoor thing 2\n"), for_predicting("id", "text", "y", header=False))


def test_a_single_tab_among_aligned_numbers_is_no_delimiter():
    text = '18.0   8   307.0  1\t"chevelle malibu"\n15.0   4   97.00  3\t"datsun"\n'
    columns = columns_of(saved_as("t.data", text), for_training("column_1"))
    assert [cells[0] for cells in columns.values()] == ["18.0", "8", "307.0", "1", "chevelle malibu"]


def test_empty_cells_between_tabs_keep_their_places():
    text = "1\t\t3\n4\t5\t\n\t8\t9\n"
    assert columns_of(saved_as("t.tsv", text))["column_2"] == ["", "5", "8"]
    assert columns_of(saved_as("t.tsv", "a\tb\ty\n" + text), for_training("y"))["b"] == ["", "5", "8"]


@pytest.mark.parametrize("comment", ["# from the rig today", "# run 7 only"])
def test_a_comment_that_does_not_name_the_columns_is_no_header(comment):
    columns = columns_of(saved_as("t.txt", f"{comment}\n1 2 3\n4 5 6\n"))
    assert columns == {"column_1": ["1", "4"], "column_2": ["2", "5"], "column_3": ["3", "6"]}


def test_a_title_may_hold_a_figure():
    assert columns_of(saved_as("t.txt", "Tests 2024\na b y\n1 2 3\n4 5 6\n"), for_training("y"))["y"] == ["3", "6"]


def test_aligned_values_lose_their_quotes():
    text = 'town        y\n"New York"  1\n"San José"  2\n'
    assert columns_of(saved_as("t.txt", text), for_training("y"))["town"] == ["New York", "San José"]


def test_new_data_with_few_figures_is_split_as_the_training_file_was():
    reading = for_predicting("column_1", "column_2", "column_3")
    assert columns_of(saved_as("t.txt", "red 1\nblue 2\n"), reading)["column_1"] == ["red", "blue"]
