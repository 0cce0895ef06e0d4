import pandas as pd
from reading import cells


def test_spaces_after_a_quote_inside_a_value_stay():
    texts = ['x" \nx', 'say "a" , then', 'two\n"lines" , here']
    pd.DataFrame({"text": texts, "n": range(3)}).to_csv("t.csv", index=False)
    assert cells("t.csv", quote='"', header=True)["text"] == texts
