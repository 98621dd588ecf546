"""Writes pixels in the formats that scanners and other tools do."""

import io
import json

import glymur
import imagecodecs
import numpy as np
import pydicom
import tifffile
import zarr
from PIL import Image
from scipy import ndimage

from ostrich.demo import GLASS, write_slide
from ostrich.models.spec import OFFSET_GAIN, OFFSETS
from ostrich.training.targets import ZERO


def tiff(path, pixels, mpp=0.5, **options):
    x, y = np.broadcast_to(mpp, 2)
    tifffile.imwrite(
        path, pixels, resolution=(1e4 / x, 1e4 / y), resolutionunit="CENTIMETER", **options
    )
    return path


def ome_tiff(path, pixels, mpp=0.5, names=None, **options):
    """With `names`, pixels are (channel, rows, columns)."""
    x, y = np.broadcast_to(mpp, 2).tolist()
    stated = {"PhysicalSizeX": x, "PhysicalSizeY": y} | (
        {"axes": "CYX", "Channel": {"Name": names}} if names else {}
    )
    kind = {"photometric": "minisblack"} if names else {}
    tifffile.imwrite(
        path, pixels, metadata=stated, ome=True, **kind | {"tile": (128, 128)} | options
    )
    return path


def picture(path, pixels, mpp=0.5):
    Image.fromarray(pixels).save(path, dpi=(25400 / mpp,) * 2, quality=98, subsampling=0)
    return path


def jp2(path, pixels, mpp=0.5):
    glymur.Jp2k(path, pixels, numres=4, capture_resolution=(1e6 / mpp,) * 2)
    return path


def ome_zarr(path, pixels, mpp=0.5, name=""):
    axes = [
        {"name": "c", "type": "channel"},
        *({"name": n, "type": "space", "unit": "micrometer"} for n in "yx"),
    ]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, mpp, mpp]}]}
    stated = {"version": "0.5", "multiscales": [{"name": name, "axes": axes, "datasets": [level]}]}
    zarr.create_group(path, attributes={"ome": stated}).create_array(
        "0", data=np.moveaxis(pixels, 2, 0)
    )
    return path


def scenes(path, images, mpp=0.5):
    """An OME-TIFF or OME-Zarr of several images, by their names."""
    if path.suffix == ".zarr":
        zarr.create_group(path, attributes={"ome": {"version": "0.5", "bioformats2raw.layout": 3}})
        for n, (name, pixels) in enumerate(images.items()):
            ome_zarr(path / str(n), pixels, mpp, name)
        return path
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, pixels in images.items():
            file.write(pixels, metadata={"Name": name, "PhysicalSizeX": mpp, "PhysicalSizeY": mpp})
    return path


def on_glass(*pieces, shape=(1200, 1600), glass=GLASS):
    """Each piece is its pixels and its (x, y)."""
    canvas = np.full((*shape, 3), glass, np.uint8)
    for pixels, (x, y) in pieces:
        canvas[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return canvas


def decoded(data):
    return Image.open(io.BytesIO(data))


def as_bytes(pixels):
    return pixels.round().clip(0, 255).astype(np.uint8)


def leica(path, pixels, mpp=0.5, offset_px=(3000, 2000)):
    """The scan lies at `offset_px` on a larger slide, which OpenSlide states as bounds."""
    rows, columns = pixels.shape[:2]
    x, y, width, height = (round(side * mpp * 1000) for side in (*offset_px, columns, rows))
    description = f"""<?xml version="1.0"?>
        <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="{x + 2 * width}" sizeY="{y + 2 * height}"><image>
        <pixels sizeX="{columns}" sizeY="{rows}">
        <dimension sizeX="{columns}" sizeY="{rows}" r="0" ifd="0"/></pixels>
        <view sizeX="{width}" sizeY="{height}" offsetX="{x}" offsetY="{y}"/>
        <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
        <illuminationSettings><illuminationSource>brightfield</illuminationSource>
        </illuminationSettings>
        </scanSettings></image></collection></scn>"""
    return tiff(
        path,
        pixels,
        mpp,
        tile=(128, 128),
        compression="zlib",
        description=description,
        metadata=None,
    )


def dicom(folder, pixels, mpp=0.5):
    """Two levels in two files, each of one frame. Gives the first file."""
    folder.mkdir()
    series = pydicom.uid.generate_uid()
    for shrink in (1, 4):
        level, side = (
            np.asarray(Image.fromarray(pixels).reduce(shrink)),
            max(pixels.shape) // shrink,
        )
        file, measures, group = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
        frame = np.zeros((side, side, 3), np.uint8)
        frame[: level.shape[0], : level.shape[1]] = level
        file.set_pixel_data(frame, "RGB", 8)
        measures.PixelSpacing = [mpp * shrink / 1000] * 2
        group.PixelMeasuresSequence = [measures]
        file.SharedFunctionalGroupsSequence, file.NumberOfFrames = [group], 1
        file.SOPClassUID, file.SeriesInstanceUID = (
            pydicom.uid.VLWholeSlideMicroscopyImageStorage,
            series,
        )
        file.ImageType = (
            ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
            if shrink == 1
            else ["DERIVED", "PRIMARY", "VOLUME", "RESAMPLED"]
        )
        file.TotalPixelMatrixRows, file.TotalPixelMatrixColumns = level.shape[:2]
        file.DimensionOrganizationType, file.TotalPixelMatrixFocalPlanes = "TILED_FULL", 1
        file.save_as(folder / f"{shrink}.dcm", enforce_file_format=True)
    return folder / "1.dcm"


def sparse_tiff(path, pixels, corner_px, mpp):
    """A huge slide in which only the tiles of `pixels` were written, at (x, y)."""
    (x, y), (rows, columns) = corner_px, pixels.shape[:2]
    pixels = np.pad(pixels, ((0, 255), (0, 255), (0, 0)))

    def tiles():
        for top in range(-y, rows, 256):
            for left in range(-x, columns, 256):
                tile = pixels[top : top + 256, left : left + 256]
                yield imagecodecs.zlib_encode(tile.copy()) if min(top, left) >= 0 else b""

    shape = y + rows, x + columns, 3
    return tiff(
        path,
        tiles(),
        mpp,
        shape=shape,
        dtype="uint8",
        tile=(256, 256),
        compression="zlib",
        photometric="rgb",
    )


def with_corrupt_tile(path, pixels, index):
    write_slide(path, pixels, mpp=0.5)
    with tifffile.TiffFile(path) as file:
        offset, size = file.pages[0].dataoffsets[index], file.pages[0].databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(size))
    return path


def glowing(labels, peak=3000.0, seed=0):
    """A nuclear channel: bright nuclei over a dim, noisy background."""
    noise = np.random.default_rng(seed).normal(0, 0.01, labels.shape)
    return peak * (
        0.05 + ndimage.gaussian_filter((labels > 0).astype(float), 0.8) * (0.95 + 5 * noise) + noise
    )


def feature(geometry, kind="annotation", **properties):
    return {
        "type": "Feature",
        "geometry": geometry.__geo_interface__,
        "properties": {"objectType": kind} | properties,
    }


def geojson(path, features):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def true_maps(targets, kind):
    """The maps that a perfect network would draw, from `target_maps`."""
    foreground, distance, *offsets = np.moveaxis(targets[..., :4], 2, 0).astype(np.float32)
    others = (
        [(one - ZERO) / OFFSET_GAIN for one in offsets] if kind == OFFSETS else [distance / 255]
    )
    return np.stack([foreground / 64 - 2, *others])[:kind]
