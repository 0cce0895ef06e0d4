import io

import pytest
from reading import chunks_of, columns_of, saved_as
from samples import prepared

from dlcli import InputError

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


def test_dense_and_sparse_rows_are_read_and_faults_name_their_line():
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
