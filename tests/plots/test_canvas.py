import pytest

from dlcli.plots.canvas import drawing


@pytest.mark.parametrize(("top", "text"), [(2e6, "1e6"), (2e-12, "1e\u221212")])
def test_the_multiplier_of_an_axis_is_clear_of_the_title_and_the_ticks(top, text):
    with drawing(1) as (_, (panel,)):
        title = panel.set_title("Predicted against actual")
        panel.set_ylim(0, top)
    multiplier = panel.yaxis.get_offset_text()
    box = multiplier.get_window_extent()
    assert multiplier.get_text() == text
    assert not any(box.overlaps(other.get_window_extent()) for other in (title, *panel.get_yticklabels()))
    assert box.x0 > 0 and box.y1 < panel.figure.bbox.y1
