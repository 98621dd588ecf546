"""The methods of the paper's comparison, each as a change of the recipe `paper`."""

from dataclasses import replace

import torch

from benchmarks.paper.networks import Cycles, UNet
from ostrich.datasets.split import DataSet
from ostrich.training.recipe import Recipe, read_recipe

PUBLISHED = {  # Tables I, III and IV: Dice, Jaccard, precision, recall; millions of parameters
    "Ostrich": "0.788 / 0.642 / 0.814 / 0.764; 7.271",
    "Without the regulariser": "0.762 / 0.607 / 0.792 / 0.734",
    "Checkerboard squeeze": "0.772 / 0.630 / 0.785 / 0.759",
    "OT-CycleGAN": "0.767 / 0.615 / 0.804 / 0.733; 4.353",
    "CycleGAN": "0.754 / 0.599 / 0.765 / 0.744; 18.035",
    "Asym-CycleGAN": "0.784 / 0.639 / 0.807 / 0.762; 27.053",
    "U-Net, paired": "0.646 / 0.446 / 0.625 / 0.668",
    "Binary maps": "0.810 / 0.747 / 0.818 / 0.803",
}
_OTHER_SETS = [
    DataSet(f"{name}/train/manifest.csv", share, use=use)
    for name, share in {"consep": 0.4, "tnbc": 0.2, "nuinsseg": 0.4}.items()
    for use in ("images", "maps")
]


def methods(paper: Recipe) -> dict[str, tuple[Recipe, dict]]:
    """Each one's recipe, and what its learner gets besides."""

    def changed(recipe: Recipe, topology: dict | None = None, **terms: float) -> Recipe:
        model = replace(recipe.model, topology=replace(recipe.model.topology, **topology or {}))
        return replace(recipe, model=model, unpaired=replace(recipe.unpaired, **terms))

    printed, checkerboard = (
        changed(paper, {"squeeze": squeeze}) for squeeze in ("quadrants", "checkerboard")
    )
    paired = replace(checkerboard, unpaired=None, learning_rate=Recipe.learning_rate)
    deeper = replace(read_recipe("he").model.topology, map_channels=2)
    finer = replace(paper.model, mpp=0.25, topology=deeper)
    torch.manual_seed(paper.seed)
    return {
        "Ostrich": (printed, {}),
        "Without the regulariser": (changed(printed, ssim=0), {}),
        "Checkerboard squeeze": (checkerboard, {}),
        "OT-CycleGAN": (changed(printed, embedding=0), {}),
        "CycleGAN": (changed(checkerboard, embedding=0), {"start": UNet(3, 2), "unpaired": Cycles}),
        "Asym-CycleGAN": (checkerboard, {"start": UNet(3, 2), "unpaired": Cycles}),
        "Without the critic": (changed(checkerboard, critic=0, embedding=0), {}),
        "Binary maps": (changed(checkerboard, {"map_channels": 1}), {}),
        "More unpaired data": (replace(checkerboard, data=paper.data + _OTHER_SETS), {}),
        "Larger, at 40×": (
            replace(checkerboard, model=finer, patch_px=paper.patch_px * 3 // 2),
            {},
        ),
        "Ostrich, paired": (paired, {}),
        "U-Net, paired": (paired, {"start": UNet(3, 2)}),
    }
