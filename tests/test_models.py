"""The generator, its decoding, and model files."""

import pickle

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.draw import disk

from ostrich.demo import draw_nuclei, stain
from ostrich.errors import ModelError
from ostrich.evaluation.metrics import score
from ostrich.models import storage
from ostrich.models.catalogue import model_path, shipped_models
from ostrich.models.decoding import decode
from ostrich.models.folded import FoldedGenerator
from ostrich.models.generator import Generator, smoothed, woven
from ostrich.models.loading import load_model
from ostrich.models.network_file import folded, type_head, unpack_network
from ostrich.models.rounding import STEPS, round_weights
from ostrich.models.spec import DISTANCE, OFFSETS, Thresholds, Topology, UNetTopology
from ostrich.models.unet import FoldedUNet, UNet
from ostrich.training.targets import target_maps
from tests.formats import true_maps


def as_input(pixels):
    return torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1


@pytest.mark.parametrize("name", ["he", "he-open", "dapi", "paper"])
@torch.no_grad()
def test_the_inverse_of_a_trained_generator_restores_its_input(tissue, name):
    generator = unpack_network(storage.read_model(model_path(name)))
    image = as_input(tissue[:128, :160, : generator.topology.image_channels])
    assert (generator.inverse(*generator(image)) - image).abs().max() < 0.5 / 127.5


@pytest.mark.parametrize("squeeze", ["checkerboard", "quadrants"])
@pytest.mark.parametrize("map_channels", [1, 2, 3])
@torch.no_grad()
def test_any_topology_inverts_and_folds(tissue, squeeze, map_channels):
    torch.manual_seed(0)
    generator = Generator(Topology(3, 16, [8, 8], [[1, 2], [2, 0]], map_channels, squeeze)).eval()
    for name, tensor in generator.state_dict().items():
        if "last" in name or "running_mean" in name:
            tensor.normal_(0, 0.1)
    pixels = tissue[:32, :48]
    maps, rest = generator(as_input(pixels))
    torch.testing.assert_close(generator.inverse(maps, rest), as_input(pixels), atol=1e-4, rtol=0)
    head = type_head(generator.topology)
    wanted = (smoothed(maps), head(rest))[: 1 + (squeeze == "checkerboard")]
    torch.testing.assert_close(
        FoldedGenerator(generator, head)(torch.tensor(pixels)[None]), wanted, atol=1e-4, rtol=0
    )


@torch.no_grad()
def test_a_unet_folds(tissue):
    torch.manual_seed(0)
    network = UNet(UNetTopology(3, [1, 1], [8, 16])).eval()
    for name, tensor in network.state_dict().items():
        if "running_mean" in name:
            tensor.normal_(0, 0.1)
    pixels, inner = tissue[:192, :160], np.s_[..., 24:-24, 24:-24]  # they are padded differently
    [maps] = FoldedUNet(network)(torch.tensor(pixels)[None])
    assert maps.shape == (1, 3, 96, 80)
    torch.testing.assert_close(
        maps[inner], smoothed(network(as_input(pixels))[0])[inner], atol=1e-4, rtol=0
    )


@torch.no_grad()
def test_weights_are_rounded_so_that_bright_areas_do_not_shift(tissue):
    torch.manual_seed(0)
    layer, image = torch.nn.Conv2d(3, 8, 3), 127.5 * (as_input(tissue[:128, :128]) + 1)
    exact, step = layer(image), layer.weight.abs().amax((1, 2, 3), True) / STEPS
    plain = torch.conv2d(image, (layer.weight / step).round() * step, layer.bias)
    round_weights(layer, image)
    torch.testing.assert_close(
        layer.weight / step, (layer.weight / step).round(), atol=1e-3, rtol=0
    )
    assert (layer(image) - exact).abs().mean() < 0.1 * (plain - exact).abs().mean()


def test_the_spatially_constrained_squeeze_stacks_whole_quadrants():
    image = torch.arange(24.0).view(1, 1, 4, 6)
    squeezed = torch.pixel_unshuffle(
        woven(image, Topology(1, 16, [8], [[1, 1]], 2, "quadrants")), 2
    )
    assert torch.equal(squeezed[0, 1], image[0, 0, :2, 3:]) and torch.equal(
        squeezed[0, 2], image[0, 0, 2:, :3]
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("name", ["he", "he-large"])
def test_int8_finds_what_the_network_of_a_gpu_does(name, dtype):
    model = load_model(name)
    side_px, mpp = model.patch_px * model.detail, model.mpp / model.detail
    patch = stain(draw_nuclei((side_px, side_px), mpp=mpp), mpp=mpp)[None]
    network = folded(storage.read_model(model_path(name))).to(dtype)
    exact, rounded = (
        model.decode(maps[0]).labels
        for maps in (network(torch.tensor(patch))[0].numpy(), model.predict(patch).maps)
    )
    assert exact.max() == rounded.max() and score(exact, rounded)["pq"] > 0.96


@pytest.mark.parametrize("name", ["he", "he-open"])
@pytest.mark.parametrize("strength", [0.25, 1, 2.5])
def test_int8_clips_neither_pale_nor_dark_tissue(labels, name, strength):
    patch = stain(labels[:256, :256], mpp=0.5, tissue=strength)[None]
    maps, types = folded(storage.read_model(model_path(name)))(torch.tensor(patch))
    rounded = load_model(name).predict(patch)
    assert np.abs(rounded.maps - maps.numpy()).mean() < 0.12
    assert np.abs(rounded.types - types.numpy()).mean() < 0.12 * max(1, types.std().item())


@pytest.mark.parametrize(("kind", "least"), [(DISTANCE, 0.93), (OFFSETS, 1)])
def test_touching_nuclei_are_parted_by_the_maps_alone(kind, least):
    labels = np.zeros((40, 60), int)
    labels[disk((20, 20), 10)], labels[disk((20, 36), 10)] = 1, 2
    maps = true_maps(target_maps(labels, mpp=0.5), kind)
    assert score(labels, decode(maps, Thresholds(), mpp=0.5).labels)["pq"] >= least
    assert decode(maps[:1], Thresholds(), mpp=0.5).labels.max() == 1


@pytest.mark.parametrize("seed", range(3))
def test_offsets_part_a_sheet_of_nuclei_with_no_gaps(seed):
    seeds = np.random.default_rng(seed).integers(-3, 4, (2, 9, 14)) + 12 * np.indices((9, 14)) + 8
    cells = KDTree(seeds.reshape(2, -1).T).query(np.moveaxis(np.indices((112, 172)), 0, 2))[1] + 1
    labels = np.pad(cells, 2)
    found = decode(true_maps(target_maps(labels, mpp=0.5), OFFSETS), Thresholds(), mpp=0.5).labels
    assert found.max() == labels.max() and score(labels, found)["pq"] > 0.99


@pytest.mark.parametrize("kind", [DISTANCE, OFFSETS])
@pytest.mark.parametrize("seed", range(3))
def test_any_maps_decode_to_whole_nuclei_that_hold_their_anchors(seed, kind):
    maps = 8 * ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(kind, 120, 120)), (0, 2, 2)
    )
    found = decode(maps.round(1), Thresholds(min_score=0.5), mpp=0.5)  # rounding makes ties
    assert found.labels[tuple(found.anchors.T)].tolist() == list(range(1, found.labels.max() + 1))
    assert len(found.anchors) > 9 and found.anchors.tolist() == sorted(found.anchors.tolist())
    for label in range(1, found.labels.max() + 1):
        own = found.labels == label
        assert (
            ndimage.label(own)[1] == 1
            and (ndimage.binary_fill_holes(own, np.ones((3, 3))) == own).all()
        )


def test_each_shipped_model_is_small_and_has_a_card():
    assert shipped_models() == ["compositional", "dapi", "he", "he-large", "he-open", "paper"]
    for path in map(model_path, shipped_models()):
        card = path.with_suffix(".md").read_text("utf-8")
        assert (
            path.stat().st_size <= (15e6 if path.stem == "he-large" else 5e6)
            and "ostrich train" in card
            and "Licence" in card
        )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_a_model_runs_no_code_from_it(tmp_path):
    (tmp_path / "m.safetensors").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    with pytest.raises(ModelError, match="not an Ostrich model"):
        load_model(tmp_path / "m.safetensors")
    assert not (tmp_path / "ran").exists()


def test_a_model_of_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        storage.write_model(tmp_path / "m", storage.read_model(model_path("compositional")))
    with pytest.raises(ModelError, match="newer Ostrich"):
        load_model(tmp_path / "m")
