"""The options that choose what `predict` answers."""

from samples import frame_of, people


def test_columns_layer_and_threshold_change_what_is_answered(trained, cli):
    assert list(frame_of(cli("predict", trained.path, "--columns", "city,bought,bought_actual").out)) == [
        "city",
        "bought",
        "bought_actual",
    ]
    assert set(frame_of(cli("predict", trained.path, "--threshold", 0).out).bought) == {"yes"}
    assert list(trained.predict(people(), layer="hidden")) == ["id", *(f"hidden_{index}" for index in range(16))]
    assert "Did you mean 'hidden'" in cli("predict", trained.path, "--layer", "hiden", status=2).err
