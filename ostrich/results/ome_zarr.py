"""nuclei.ome.zarr: the nuclear mask as an OME-Zarr 0.5 image, with the instances as its labels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import ZstdCodec

from ostrich.results.files import FORMAT

SMALLEST_PX = 2048
_SHARD_PX, _CHUNK_PX = 4096, 512
_TASK_LEVELS = 4  # shards halve with these levels, so one task holds a whole shard of each

LabelsIn = Callable[[int, int, int, int], NDArray[np.uint32] | None]


def _multiscales(
    name: str, levels: int, mpp: tuple[float, float], *, channel: bool
) -> dict[str, Any]:
    axes = [{"name": "c", "type": "channel"}] * channel
    axes += [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "yx"]
    scales = ([1.0] * channel + [mpp[1] * 2**level, mpp[0] * 2**level] for level in range(levels))
    datasets = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        for level, scale in enumerate(scales)
    ]
    return {"version": "0.5", "multiscales": [{"name": name, "axes": axes, "datasets": datasets}]}


def _array(group: zarr.Group, level: int, shape: tuple[int, int], *, channel: bool) -> zarr.Array:
    shard_px = _SHARD_PX >> level if level < _TASK_LEVELS else _SHARD_PX
    sides = [-(-side // 2**level) for side in shape]
    return group.create_array(
        str(level),
        shape=(1,) * channel + tuple(sides),
        chunks=(1,) * channel + (_CHUNK_PX, _CHUNK_PX),
        shards=(1,) * channel
        + tuple(min(shard_px, -(-side // _CHUNK_PX) * _CHUNK_PX) for side in sides),
        dtype="uint8" if channel else "uint32",
        compressors=ZstdCodec(level=1),
        dimension_names=["c"] * channel + ["y", "x"],
    )


def _pipeline(threads: int) -> dict[str, Any]:
    """One thread encodes a whole shard. By default each chunk passes through an event loop."""
    return {
        "codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline",
        "codec_pipeline.max_workers": 1,
        "threading.max_workers": threads,
    }


def write_labels(
    path: Path, shape: tuple[int, int], mpp: tuple[float, float], labels_in: LabelsIn, threads: int
) -> None:
    """`labels_in(row, column, rows, columns)` gives that box of labels, or None if it is empty."""
    levels = 1 + (-(-max(shape) // SMALLEST_PX) - 1).bit_length()
    image = zarr.create_group(
        path,
        attributes={
            "ome": _multiscales("nuclear mask", levels, mpp, channel=True),
            "ostrich": {"format": FORMAT},
        },
    )
    labels = image.create_group(
        "labels", attributes={"ome": {"version": "0.5", "labels": ["nuclei"]}}
    )
    described = _multiscales("nuclei", levels, mpp, channel=False) | {
        "image-label": {"source": {"image": "../../"}}
    }
    nuclei = labels.create_group("nuclei", attributes={"ome": described})
    overview = np.zeros([-(-side // 2**_TASK_LEVELS) for side in shape], np.uint32)

    def write(level: int, row: int, column: int, values: NDArray[np.uint32]) -> None:
        mask, instances = arrays[level]
        box = slice(row, row + values.shape[0]), slice(column, column + values.shape[1])
        instances[box] = values
        mask[(slice(0, 1), *box)] = (values > 0).view(np.uint8)[None] * np.uint8(255)

    def write_shard(row: int, column: int) -> None:
        values = labels_in(
            row, column, min(_SHARD_PX, shape[0] - row), min(_SHARD_PX, shape[1] - column)
        )
        if values is None:
            return
        for level in range(_TASK_LEVELS):
            if level < levels:
                write(level, row, column, values)
            row, column, values = row // 2, column // 2, values[::2, ::2].copy()
        overview[row : row + values.shape[0], column : column + values.shape[1]] = values

    with ThreadPoolExecutor(threads) as pool, zarr.config.set(_pipeline(threads)):
        arrays = [
            (_array(image, n, shape, channel=True), _array(nuclei, n, shape, channel=False))
            for n in range(levels)
        ]
        corners = product(range(0, shape[0], _SHARD_PX), range(0, shape[1], _SHARD_PX))
        list(pool.map(lambda corner: write_shard(*corner), corners))
        for level in range(_TASK_LEVELS, levels):
            write(
                level,
                0,
                0,
                overview[:: 2 ** (level - _TASK_LEVELS), :: 2 ** (level - _TASK_LEVELS)],
            )
