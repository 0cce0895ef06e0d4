"""Images as they come from cameras and editors."""

import numpy as np
from PIL import Image
from samples import column, fitted


def test_images_read_the_same_however_they_were_saved():
    upright = Image.fromarray(np.repeat(np.linspace(0, 255, 32, dtype=np.uint8)[None], 16, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.save("plain.png")
    upright.rotate(90, expand=True).save("turned.jpg", exif=exif, quality=98)
    Image.fromarray(np.asarray(upright).astype(np.uint16) * 257).save("deep.png")
    upright.convert("CMYK").save("print.tif")
    upright.resize((64, 32)).convert("P").save("large.gif")
    Image.merge("LA", (Image.new("L", upright.size), Image.eval(upright, lambda value: 255 - value))).save("alpha.png")
    files = ["plain.png", "turned.jpg", "deep.png", "print.tif", "large.gif", "alpha.png"]
    pixels = fitted("image", files, size=[16, 32]).encode(column(files))
    assert np.abs(pixels.astype(int) - np.asarray(upright)[..., None]).max() <= 4


def test_real_images_come_upright_and_at_their_true_brightness(real):
    photos = sorted(map(str, (real / "images/exif-orientation").glob("Landscape*")))
    pixels = fitted("image", photos).encode(column(photos)).astype(int)
    assert np.abs(pixels - pixels[1]).mean((1, 2, 3)).max() < 4
    suite = [str(real / f"images/pngsuite/{name}.png") for name in ("basn0g16", "basi0g16", "basn6a08", "basn6a16")]
    pixels = fitted("image", suite).encode(column(suite))
    assert (pixels[0] == pixels[1]).all() and 60 < pixels[0].mean() < 200 and (pixels[2:, :, 0] == 255).all()
