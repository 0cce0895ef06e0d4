import numpy as np
import pytest
from PIL import Image
from samples import column, fitted

from dlcli.cells.images import ImageReader


def test_a_dark_image_does_not_depend_on_its_neighbours():
    bright, dark = np.full((4, 4), 200.0), np.eye(4)
    encoder = fitted("image", np.stack([bright, dark]))
    assert encoder.encode(column([dark])).max() == encoder.encode(column([dark, bright]))[0].max() == 1
    assert encoder.encode(column([bright / 255, bright])).min() == 200
    assert encoder.encode(column([np.full((8, 8), 9, np.uint8), bright])).mean((1, 2, 3)).tolist() == [9, 200]


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, np.int32])
def test_deep_pixels_are_scaled_by_the_training_range(dtype):
    ramp = np.linspace(460, 1480, 256).reshape(16, 16)
    tiles = {"low.tif": np.minimum(ramp, 900), "ramp.tif": ramp}
    for name, tile in tiles.items():
        Image.fromarray(tile.astype(dtype)).save(name)
    for cells in (list(tiles), np.stack(list(tiles.values())).astype(dtype)):
        pixels = fitted("image", cells).encode(column(cells))
        assert pixels[1].ravel().tolist() == list(range(256)) and pixels[0].max() == 110


def test_transparency_is_put_on_white_as_pillow_composites_it():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32, 4), np.uint8))
    expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    np.testing.assert_equal(ImageReader([32, 32], 3)(image), np.asarray(expected))
