"""`ostrich.segment`: the block code, called on an array."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ostrich.blas import one_blas_thread
from ostrich.errors import SettingsError, SlideError
from ostrich.models.catalogue import DEFAULT_MODELS
from ostrich.models.devices import choose_device, usable_cores
from ostrich.models.loading import load_model
from ostrich.models.model import Model
from ostrich.nuclei.outlines import Outlines
from ostrich.scanlines import paint_spans, spans
from ostrich.segmentation.block import find_nuclei
from ostrich.segmentation.grid import Grid
from ostrich.segmentation.seams import SeamsInMemory
from ostrich.slides.arrays import ArraySource, without_alpha
from ostrich.slides.brightfield import array_reading
from ostrich.slides.fluorescence import fluorescence_reading
from ostrich.slides.intensity import full_scale
from ostrich.slides.reading import Reading
from ostrich.slides.slide import COARSEST_MPP, PLAUSIBLE_MPP, Frame
from ostrich.slides.source import sample
from ostrich.slides.staining import is_dark_field


def segment(
    image: ArrayLike,
    *,
    mpp: float | tuple[float, float],
    model: str | Path | None = None,
    device: str = "auto",
) -> NDArray[np.uint32]:
    """Label every nucleus of an image from 1, with 0 for background, at the image's own size.

    `image` is RGB or RGBA (rows, columns, channels), or one channel (rows, columns). `mpp` is its
    µm per pixel, or a pair for x and y. `model` is the name of a shipped model or the path of a
    trained one; by default `he` for colour and `dapi` for one channel.
    """
    pixels, sides = checked_pixels(image), checked_mpp(mpp)
    if not isinstance(model, str | PathLike | None) or not isinstance(device, str):
        raise SettingsError(
            f"`model` is {model!r} and `device` is {device!r}. Give a name or a path, and a name."
        )
    default = DEFAULT_MODELS["brightfield" if pixels.shape[2] == 3 else "fluorescence"]
    network = load_model(model or default, choose_device(device))
    return _labels(pixels, sides, network, _reading(pixels, sides, network, vouched=bool(model)))


def segment_prepared(pixels: NDArray[np.uint8], mpp: float, model: Model) -> NDArray[np.uint32]:
    """The same for pixels that are on the model's scale of intensity already."""
    modality = "fluorescence" if model.channels == 1 else "brightfield"
    reading = Reading(modality, list(range(model.channels)), [0] * model.channels)
    return _labels(pixels, (mpp, mpp), model, reading)


@one_blas_thread()
def _labels(
    pixels: NDArray, mpp: tuple[float, float], model: Model, reading: Reading
) -> NDArray[np.uint32]:
    source = ArraySource(pixels)
    frame = Frame.of(source, mpp).at_mpp(model.mpp)
    grid = Grid(model.patch_px, model.halo_px)
    view, shape, threads = reading.view(source, frame), grid.shape(frame.box), usable_cores()
    side, seams = _even_side(shape, threads, grid.block_side), SeamsInMemory()
    with ThreadPoolExecutor(threads) as pool:
        found = pool.map(
            lambda block: find_nuclei(block, view, model, reading, seams).polygons,
            grid.blocks(frame.box, np.ones(shape, bool), side),
        )
        labels, count = np.zeros(pixels.shape[:2], np.uint32), 0
        for outlines in map(Outlines.of, found):
            numbers = np.arange(len(outlines.offsets) - 1)
            paint_spans(
                labels,
                spans(outlines.xy, outlines.offsets, numbers, len(labels)),
                count + 1 + numbers,
            )
            count += len(numbers)
    return labels


def _even_side(shape: tuple[int, int], threads: int, most: int) -> int:
    """Blocks of about one size, and enough of them for the threads. No outline depends on this."""
    longest = max(shape) - 1
    along = max(-(-longest // (most - 1)), int(np.ceil(threads**0.5)))
    return max(-(-longest // along) + 1, 5)


def checked_mpp(mpp: Any) -> tuple[float, float]:
    with suppress(TypeError, ValueError):
        x, y = np.broadcast_to(np.asarray(mpp, float), 2).tolist()
        if all(PLAUSIBLE_MPP[0] <= side <= COARSEST_MPP for side in (x, y)) and mpp is not True:
            return x, y
    raise SlideError(
        f"`mpp` is {mpp!r}. Give the µm per pixel, from {PLAUSIBLE_MPP[0]} to {COARSEST_MPP}."
    )


def checked_pixels(image: ArrayLike, named: int | None = None) -> NDArray:
    """As (rows, columns, channels). `named` is the number of channels, if they are no colours."""
    remedy = "Give numbers, as (rows, columns, 3) for colour or (rows, columns) for one channel."
    if named:
        remedy = f"For {named} names of channels, give numbers as (rows, columns, {named})."
    if getattr(image, "mode", None) in ("P", "CMYK", "YCbCr", "HSV", "LAB"):
        image = image.convert("RGB")  # type: ignore[union-attr]
    try:
        pixels = np.asarray(image)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SlideError(f"The image is no array ({error}). {remedy}") from error
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if (
        pixels.ndim not in (2, 3)
        or channels not in ([named] if named else (1, 3, 4))
        or not pixels.size
        or pixels.dtype.kind not in "uif"
    ):
        raise SlideError(f"The image has shape {pixels.shape} and type {pixels.dtype}. {remedy}")
    if pixels.itemsize > 4 or pixels.dtype == np.float16:
        pixels = pixels.astype(np.float32)
    pixels = np.atleast_3d(pixels.astype(pixels.dtype.newbyteorder("="), copy=False))
    return pixels if named else without_alpha(pixels)


def _reading(pixels: NDArray, mpp: tuple[float, float], model: Model, *, vouched: bool) -> Reading:
    if model.channels == 1:
        if pixels.shape[2] != 1:
            raise SlideError(
                "This model is for fluorescence. "
                "Give the nuclear channel alone, as (rows, columns)."
            )
        try:
            return fluorescence_reading(pixels, mpp, vouched=vouched)
        except SlideError as error:
            raise SlideError(
                "The image does not look like fluorescence. If it is, add model='dapi'; "
                "if it is brightfield in grey, model='he'."
            ) from error
    if is_dark_field(pixels) and not (vouched and pixels.shape[2] == 1 and _is_lit(pixels)):
        raise SlideError(
            "The image is dark like fluorescence, and this model is for brightfield. "
            "Give the nuclear channel alone, with model='dapi'."
        )
    return array_reading(pixels, mpp)


def _is_lit(grey: NDArray) -> bool:
    return bool(np.nanmedian(sample(grey)) > 0.2 * full_scale(sample(grey)))
