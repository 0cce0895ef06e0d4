"""Each image file is decoded once."""

from pathlib import Path

from PIL import Image
from samples import column, fitted


def test_decoded_images_are_cached_until_a_file_changes(monkeypatch):
    files = [f"{number}.png" for number in range(100)]
    for file in files:
        Image.new("L", (4, 4), 9).save(file)
    encoder = fitted("image", files)
    encoder.encode(column(files))
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", None)
        assert encoder.encode(column(files)).max() == 9
    Image.new("L", (4, 4), 200).save(files[0])
    assert encoder.encode(column(files)).max() == 200 and len(list(Path().iterdir())) == 100
