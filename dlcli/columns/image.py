"""Images, from files or arrays, as uint8 pixels of one size."""

import importlib.util
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from dlcli.cells.images import NO_DATA, ImageReader, is_deep, with_channels
from dlcli.columns import hashing
from dlcli.columns.array import as_array, convert_rows, regular_array
from dlcli.columns.attributions import EffectsOf, HeatMap
from dlcli.columns.base import Encoder, Fitting, RecipeContext, Settings, as_float32
from dlcli.columns.options import Folder, Size, height_and_width
from dlcli.columns.sample import NEARLY_ALL, Sample
from dlcli.columns.towers import Tower, can_convolve, convolutions, layer
from dlcli.config.fields import Section
from dlcli.data import image_files
from dlcli.data.sources.formats import IMAGE_SUFFIXES
from dlcli.data.table import Array, CellError, Column, Origin, Table, is_binary
from dlcli.events import log
from dlcli.machine import usable_cpus

DEFAULT_SIZE = 64
LARGEST_KEPT = 128
PRETRAINED_SIZE = 224
PRESET = "hf://timm/resnet18.a1_in1k"
SAMPLED_FILES = 200  # for their size and kind
MAX_HASHED_PIXELS = 256 * 256
HIDDEN_PATCHES = 8  # along each side, for `explain`


class ImageOptions(Section):
    """The options of an `image` column."""

    size: Size = None
    channels: Literal[1, 3] | None = None
    folder: Folder = None


class PictureEncoder(Encoder):
    """What images and masks share: a cell is an image file, its path, or an array of pixels."""

    is_tensor = True
    holds_one_value = False
    opens_files = True

    @classmethod
    def file_type(cls) -> str:
        return "image"

    @classmethod
    def damaged_cells(cls, column: Column) -> list[CellError]:
        return image_files.damaged(column)

    @classmethod
    def decoded_size(cls, content: bytes) -> int:
        return image_files.pixel_count(content)

    @classmethod
    def hash_cells(cls, column: Column) -> Array:
        if column.is_nested:
            return hashing.hash_arrays(as_array(column))
        with ThreadPoolExecutor(usable_cpus()) as pool:
            return np.array(list(pool.map(_hash_file, image_files.sources(column))), np.uint64)

    @classmethod
    def options_as_target(cls, fitting: Fitting, inputs: list[Encoder]) -> Settings:
        """Files are read at the size of the first image that the model gets."""
        images = [encoder for encoder in inputs if isinstance(encoder, Image)]
        return {"size": images[0].size} if images and not fitting.first.is_nested else {}


class Image(PictureEncoder):
    """A picture."""

    Options = ImageOptions
    is_picture = True
    is_free_form = True
    file_suffixes = IMAGE_SUFFIXES

    type: Literal["image"] = "image"
    size: list[int]
    channels: int
    pixel_range: list[float] | None = None

    @classmethod
    def recognises(cls, sample: Sample) -> bool:
        first = sample.first
        if first.is_array:
            return first.values.dtype == np.uint8 and first.values.ndim in (3, 4)
        return is_binary(first.values) or sample.share(_is_image_path) > NEARLY_ALL

    @classmethod
    def are_distinctive(cls, table: Table, name: str) -> Array:
        return np.ones(len(table), bool)

    @classmethod
    def default_options(cls, fitting: Fitting, context: RecipeContext) -> Settings:
        """Photos get a backbone. A network trained from nothing needs far more of them than people have."""
        if context.predicts_pixels or "size" in fitting.stated.options or fitting.first.is_nested:
            return {}
        if cls.fit(fitting).size != [DEFAULT_SIZE, DEFAULT_SIZE]:
            return {}
        if not _has_backbones():
            log.warning(
                f"'{fitting.name}' holds photos, for which the 'pretrained' extra gives a much better default model"
            )
            return {}
        return cls.options_for_backbone(PRESET)

    @classmethod
    def options_for_backbone(cls, preset: str) -> Settings:
        return {"size": PRETRAINED_SIZE, "channels": 3}

    @classmethod
    def fit(cls, fitting: Fitting) -> Self:
        options = fitting.options(ImageOptions)
        first = fitting.first
        if first.is_nested:
            height, width, channels = convert_rows(first, with_channels, as_array(first)).shape[1:]
            pixel_range = _range_of_arrays(fitting)
        else:
            step = len(first) // SAMPLED_FILES + 1
            headers = image_files.each(first, lambda image: (image_files.upright_size(image), image.mode), step)
            sizes = {size for size, _ in headers}
            height, width = sizes.pop()
            if sizes or max(height, width) > LARGEST_KEPT:
                height = width = DEFAULT_SIZE
            channels = 1 if all(mode[0] in "1LIF" and mode != "LAB" for _, mode in headers) else 3
            pixel_range = _range_of_files(fitting) if all(mode[0] in "IF" for _, mode in headers) else None
        return cls(
            name=fitting.name,
            size=height_and_width(options.size) or [height, width],
            channels=options.channels or channels,
            pixel_range=pixel_range,
        )

    def reader(self, origin: Origin) -> ImageReader:
        return ImageReader(self.size, self.channels, self.pixel_range)

    def encode(self, column: Column) -> Array:
        reader = self.reader(column.origin)
        if not column.is_nested:
            return image_files.decoded(column, reader.from_image, reader)
        if (pixels := regular_array(column)) is not None:
            return convert_rows(column, reader.from_arrays, pixels)
        cells = [
            cell if isinstance(cell, list) else image_files.source(column, index, cell)
            for index, cell in enumerate(column.cells())
        ]
        return np.stack(column.read(reader, cells, np.arange(len(cells))))

    def example(self, rows: int, rng: np.random.Generator) -> Any:
        return rng.integers(0, 256, (rows, *self.shape), np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, self.channels)

    @property
    def dtype(self) -> str:
        return "uint8"

    def preprocess(self, ops: Any, encoded: Any) -> Any:
        return ops.cast(encoded, "float32") * as_float32(1 / 255)

    def as_target(self, ops: Any, encoded: Any) -> Any:
        return self.preprocess(ops, encoded)

    def layer_problem(self, layer_type: str, layer: Any) -> str | None:
        if layer_type == "Rescaling" and isinstance(layer.scale, float) and layer.scale < 0.01:
            return "images already arrive as floats from 0 to 1, so this would shrink them to nothing. Remove it."
        return None

    def tower(self, shape: tuple[int, ...], width: int) -> Tower:
        if shape == (PRETRAINED_SIZE, PRETRAINED_SIZE, 3) and _has_backbones():
            return Tower([layer("Pretrained", preset=PRESET, trainable=False), layer("LayerNormalization")], "backbone")
        if self.channels == 3 and can_convolve(shape):  # grey images are often of letters, which must not be mirrored
            return Tower([layer("RandomFlip", mode="horizontal"), *convolutions(shape)])
        return super().tower(shape, width)

    def settings(self) -> Settings:
        return {key: value for key, value in super().settings().items() if key != "channels" or value in (1, 3)}

    def describe(self) -> str:
        return "image, " + " × ".join(map(str, self.shape))

    def thumbnail(self, encoded: Array) -> Array | None:
        return encoded if self.channels in (1, 3) else None

    def explain(self, encoded: Array, effects_of: EffectsOf) -> HeatMap:
        rows, columns = (np.array_split(np.arange(size), min(HIDDEN_PATCHES, size)) for size in self.size)
        patches = [np.ix_(ys, xs) for ys in rows for xs in columns]
        variants = np.repeat(encoded[None], len(patches), axis=0)
        for variant, patch in zip(variants, patches, strict=True):
            variant[patch] = np.median(encoded, axis=(0, 1))
        effects = effects_of(variants)
        return HeatMap(encoded, effects.predicted, effects.losses.reshape(len(rows), len(columns)))

    def request_schema(self) -> dict[str, object]:
        return {"type": "string", "contentEncoding": "base64", "description": "An image file"}

    def export_cells(self, column: Column) -> list[Any]:
        return column.cells() if column.is_nested else list(image_files.sources(column))

    def example_file(self, cell: Any) -> tuple[str, bytes] | None:
        import PIL.Image

        if not isinstance(cell, np.ndarray) or cell.shape != self.shape or self.channels not in (1, 3):
            return None
        file = io.BytesIO()
        PIL.Image.fromarray(cell.squeeze(-1) if self.channels == 1 else cell).save(file, "PNG")
        return ".png", file.getvalue()


def _has_backbones() -> bool:
    return importlib.util.find_spec("keras_hub") is not None


def _is_image_path(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES) and "://" not in cell


def _hash_file(source: Path | bytes) -> int:
    """Small lossless images count by their pixels. Others count by their bytes, since decoding them twice is slow."""
    import PIL.Image

    try:
        content = source if isinstance(source, bytes) else source.read_bytes()
    except OSError:
        return hashing.digest(str(source).encode(errors="replace"))
    undecodable = (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError)
    with suppress(*undecodable), PIL.Image.open(io.BytesIO(content), formats=("PNG", "BMP", "TIFF", "PPM")) as image:
        if image.width * image.height <= MAX_HASHED_PIXELS:
            pixels = np.asarray(image.convert("RGBA") if image.mode == "P" else image)
            return int(hashing.hash_arrays(pixels[None])[0])
    return hashing.digest(content)


def _extremes(pixels: Array) -> tuple[float, float]:
    known = np.abs(pixels) < np.float64(NO_DATA)
    if not known.any():
        return np.inf, -np.inf
    return float(pixels[known].min()), float(pixels[known].max())


def _span(extremes: list[tuple[float, float]]) -> list[float] | None:
    black = min(low for low, _ in extremes)
    white = max(high for _, high in extremes)
    return [black, white] if white > black else None


def _range_of_files(fitting: Fitting) -> list[float] | None:
    """Floats and 16-bit pixels seldom fill their type's range."""
    return _span([pair for column in fitting.pieces() for pair in image_files.each(column, _extremes_of_image)])


def _extremes_of_image(image: Any) -> tuple[float, float]:
    return _extremes(np.asarray(image)) if is_deep(image) else (np.inf, -np.inf)


def _range_of_arrays(fitting: Fitting) -> list[float] | None:
    arrays = (as_array(column) for column in fitting.pieces())
    extremes = [_extremes(array) for array in arrays if array.dtype != np.uint8]
    if not extremes or not (span := _span(extremes)):
        return None
    if span[0] < 0 or span[1] > 255:
        return span
    return [0, 1] if span[1] <= 1 else [0, 255]
