"""What a `Run` takes from Python."""

import pandas as pd
from samples import people


def test_every_kind_of_python_input_predicts_the_same(trained):
    frame = people()[5:6]
    for data in (
        frame.to_dict("records"),
        frame.to_dict("records")[0],
        frame.to_dict("list"),
        frame.iloc[0],
        frame.rename(columns=str.upper),
        frame.astype({"noise": pd.SparseDtype(float)}),
        frame.convert_dtypes(),
        frame.astype({"city": "category"}),
    ):
        expected = trained.predict(people())[5:6].set_axis([5 if hasattr(data, "iloc") else 0])
        pd.testing.assert_frame_equal(trained.predict(data), expected, rtol=1e-5)
