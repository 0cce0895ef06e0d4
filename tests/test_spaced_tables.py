import csv
import io

import numpy as np
import pandas as pd
import pytest
from reading import chunks_of, columns_of, for_predicting, for_training, saved_as
from samples import prepared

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


def as_r_writes(frame, sep):
    named = frame.set_axis([str(number + 1) for number in range(len(frame))])
    return named.to_csv(sep=sep, quoting=csv.QUOTE_NONNUMERIC, index_label=False)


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


def test_a_sign_that_belongs_to_a_name_stays():
    assert list(columns_of(saved_as("t.csv", "# of rooms,y\n1,2\n3,4\n"), for_training("y"))) == ["# of rooms", "y"]
    assert list(columns_of(saved_as("t.csv", "# a,y\n1,2\n3,4\n"), for_training("# a", "y"))) == ["# a", "y"]


def test_a_missing_value_between_single_spaces_keeps_its_place():
    text = FRAME.assign(load=[1.5, None, 2.5, None, 3.5, 4.5]).to_csv(sep=" ", index=False)
    assert columns_of(saved_as("t.txt", text), for_training("grade"))["load"] == ["1.5", "", "2.5", "", "3.5", "4.5"]


@pytest.mark.parametrize("sep", " ,\t")
def test_quotes_as_r_escapes_them(sep):
    rows = [['"say"', '"y"'], ['"1"', r'"a \"big\", old one"', "NA"], ['"2"', '"it\'s"', "2"], ['"3"', '""', "3"]]
    columns = columns_of(saved_as("t.txt", "\n".join(map(sep.join, rows))), for_training("y"))
    assert columns == {"column_1": ["1", "2", "3"], "say": ['a "big", old one', "it's", ""], "y": ["NA", "2", "3"]}


def test_row_names_are_no_feature():
    frame = pd.concat([FRAME] * 10)
    dataset = prepared({"data": {"path": saved_as("t.txt", as_r_writes(frame, " ")), "target": "grade"}}).dataset
    assert list(dataset.encoding.columns) == ["count", "load", "town"]


@pytest.mark.parametrize(
    "text", ["text,y\nhello, world,3\n", "id,x,y\n1,5,2,0\n2,5,3,0\n3,6,4,1\n", "name,y\nLee, A,1\nKim, B,2\nNg, C,3\n"]
)
def test_an_extra_field_is_not_taken_for_row_names(text):
    with pytest.raises(InputError, match="line 2: expected"):
        chunks_of(saved_as("t.csv", text), for_training("y"))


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


def test_a_single_tab_among_aligned_numbers():
    text = '18.0   8   307.0  1\t"chevelle malibu"\n15.0   4   97.00  3\t"datsun"\n'
    columns = columns_of(saved_as("t.data", text), for_training("column_1"))
    assert [cells[0] for cells in columns.values()] == ["18.0", "8", "307.0", "1", "chevelle malibu"]


def test_empty_cells_between_tabs_keep_their_places():
    text = "1\t\t3\n4\t5\t\n\t8\t9\n"
    assert columns_of(saved_as("t.tsv", text))["column_2"] == ["", "5", "8"]
    assert columns_of(saved_as("t.tsv", "a\tb\ty\n" + text), for_training("y"))["b"] == ["", "5", "8"]


ARFF = r"""% A comment
@RELATION 'beams, tested'

@ATTRIBUTE 'peak load'	REAL % kN
@attribute size{1, 2,3}
@attribute note string
@attribute day date "dd/MM/yyyy HH:mm"
@attribute grade { 'very good',poor }
@DATA
1.125, 2, 'it\'s 5%, or "so"', "02/01/2024 10:30", 'very good'
% between rows

?,3,plain,?,poor % at the end
{0 7, 2 'a, b', 4 poor}
{}
"""


def test_arff():
    assert columns_of(saved_as("t.arff", ARFF)) == {
        "peak load": ["1.125", "", "7", "0"],
        "size": ["2", "3", "1", "1"],
        "note": ['it\'s 5%, or "so"', "plain", "a, b", ""],
        "day": ["2024-01-02T10:30:00", "", "", ""],
        "grade": ["very good", "poor", "poor", "very good"],
    }
    assert chunks_of("t.arff")[0].origin.place(1) == "t.arff, line 13 (row 1)"
    for text, words in {
        ARFF + "1,2\n": "line 16: expected 5 values, found 2",
        ARFF + "{9 1}\n": "line 16: expected a sparse row",
        ARFF + "1,2,a,?,poor,{3}\n": "line 16: a row's weight",
        ARFF.replace("string", "relational"): "line 6: 'note' is of the type relational",
        ARFF.split("@DATA")[0]: "no @data line",
    }.items():
        with pytest.raises(InputError, match=words):
            chunks_of(saved_as("t.arff", text))


def test_a_nominal_attribute_of_digits_is_a_category():
    from scipy.io import arff

    text = "@relation r\n@attribute x numeric\n@attribute k {1,2,3}\n@attribute y {a,b}\n@data\n"
    text += "".join(f"{n * 1.5},{n % 3 + 1},{'ab'[n % 2]}\n" for n in range(40))
    dataset = prepared({"data": {"path": saved_as("t.arff", text), "target": "y"}}).dataset
    assert {name: column.type for name, column in dataset.encoding.columns.items()} == {"x": "number", "k": "category"}
    assert list(map(float, columns_of("t.arff")["x"])) == arff.loadarff(io.StringIO(text))[0]["x"].tolist()
