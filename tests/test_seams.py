"""Neither patches nor blocks leave a mark."""

import numpy as np
import pytest
import shapely
from scipy import ndimage
from skimage.draw import disk

import ostrich
from ostrich.demo import draw_nuclei, stain
from ostrich.errors import OstrichError
from ostrich.evaluation.metrics import score
from ostrich.models.decoding import decode
from ostrich.models.loading import load_model
from ostrich.models.model import Model, Prediction
from ostrich.models.spec import DISTANCE, OFFSETS, Thresholds
from ostrich.segmentation.block import find_nuclei
from ostrich.segmentation.grid import Grid
from ostrich.segmentation.seams import SeamsInMemory
from ostrich.slides.arrays import ArraySource
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame
from ostrich.training.targets import target_maps
from ostrich.workflow.seam_files import SeamFiles
from tests import formats
from tests.running import one_slide, summary, table


class Oracle(Model):
    """Its image is the maps of known labels."""

    batch = 5

    def __init__(self, kind):
        self.mpp, self.channels, self.map_channels, self.detail = 0.5, 4, kind, 1
        self.patch_px, self.halo_px = 256, {DISTANCE: 12, OFFSETS: 16}[kind]

    def predict(self, patches):
        return Prediction(np.stack([formats.true_maps(one, self.map_channels) for one in patches]))

    def decode(self, maps):
        return decode(maps, Thresholds(), mpp=self.mpp)


def through_blocks(pixels, model, side, blank, seams=None):
    source = ArraySource(pixels)
    frame = Frame.of(source, (0.5, 0.5))
    reading = Reading("brightfield", list(range(pixels.shape[2])), blank)
    view = reading.view(source, frame)
    grid = Grid(model.patch_px, model.halo_px)
    layout = grid.blocks(frame.box, np.ones(grid.shape(frame.box), bool), side)
    return [(block, find_nuclei(block, view, model, reading, seams)) for block in layout]


@pytest.mark.parametrize("side", [2, 3, 4, 16])
@pytest.mark.parametrize("shape", [(90, 70), (232, 233), (464, 1000), (700, 697), (1161, 300)])
@pytest.mark.parametrize("kind", [DISTANCE, OFFSETS])
def test_known_labels_pass_unchanged(shape, side, kind):
    labels = np.roll(draw_nuclei(shape, mpp=0.5, seed=side), 7, (0, 1))
    labels[disk((348, 348), 45, shape=shape)] = 9999  # a giant, on the corner of four blocks
    labels = np.where(ndimage.binary_opening(labels > 0, iterations=3), labels, 0)
    labels[ndimage.binary_dilation(labels == 9999, iterations=30) & (labels != 9999)] = 0
    labels = ndimage.label(ndimage.binary_opening(labels > 0, iterations=3))[0]
    rebuilt, count = np.zeros(shape, int), 0
    for block, found in through_blocks(
        target_maps(labels, mpp=0.5)[..., :4].copy(), Oracle(kind), side, [0] * 4
    ):
        for n in found.numbers - 1:
            count += 1
            for row, start, stop in found.runs.take(np.array([n])).spans:
                rebuilt[
                    block.window.row + row, block.window.column + start : block.window.column + stop
                ] += count
    assert count == labels.max()
    assert score(labels, rebuilt)["aji"] == 1


@pytest.mark.parametrize("name", ["he", "he-large", "compositional"])
def test_block_size_changes_no_outline(name):
    labels = draw_nuclei((720, 950), mpp=0.5)
    labels = np.maximum(labels, np.roll(labels, (9, 11), (0, 1)) * (labels % 3 != 1))  # clumps
    pixels = (
        stain(labels, mpp=0.5)
        if name != "compositional"
        else formats.glowing(labels, 180).clip(0, 255).astype(np.uint8)[..., None]
    )
    outlines = [
        sorted(
            (wkb, round(float(confidence), 9))
            for _, found in through_blocks(pixels, load_model(name), side, [0])
            for wkb, confidence in zip(shapely.to_wkb(found.polygons), found.scores, strict=True)
        )
        for side in (2, 3, 16)
    ]
    assert len(outlines[0]) > 500 and outlines[0] == outlines[1] == outlines[2]


@pytest.mark.parametrize("kept", ["in memory", "in files", "in spoiled files"])
def test_blocks_run_a_shared_patch_once_and_find_the_same(tmp_path, monkeypatch, kept):
    pixels, model, ran = stain(draw_nuclei((400, 900), mpp=0.5), mpp=0.5), load_model("he"), []
    alone = through_blocks(pixels, model, 2, [0])
    seams, predict = SeamsInMemory() if kept == "in memory" else SeamFiles(tmp_path), model.predict

    def counted(patches):
        ran.extend(patches)
        return predict(patches)

    def spoiled(core):
        for path in tmp_path.iterdir():
            path.write_bytes(path.read_bytes()[:999] + bytes(999) + path.read_bytes()[1998:])
        return SeamFiles.take(seams, core)

    monkeypatch.setattr(model, "predict", counted)
    if kept == "in spoiled files":
        monkeypatch.setattr(seams, "take", spoiled)
    for (_, own), (_, other) in zip(
        through_blocks(pixels, model, 2, [0], seams), alone, strict=True
    ):
        assert np.array_equal(own.labels, other.labels) and np.array_equal(own.types, other.types)
    cores = [core for block, _ in alone for core in block.cores]
    assert len(cores) > len(set(cores))
    assert len(ran) == len(cores if kept == "in spoiled files" else set(cores))
    assert kept == "in spoiled files" or not any(tmp_path.iterdir())


def check_borders(image, labels, repeats):
    """Each copy of a nucleus falls elsewhere on the grid. Those on borders must fare as well."""
    truth = np.block(
        [
            [np.where(labels, labels + (r * repeats + c) * labels.max(), 0) for c in range(repeats)]
            for r in range(repeats)
        ]
    )
    found = ostrich.segment(np.tile(image, (repeats, repeats, 1)), mpp=0.5)
    pairs, shared = np.unique(truth.astype(np.int64) << 32 | found, return_counts=True)
    true, other = pairs >> 32, pairs & 0xFFFFFFFF
    iou = shared / (np.bincount(truth.ravel())[true] + np.bincount(found.ravel())[other] - shared)
    matched = np.bincount(true[(iou > 0.5) & (other > 0)], minlength=truth.max() + 1)[1:].reshape(
        repeats**2, -1
    )
    model = load_model("he")
    core_px = Grid(model.patch_px, model.halo_px).core_px
    lines = np.arange(len(truth)) % (core_px // 2) == 0  # blocks meet in the middle of a core
    crossed = np.isin(np.arange(1, truth.max() + 1), truth[lines[:, None] | lines]).reshape(
        matched.shape
    )
    assert crossed.sum() > 200
    assert (matched - matched.mean(0))[crossed].mean() > -0.015


def test_drawn_nuclei_are_lost_no_more_often_on_borders():
    labels = draw_nuclei((210, 210), mpp=0.5)
    check_borders(stain(labels, mpp=0.5), labels, 6)


def test_real_nuclei_are_lost_no_more_often_on_borders(shared):
    from PIL import Image

    image, labels = (
        Image.open(min((shared / "data/monuseg/train" / kind).iterdir()))
        for kind in ("images", "labels")
    )
    check_borders(np.array(image.reduce(2))[:490, :490], np.array(labels, int)[1:980:2, 1:980:2], 4)


def test_an_array_gives_what_its_slide_does(tmp_path, tissue, labels):
    found = ostrich.segment(tissue, mpp=0.5)
    result = one_slide(formats.tiff(tmp_path / "a.tif", tissue))
    assert found.shape == labels.shape and found.max() == summary(result)["nuclei"]
    assert (found > 0).sum() * 0.25 == pytest.approx(table(result).area_um2.sum(), rel=0.03)
    assert score(labels, found)["pq"] > 0.8


@pytest.mark.parametrize("shape", [(1, 1, 3), (5, 300, 3), (40, 40, 4), (33, 20)])
def test_tiny_and_blank_arrays_have_no_nuclei(shape):
    found = ostrich.segment(np.full(shape, 240 if len(shape) == 3 else 0, np.uint8), mpp=0.25)
    assert found.shape == shape[:2] and not found.any()


def test_a_wrong_array_is_refused(tissue, labels):
    for image, options, words in [
        (tissue, {"mpp": 0}, "`mpp`"),
        *((tissue, {"mpp": mpp}, "`mpp`") for mpp in (None, "fine", (1, 1, 1), np.nan, {}, True)),
        *((image, {"mpp": 0.5}, "Give numbers") for image in (None, "a.svs", [[1], [1, 2]])),
        (tissue, {"mpp": 0.5, "model": 3}, "`model`"),
        (tissue, {"mpp": 0.5, "model": "best"}, "no such model"),
        (tissue, {"mpp": 0.5, "device": "tpu"}, "`device`"),
        (tissue, {"mpp": 0.5, "device": ["cpu"]}, "`device`"),
        (tissue[..., 0], {"mpp": 0.5}, "brightfield in grey"),
        (np.moveaxis(tissue, 2, 0), {"mpp": 0.5}, "shape"),
        (formats.glowing(labels), {"mpp": 0.5, "model": "he"}, "fluorescence"),
        (tissue, {"mpp": 0.5, "model": "dapi"}, "nuclear channel"),
    ]:
        with pytest.raises(OstrichError, match=words):
            ostrich.segment(image, **options)
