from reading import cells
from samples import write


def test_a_stray_quote_never_merges_rows():
    lines = [f"{'ab'[n % 2]}\tmessage {n}" for n in range(30)]
    lines[7], lines[20] = 'b\t"he said', 'a\t"so" she said'
    assert cells(write("t.tsv", "\n".join(lines)), header=False)["column_2"] == [line[2:] for line in lines]
