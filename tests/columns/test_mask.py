import numpy as np
import pytest
from PIL import Image
from samples import column, fitted

from dlcli import InputError


def disc(radius, value=255):
    y, x = np.mgrid[:32, :32]
    return np.where(np.hypot(x - 15, y - 17) < radius, value, 0).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_blurred_masks_have_two_classes(suffix):
    files = [f"{radius}.{suffix}" for radius in range(6, 12)]
    for radius, file in enumerate(files, 6):
        Image.fromarray(disc(radius)).resize((64, 64), Image.Resampling.BILINEAR).save(file)
    encoder = fitted("mask", files, size=32)
    assert encoder.codes == [0, 255] and np.mean(encoder.encode(column(files))[0] == disc(6, 1)) > 0.99


def test_grey_classes_are_classes_in_a_png_and_refused_in_a_jpeg():
    for file in ("m.png", "m.jpg"):
        Image.fromarray(disc(14, 128) + disc(6, 127)).save(file)
    assert fitted("mask", ["m.png"]).codes == [0, 128, 255]
    with pytest.raises(InputError, match="JPEG"):
        fitted("mask", ["m.jpg"])
