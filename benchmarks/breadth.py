"""Inputs and interfaces that the headline figure does not cover."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
import torch
from PIL import Image

from benchmarks.workbench import Workbench
from ostrich.training.learner import Learner, patch_sources
from ostrich.training.recipe import read_recipe

_SEGMENT = """
import sys, time
import numpy, PIL.Image
side = int(sys.argv[2])
image = numpy.tile(PIL.Image.open(sys.argv[1]), (8, 8, 1))[:side, :side].copy()
for _ in range(2):
    start = time.perf_counter()
    import ostrich
    ostrich.segment(image, mpp=0.25)
    print(time.perf_counter() - start)
"""


def _tiff(path: Path, pixels: np.ndarray, shrinks: tuple[int, ...], **options: object) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tifffile.TiffWriter(path, bigtiff=True) as tiff:
            for shrink in shrinks:
                level = np.asarray(Image.fromarray(pixels).reduce(shrink))
                pyramid = {"subfiletype": 1} if shrink > 1 else {"subifds": len(shrinks) - 1}
                tiff.write(
                    level, tile=(256, 256), **options, **(pyramid if ".ome" in path.name else {})
                )
    return path.parent


def _fluorescence(bench: Workbench) -> np.ndarray:
    images = (
        np.array(Image.open(path)) for path in sorted(bench.data.glob("dsb2018/train/images/*"))
    )
    tiles = np.array([image[:250, :250] for image in images])
    return np.resize(tiles, (32, 32, 250, 250)).swapaxes(1, 2).reshape(8000, 8000)


def _multiplex(bench: Workbench, count: int) -> Path:
    path = bench.work / "slides" / f"channels-{count}" / "a.ome.tif"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        nuclear = _fluorescence(bench)[:4000, :4000].astype(np.uint16) * 16
        names = ["DAPI", *(f"M{n}" for n in range(1, count))]
        tifffile.imwrite(
            path,
            np.stack([np.roll(nuclear, n, 1) for n in range(count)]),
            tile=(256, 256),
            compression="zlib",
            compressionargs={"level": 1},
            metadata={"axes": "CYX", "PhysicalSizeX": 0.5, "Channel": {"Name": names}},
        )
    return path.parent


def folders(bench: Workbench) -> Iterator[tuple[str, Path, dict[str, object]]]:
    """Each case's name, its slides and its settings. Most have 16 mm² of tissue."""
    root, tiny = bench.work / "slides", bench.mosaic("tiny", grid=(1, 1))
    (root / "many").mkdir(exist_ok=True)
    for number in range(200):
        shutil.copy(tiny, root / "many" / f"{number}.svs")
    yield "200 slides of 1,000² px", root / "many", {}
    plain = bench.mosaic("16", grid=(16, 16))
    yield "40× JPEG", plain.parent, {}
    yield "The same by `ostrich run`", plain.parent, {"cli": True}
    yield "20× JPEG", bench.mosaic("20x", grid=(16, 16), mpp=0.5).parent, {}
    yield (
        "2% tissue, on 57,000² px at 20×",
        bench.mosaic("sparse", grid=(16, 16), mpp=0.5, margin_px=(24_300, 24_300)).parent,
        {},
    )
    pixels = tifffile.imread(plain)
    aperio = {"description": "Aperio mosaic\n16000x16000|MPP = 0.25", "metadata": None}
    jpeg = {"compression": "jpeg", "compressionargs": {"level": 80}}
    yield "No pyramid", _tiff(root / "flat/a.svs", pixels, (1,), **aperio, **jpeg), {}
    wavelets = {
        "compression": 33005,
        "compressionargs": {"level": 36, "codecformat": "j2k", "reversible": False},
    }
    yield "JPEG 2000", _tiff(root / "jp2/a.svs", pixels, (1, 4, 16), **aperio, **wavelets), {}
    ome = {"compression": "zlib", "compressionargs": {"level": 1}}
    yield (
        "OME-TIFF, Deflate",
        _tiff(root / "ome/a.ome.tif", pixels, (1, 4, 16), metadata={"PhysicalSizeX": 0.25}, **ome),
        {},
    )
    dark = _tiff(
        root / "dapi/a.ome.tif",
        _fluorescence(bench),
        (1, 4),
        metadata={"PhysicalSizeX": 0.5},
        **ome,
    )
    yield "Fluorescence, `dapi`", dark, {}
    yield "Fluorescence, `compositional`", dark, {"model": "compositional"}
    for count in (1, 10, 40):
        yield f"4 mm² with cells, channels: {count}", _multiplex(bench, count), {"channel": "DAPI"}


def calls(bench: Workbench) -> Iterator[tuple[str, float]]:
    image = min(bench.data.glob("monuseg/train/images/*"))
    for side in (256, 8000):
        times = subprocess.check_output([sys.executable, "-c", _SEGMENT, image, str(side)]).split()
        yield f"`ostrich.segment`, {side:,}² px, cold: import and first call", float(times[0])
        yield f"`ostrich.segment`, {side:,}² px, warm", float(times[1])
    start = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "ostrich", "--help"])
    yield "`ostrich --help`", time.perf_counter() - start

    recipe, cpu = read_recipe("he"), torch.device("cpu")
    recipe = replace(recipe, data=recipe.data[:1], batch=8, patch_px=96, compiled=False)
    learner = Learner(recipe, patch_sources(recipe.split(bench.data), recipe.model.mpp, cpu), cpu)
    times = []
    for _ in range(20):
        start = time.perf_counter()
        learner.step(torch.tensor(0.5))
        times.append(time.perf_counter() - start)
    yield "A training step of 8 × 96² px, with threads that spin", float(np.median(times))
