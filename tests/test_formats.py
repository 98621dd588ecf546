"""Every format gives the same pixels, in the same frame, at a size that is never guessed."""

import glymur
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from ostrich.demo import write_slide
from ostrich.errors import SlideError
from ostrich.slides.opening import open_source
from ostrich.slides.slide import Frame, View, pixel_size
from ostrich.slides.source import Box
from tests import formats
from tests.running import centres, cohort, distances, listed, one_slide, process, summary, table

WRITERS = {
    "a.svs": lambda path, pixels: write_slide(path, pixels, mpp=0.5, compression="zlib"),
    "jpeg.SVS": lambda path, pixels: write_slide(path, pixels, mpp=0.5),
    "tiled.tif": lambda path, pixels: formats.tiff(path, pixels, tile=(64, 128), compression="lzw"),
    "strips.tiff": lambda path, pixels: formats.tiff(
        path, pixels, rowsperstrip=7, compression="zlib"
    ),
    "raw.tif": formats.tiff,
    "planar.tif": lambda path, pixels: formats.tiff(
        path, np.moveaxis(pixels, 2, 0), photometric="rgb"
    ),
    "a.ome.tif": lambda path, pixels: formats.ome_tiff(path, pixels, byteorder=">"),
    "a.png": formats.picture,
    "a.jpg": formats.picture,
    "a.jp2": formats.jp2,
    "a.ome.zarr": formats.ome_zarr,
    "a.scn": formats.leica,
    "series": formats.dicom,
    "raw-planar.tif": lambda path, pixels: formats.tiff(
        path, np.moveaxis(pixels, 2, 0), photometric="rgb", rowsperstrip=512
    ),
    "ycbcr.tif": lambda path, pixels: formats.tiff(
        path,
        np.array(Image.fromarray(pixels).convert("YCbCr")),
        photometric="ycbcr",
        subsampling=(1, 1),
        compression="lzw",
    ),
    "padded.tif": lambda path, pixels: with_fourth(path, pixels, "unspecified"),
    "transparent.tif": lambda path, pixels: with_fourth(path, pixels, "unassalpha"),
    "transparent.png": lambda path, pixels: formats.picture(
        path, np.dstack([pixels, 0 * pixels[..., 0]])
    ),
    "units.ome.tif": lambda path, pixels: (
        tifffile.imwrite(
            path,
            pixels,
            metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"},
        )
        or path
    ),
}


def with_fourth(path, pixels, kind, sample=0):
    fourth = np.broadcast_to(sample, pixels.shape[:2]).astype(np.uint8)
    return formats.tiff(path, np.dstack([pixels, fourth]), photometric="rgb", extrasamples=[kind])


def read_all(path, mpp=0.5):
    source = open_source(path)
    frame = Frame.of(source, pixel_size(source, None, None)).at_mpp(mpp)
    pixels, lost = View(source, frame, [0, 1, 2], [255] * 3).read(frame.box)
    assert not lost
    return frame, pixels


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_pixels_and_their_size(tmp_path, tissue, name):
    if name.endswith("jp2") and tuple(glymur.version.openjpeg_version_tuple) < (2, 4):
        pytest.skip("no OpenJPEG")
    frame, pixels = read_all(WRITERS[name](tmp_path / name, tissue))
    assert (frame.width_px, frame.height_px) == (640, 512)
    assert (frame.mpp_x, frame.mpp_y) == pytest.approx((0.5, 0.5), rel=1e-4)
    assert np.abs(pixels.astype(int) - tissue).mean() <= (
        3 if name.startswith(("jpeg", "a.jpg", "ycbcr")) else 0
    )


def test_only_a_stated_alpha_hides_pixels(tmp_path, tissue):
    left = 255 * (np.arange(640) < 300)
    hidden = read_all(with_fourth(tmp_path / "a.tif", tissue, "unassalpha", left))[1]
    assert np.array_equal(hidden[:, :300], tissue[:, :300]) and (hidden[:, 300:] == 255).all()
    assert np.array_equal(
        read_all(with_fourth(tmp_path / "b.tif", tissue, "unspecified", left))[1], tissue
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_min_is_white_is_inverted(tmp_path, tissue, dtype):
    grey = tissue[..., 0].astype(dtype)
    source = open_source(formats.tiff(tmp_path / "a.tif", ~grey, photometric="miniswhite"))
    assert np.array_equal(source.read(0, Box(0, 0, 512, 640), [0])[..., 0], grey)


def test_an_imagej_stack_with_one_directory_keeps_every_channel(tmp_path):
    planes = np.random.default_rng(0).integers(0, 4000, (3, 150, 90), np.uint16)
    about = {"axes": "CYX", "Labels": ["CD3", "DAPI", "CK"]}
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, truncate=True, metadata=about)
    source = open_source(tmp_path / "a.tif")
    assert source.channels == ("CD3", "DAPI", "CK")
    assert np.array_equal(
        source.read(0, Box(70, 5, 80, 60), [2, 1]), np.dstack(planes[:0:-1, 70:, 5:65])
    )


def test_tiles_that_a_reduced_level_lacks_are_drawn_from_a_finer_one(tmp_path, tissue):
    path = write_slide(tmp_path / "a.svs", np.tile(tissue, (3, 3, 1)), mpp=0.5)
    before = read_all(path, 4)[1].astype(int)
    with tifffile.TiffFile(path, mode="r+") as file:
        sizes = file.pages[2].tags["TileByteCounts"]
        sizes.overwrite([0, *sizes.value[1:-1], 0])
    assert np.abs(read_all(path, 4)[1] - before).mean() < 2


def test_lossless_jpeg_tiles_are_shrunk_safely(tmp_path, tissue):
    tiles = (
        imagecodecs.jpeg8_encode(tissue[r : r + 128, c : c + 128].copy(), lossless=True)
        for r in range(0, 512, 128)
        for c in range(0, 640, 128)
    )
    options = {"shape": tissue.shape, "dtype": "uint8", "tile": (128, 128), "photometric": "rgb"}
    options |= {"compression": "jpeg", "compressionargs": {"outcolorspace": "rgb"}}
    path = formats.tiff(tmp_path / "a.tif", tiles, 0.25, **options)
    assert np.array_equal(read_all(path, 0.5)[1], Image.fromarray(tissue).reduce(2))


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        (
            "a.tif",
            lambda path: formats.tiff(
                path,
                iter([b"x"]),
                shape=(20_000,) * 2,
                dtype="uint8",
                compression="zlib",
                rowsperstrip=20_000,
            ),
            "250,000,000 pixels.*tiled",
        ),
        (
            "a.ome.tif",
            lambda path: tifffile.imwrite(
                path, np.zeros((2, 64, 64, 3), np.uint8), metadata={"axes": "CYXS"}
            ),
            "stack of planes",
        ),
        ("a.czi", lambda path: path.write_bytes(b"ZISRAWFILE" + bytes(600)), "CZI.*JPEG XR.*OME"),
    ],
)
def test_what_cannot_be_opened_is_refused_for_its_true_reason(tmp_path, name, write, words):
    write(tmp_path / name)
    with pytest.raises(SlideError, match=words):
        open_source(tmp_path / name)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
def test_each_scene_is_a_slide_of_its_own(tmp_path, tissue, labels, name):
    images = {
        "left": tissue[:240, :240],
        "label image": tissue[:240, :240],
        "right": tissue[:480, 240:],
    }
    path = formats.scenes(tmp_path / name, images)
    (tmp_path / "s.csv").write_text(f"path,id,arm\n{name},P1,x\n{name}.scene-3,P2,y\n")
    assert [
        (task.name, task.columns["arm"]) for task in listed(tmp_path / "s.csv", tmp_path / "out")[0]
    ] == [
        ("P1.scene-1", "x"),
        ("P1.scene-3", "x"),
        ("P2", "y"),
    ]
    process(path, tmp_path / "out")
    assert {slide: int(row["nuclei"]) for slide, row in cohort(tmp_path / "out").items()} == {
        f"{name}.scene-1": len(centres(labels[:240, :240])),
        f"{name}.scene-3": len(centres(labels[:480, 240:])),
    }
    first, last = (table(tmp_path / f"out/{name}.scene-{n}").uuid for n in (1, 3))
    assert first[0][:18] != last[0][:18] and not process(path, tmp_path / "out")


def test_tiles_decoded_at_half_size_agree_with_openslide(tmp_path, tissue):
    path = write_slide(tmp_path / "a.svs", tissue, mpp=0.25)
    whole = openslide.OpenSlide(path).read_region((0, 0), 0, (640, 512)).convert("RGB")
    assert np.abs(read_all(path, 0.25)[1].astype(int) - whole).mean() < 0.5
    assert np.abs(read_all(path, 0.5)[1].astype(int) - whole.reduce(2)).mean() < 1.5


def test_a_real_scanners_tiles_agree_with_openslide(shared):
    path = shared / "data/slides/CMU-1-Small-Region.svs"
    whole = openslide.OpenSlide(path).read_region((0, 0), 0, (2220, 2967)).convert("RGB")
    assert np.array_equal(read_all(path)[1], whole)


@pytest.mark.parametrize(
    ("mpp", "words"),
    [(1000, "impossible.*`mpp`"), (25400 / 72, "impossible.*`mpp`"), (2, "too coarse")],
)
def test_a_bad_pixel_size_is_refused(tmp_path, tissue, mpp, words):
    with pytest.raises(SlideError, match=words):
        read_all(formats.tiff(tmp_path / "a.tif", tissue, mpp))


def test_mpp_fills_a_gap_and_only_a_sheet_overrides(tmp_path, tissue):
    Image.fromarray(tissue).save(tmp_path / "bare.png")
    bare, stated = (
        open_source(tmp_path / "bare.png"),
        open_source(formats.tiff(tmp_path / "a.tif", tissue)),
    )
    with pytest.raises(SlideError, match="no pixel size.*`mpp`"):
        pixel_size(bare, None, None)
    assert pixel_size(bare, 0.3, None) == (0.3, 0.3)
    assert pixel_size(stated, 0.3, None) == (0.5, 0.5)
    assert pixel_size(stated, 0.3, 0.4) == (0.4, 0.4)


def test_unequal_pixel_sizes_give_true_places_and_areas(tmp_path, tissue, labels):
    wide = np.array(Image.fromarray(tissue).resize((1000, 512), Image.Resampling.LANCZOS))
    square = table(one_slide(formats.ome_tiff(tmp_path / "a.ome.tif", tissue)))
    result = one_slide(formats.ome_tiff(tmp_path / "b.ome.tif", wide, (0.32, 0.5)))
    assert np.median(distances(centres(labels) * (1000 / 640, 1), result)) < 0.6
    for name in ("area_um2", "circularity", "nearest_neighbour_um"):
        assert table(result)[name].mean() == pytest.approx(square[name].mean(), rel=0.02)


@pytest.mark.parametrize("mpp", [0.4942, 0.46])
def test_outlines_far_from_the_origin_sit_on_their_nuclei(tmp_path, tissue, labels, mpp):
    corner = 157 * 256, 512
    result = one_slide(formats.sparse_tiff(tmp_path / "a.tif", tissue, corner, mpp))
    assert np.percentile(distances(centres(labels) + corner, result), 90) < 0.8
    # Tiles that were never written are glass.
    assert summary(result)["tissue_mm2"] == pytest.approx(labels.size * mpp**2 / 1e6, rel=0.06)


def test_results_are_in_qupaths_frame_cropped_to_the_bounds(tmp_path, tissue, labels):
    result = one_slide(formats.leica(tmp_path / "a.scn", tissue))
    assert [summary(result)[key] for key in ("width_px", "height_px", "bounds_px")] == [
        640,
        512,
        [3000, 2000],
    ]
    assert np.median(distances(centres(labels), result)) < 0.5


def test_16_bit_colour_gives_what_8_bit_does(tmp_path, tissue):
    deep = one_slide(formats.ome_tiff(tmp_path / "b.ome.tif", tissue.astype(np.uint16) * 257))
    plain = one_slide(formats.ome_tiff(tmp_path / "a.ome.tif", tissue))
    assert table(deep).hematoxylin_mean.tolist() == pytest.approx(
        table(plain).hematoxylin_mean.tolist()
    )


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path, pixels: path.write_text("not an image"), "damaged"),
        (
            lambda path, pixels: path.write_bytes(formats.tiff(path, pixels).read_bytes()[:90_000]),
            "truncated",
        ),
        (
            lambda path, pixels: tifffile.imwrite(
                path, [pixels] * 5, ome=True, metadata={"axes": "ZYXS"}
            ),
            "stack",
        ),
        (lambda path, pixels: formats.tiff(path, pixels[..., 1]), "grey"),
    ],
)
def test_what_cannot_be_segmented_fails_with_its_cause(tmp_path, tissue, write, words):
    write(tmp_path / "a.tif", tissue)
    process(tmp_path / "a.tif", tmp_path / "out")
    row = cohort(tmp_path / "out")["a.tif"]
    assert (
        row["status"] == "failed"
        and words in row["error"]
        and str(tmp_path / "a.tif") in row["error"]
    )


def test_real_slides_run_or_are_refused_for_a_true_reason(shared, tmp_path):
    process(shared / "data/slides", tmp_path)
    found = cohort(tmp_path)
    assert "`mpp`" in found.pop("odd/mpp-1000.tif")["error"]
    assert "grey" in found.pop("odd/sparse-with-bounds.tif")["error"]
    assert {name: row["stain"].split()[-1] for name, row in found.items()} == {
        "CMU-1-Small-Region.svs": "Eosin",
        "OS-1-detail.ome.tif": "Eosin",
        "OS-2-ndpi.ome.tif": "DAB",
        "dicom-cmu-1": "Eosin",
        "ihc-jpeg2000.svs": "DAB",
        "small_vectra.qptiff": "DAPI",
        "test3-DAPI-2-(387).ndpi": "Blue",
    }
    assert all(row["status"] == "ok" and int(row["nuclei"]) > 100 for row in found.values())
    copy, original = (
        float(found[name]["density_per_mm2"]) for name in ("dicom-cmu-1", "CMU-1-Small-Region.svs")
    )
    assert copy == pytest.approx(original, rel=0.1)  # its colours were compressed once more
    assert {"dye", "keratin"} <= set(summary(tmp_path / "CMU-1-Small-Region.svs")["artefacts_mm2"])
    clean = (row for name, row in found.items() if "cmu" not in name.lower())
    assert all(float(row["artefact_mm2"]) < 0.01 * float(row["tissue_mm2"]) for row in clean)
    assert (table(tmp_path / "OS-2-ndpi.ome.tif").dab_mean > 0.3).sum() > 200
