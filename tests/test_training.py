"""Metrics, recipes, and the loop with each kind of term."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from benchmarks.exact import ExactTraining
from benchmarks.paper import conic
from benchmarks.paper.methods import methods
from ostrich.datasets.examples import Example
from ostrich.datasets.split import DataSet, Split, own_split
from ostrich.demo import draw_nuclei, stain
from ostrich.errors import SettingsError
from ostrich.evaluation.metrics import score
from ostrich.models.catalogue import model_path
from ostrich.models.generator import Generator
from ostrich.models.network_file import unpack_network
from ostrich.models.spec import ModelSpec, Thresholds, Topology
from ostrich.models.storage import read_model
from ostrich.models.tone import toned
from ostrich.training import loop, ssim
from ostrich.training.critic import Critic
from ostrich.training.learner import Learner, patch_sources
from ostrich.training.paired import paired_loss
from ostrich.training.recipe import (
    SHIPPED,
    LossWeights,
    Recipe,
    UnpairedTerms,
    read_fields,
    read_recipe,
)
from ostrich.training.targets import target_maps
from ostrich.training.teaching import Teacher
from ostrich.training.unpaired import Unpaired
from ostrich.training.validation import merit, says
from tests.running import ROOT

CPU = torch.device("cpu")
TINY = Recipe(
    ModelSpec(0.5, Topology(3, 16, [16, 16], [[1, 1], [1, 1]]), Thresholds(min_score=0.5)),
    60,
    4,
    patch_px=32,
    learning_rate=0.02,
    validations=2,
)


def drawn(count):
    labels = [draw_nuclei((96, 96), mpp=0.5, seed=seed) for seed in range(count)]
    return [Example(stain(one, mpp=0.5), one, 0.5, str(n)) for n, one in enumerate(labels)]


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)


def training(recipe, folder, uses=("pairs",), kind=ExactTraining, device=CPU, **extras):
    split = Split()
    for use in uses:
        split.add(DataSet("drawn", 1, ["0"], use), drawn(4))
    learner = Learner(recipe, patch_sources(split, 0.5, device), device, **extras)
    return kind(learner, split.validation, folder)


def test_metrics_of_a_known_case():
    truth = np.array([[1, 1, 1, 1, 0, 2, 2, 0, 0, -1]])
    found = np.array([[7, 7, 7, 0, 0, 0, 0, 0, 3, 3]])
    expected = {
        "dice": 0.6,
        "jaccard": 3 / 7,
        "precision": 0.75,
        "recall": 0.5,
        "aji": 3 / 7,
        "pq": 0.375,
        "f1": 0.5,
        "outline_error": -0.25,
    }
    assert score(truth, found) == pytest.approx(expected)


def test_metrics_match_the_independent_tool(shared, labels):
    from benchmarks.workbench import Workbench

    found = np.roll(labels, (2, 4), (0, 1)) // 2
    expected = Workbench(shared, shared).tool("score_results").score(labels.ravel(), found.ravel())
    assert {name: score(labels, found)[name] for name in expected} == pytest.approx(expected)


def test_ssim_matches_scikit_image():
    a, b = np.random.default_rng(0).random((2, 30, 30))
    expected = structural_similarity(
        a, b, data_range=1, K1=ssim.K1, K2=ssim.K2, use_sample_covariance=False
    )
    assert ssim.ssim(
        torch.tensor(a)[None, None], torch.tensor(b)[None, None]
    ).item() == pytest.approx(expected)


@pytest.mark.parametrize("map_channels", [1, 2, 3])
def test_nothing_outside_a_box_counts_as_background(map_channels):
    labels = draw_nuclei((64, 64), mpp=0.5)
    labels[:, 32:] = -1
    targets = torch.tensor(target_maps(labels, mpp=0.5)).permute(2, 0, 1)[None] / 255
    maps = torch.zeros(1, map_channels, 64, 64, requires_grad=True)
    paired_loss(maps, targets, LossWeights()).backward()
    assert maps.grad[..., :30].abs().sum() > 0 and not maps.grad[..., 36:].any()


def test_paired_training_learns_stays_invertible_and_resumes(tmp_path, monkeypatch, device):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", 0)
    stopped = training(TINY, tmp_path)
    step = stopped.learner.step

    def until_stopped(progress):
        if stopped.step == 20:
            raise KeyboardInterrupt
        return step(progress)

    monkeypatch.setattr(stopped.learner, "step", until_stopped)
    with pytest.raises(KeyboardInterrupt):
        stopped.run()
    monkeypatch.undo()
    resumed = training(TINY, tmp_path, device=device)
    assert resumed.step == 20
    resumed.run()
    assert [entry["step"] for entry in resumed.history] == [30, 60]
    assert resumed.best()["validation"]["drawn"]["dice"] > 0.8
    image, generator = torch.rand(1, 3, 32, 32), resumed.kept["generator"].cpu()
    torch.testing.assert_close(generator.inverse(*generator(image)), image, atol=1e-3, rtol=0)


@pytest.mark.parametrize("map_channels", [1, 2])
def test_unpaired_training_learns_both_kinds_of_map(tmp_path, map_channels, device):
    model = replace(TINY.model, topology=replace(TINY.model.topology, map_channels=map_channels))
    recipe = replace(TINY, model=model, unpaired=UnpairedTerms(hidden=8), choose_by="dice")
    run = training(recipe, tmp_path, ("images", "maps"), device=device)
    before = run.scores(run.kept)
    run.run()
    assert run.best()["validation"]["drawn"]["dice"] > 0.7 > before["drawn"]["dice"]


def test_a_teacher_can_stand_in_for_the_labels(tmp_path):
    file, split = read_model(model_path("he")), Split()
    teacher = Teacher(unpack_network(file), ModelSpec.parse(file.header), 1)
    split.add(
        DataSet("wrong", 1),
        [replace(one, labels=np.roll(one.labels, 15, (0, 1))) for one in drawn(3)],
    )
    learner = Learner(TINY, patch_sources(split, 0.5, CPU, teacher.targets), CPU)
    run = loop.Training(learner, {"drawn": drawn(1)}, tmp_path)
    run.run()
    assert run.best()["validation"]["drawn"]["dice"] > 0.75


def test_unpaired_images_never_see_their_labels():
    true, wrong = Split(), Split()
    true.add(DataSet("a", 1, use="images"), drawn(1))
    wrong.add(
        DataSet("a", 1, use="images"), [replace(one, labels=one.labels.T) for one in drawn(1)]
    )
    first, second = (patch_sources(one, 0.5, CPU)["images"] for one in (true, wrong))
    assert torch.equal(first.blended, second.blended) and torch.equal(first.exact, second.exact)


def test_a_network_trains_on_the_tones_that_it_will_be_shown():
    def levels(gamma):
        recipe, split = replace(TINY, model=replace(TINY.model, gamma=gamma)), Split()
        split.add(DataSet("a", 1), drawn(1))
        image, _ = Learner(recipe, patch_sources(split, 0.5, CPU), CPU).draw("pairs")
        return (127.5 * (image + 1)).round().byte().numpy()

    assert np.abs(levels(0.5).astype(int) - toned(levels(1), 0.5)).mean() < 0.01


def test_a_small_validation_set_does_not_outvote_a_large_one():
    shares = says({"large": drawn(1) * 25, "small": drawn(1)})
    first, second = (
        merit({"large": {"pq": large}, "small": {"pq": small}}, shares, "pq")
        for large, small in ((0.62, 0.5), (0.6, 0.56))
    )
    assert first > second and shares["large"] == pytest.approx(5 / 6, abs=0.01)


def test_the_critics_layers_stay_normalised():
    critic = Critic(2, 4, 8)
    for parameter in critic.parameters():
        parameter.data *= 50
    for _ in range(30):
        critic(torch.rand(1, 2, 32, 32), torch.rand(1, 4, 8, 8))
    for layer in (one for one in critic.modules() if isinstance(one, torch.nn.Conv2d)):
        assert torch.linalg.matrix_norm(layer.weight.flatten(1), 2).item() == pytest.approx(
            1, abs=0.05
        )


def test_early_stopping_keeps_the_best_weights(tmp_path, monkeypatch):
    merits, seen = iter([0.1, 0.6, 0.5, 0.4, 0.9]), []

    def scores(_, parts):
        seen.append(parts["generator"].levels.entry.weight.clone())
        return {"drawn": {"pq": next(merits)}}

    monkeypatch.setattr(ExactTraining, "scores", scores)
    run = training(replace(TINY, steps=10, validations=10, patience=2), tmp_path)
    run.run()
    assert run.step == 4 and torch.equal(run.kept["generator"].levels.entry.weight, seen[1])


@pytest.mark.parametrize("name", methods(read_recipe("paper")))
def test_every_method_of_the_comparison_trains_and_validates(tmp_path, name, device):
    paper = replace(read_recipe("paper"), steps=5, batch=2, validations=1)
    recipe, extras = methods(paper)[name]
    uses = ("images", "maps") if recipe.unpaired else ("pairs",)
    run = training(recipe, tmp_path, uses, device=device, **extras)
    before = [one.clone() for one in run.learner.generator.parameters()]
    run.run()
    assert [entry["step"] for entry in run.history][-1:] == [5]
    assert not all(map(torch.equal, before, run.learner.generator.parameters(), strict=True))


def test_the_published_recipe_has_the_published_size():
    recipe = read_recipe("paper-published")
    networks = (
        Generator(recipe.model.topology),
        Unpaired(recipe.model.topology, recipe.unpaired, CPU),
    )
    assert (
        round(sum(one.numel() for network in networks for one in network.parameters()), -3)
        == 7_271_000
    )
    assert (recipe.patch_px, recipe.model.mpp) == (256, 0.25)


def test_no_shipped_recipe_reads_test_data():
    for name in {path.stem for path in SHIPPED.glob("*.yaml")} - {"fine-tune"}:
        for entry in (DataSet(**one) for one in read_fields(name)["data"]):
            assert "/test/" not in entry.manifest
            assert "/validation/" not in entry.manifest or not float(entry.share)
            assert (entry.only or {}).get("paper_split") != "test"


def test_the_conic_recipe_trains_on_arrays_of_its_shape(tmp_path):
    examples = drawn(20)
    np.save(tmp_path / "images.npy", [one.image for one in examples])
    np.save(tmp_path / "labels.npy", [np.dstack([one.labels, one.labels > 0]) for one in examples])
    (tmp_path / "patch_info.csv").write_text(
        "patch_info\n" + "".join(f"crag_{n // 2}-{n:04d}\n" for n in range(20))
    )
    conic.convert(tmp_path, tmp_path / "out")
    recipe = replace(read_recipe(str(ROOT / "benchmarks/paper/conic.yaml")), batch=2, patch_px=32)
    split = recipe.split(tmp_path / "out")
    trained, held = split.training["maps"][0][0], split.validation["val.csv"]
    assert (len(trained), len(held)) == (12, 2) and not {one.group for one in trained} & {
        one.group for one in held
    }
    assert Learner(recipe, patch_sources(split, 0.5, CPU), CPU).step(torch.tensor(0.5)).isfinite()


@pytest.mark.parametrize(("count", "groups"), [(1, 1), (3, 1), (12, 6)])
def test_users_data_always_has_a_part_that_is_not_trained_on(count, groups):
    examples = [replace(one, group=str(n % groups)) for n, one in enumerate(drawn(count))]
    split = own_split(examples)
    parts = split.training["pairs"][0][0], split.validation["your data"]
    assert all(parts) and not {one.group for one in parts[0]} & {one.group for one in parts[1]}
    assert sum(one.labels.size for part in parts for one in part) == count * 96 * 96


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("stepz: 3", "`stepz` is unknown"),
        ("seed: many", "`seed` cannot be"),
        ("loss: {dice: -1}", "`dice`"),
        ("loss: {dice: nan}", "`dice`"),
        ("like: nothing", "`like`"),
        ("data: [{manifest: a.csv}]", "`share` is missing"),
        ("data: 3", "`data` cannot be"),
        ("model: {mpp: 1, topology: {image_channels: 1, blocks: [1]}}", "`decoder` is missing"),
        ("model: {mpp: 1, topology: {image_channels: 1, width: 16}}", "`hidden` is missing"),
        ("model: {mpp: 1, topology: 3}", "`topology` cannot be"),
        ("pretrained: resnet18", "is for a U-Net"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(tmp_path, line, words):
    (tmp_path / "r.yaml").write_text(line if line[:4] == "like" else f"like: dapi\n{line}")
    with pytest.raises(SettingsError, match=f"r.yaml.*{words}"):
        read_recipe(str(tmp_path / "r.yaml"))
