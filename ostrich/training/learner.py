"""One step of training: a batch, the recipe's loss terms, and the update of the weights."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ostrich.datasets.examples import Example
from ostrich.datasets.split import Split
from ostrich.errors import SettingsError
from ostrich.models.generator import Mix
from ostrich.models.network_file import new_network
from ostrich.models.spec import Topology, UNetTopology
from ostrich.training.appearance import cut_edge, vary
from ostrich.training.muon import Muon
from ostrich.training.paired import paired_loss, type_loss
from ostrich.training.patches import PatchSource, Targets
from ostrich.training.precision import low_precision
from ostrich.training.pretrained import pretrained_unet
from ostrich.training.recipe import Recipe
from ostrich.training.targets import LOT, example_targets
from ostrich.training.unpaired import Unpaired
from ostrich.training.voronoi_otsu import voronoi_otsu

_WARM_UP, _COOL_DOWN = 0.02, 0.7  # the shares of the steps in which the rate rises and falls
Sources = dict[str, PatchSource]


def patch_sources(
    split: Split, mpp: float, device: torch.device, targets: Targets = example_targets
) -> Sources:
    sets = dict(split.training)
    sets["images"] = [  # their own labels go no further than here
        (
            [
                Example(one.image, voronoi_otsu(one.image, mpp=one.mpp), one.mpp, one.group)
                for one in own
            ],
            share,
        )
        for own, share in sets.get("images", ())
    ]
    return {
        use: PatchSource(
            own, mpp=mpp, device=device, targets=targets if use == "pairs" else example_targets
        )
        for use, own in sets.items()
        if own
    }


def _fresh(recipe: Recipe) -> nn.Module:
    topology = recipe.model.topology
    if recipe.pretrained and isinstance(topology, UNetTopology):
        return pretrained_unet(topology, recipe.pretrained)
    return new_network(topology)


class Learner:
    """A network, the running average of its weights that becomes the model, and their state."""

    def __init__(
        self,
        recipe: Recipe,
        sources: Sources,
        device: torch.device,
        *,
        start: nn.Module | None = None,
        types: nn.Module | None = None,
        unpaired: type[Unpaired] = Unpaired,
    ) -> None:
        if (
            set(sources) - {"pairs"} != ({"images", "maps"} if recipe.unpaired else set())
            or not sources
        ):
            raise SettingsError(
                "The recipe's data does not fit its terms. Paired training needs labelled images; "
                "`unpaired` needs a set with `use: images` and one with `use: maps`."
            )
        torch.manual_seed(recipe.seed)
        self.recipe, self.sources, self.device = recipe, sources, device
        topology = recipe.model.topology
        self.generator = start or _fresh(recipe)
        self.resumes = start is not None
        self.parts = nn.ModuleDict({"generator": self.generator})
        if types is not None:
            self.parts["types"] = types
        self.parts.to(device=device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.parts).eval()
        self.unpaired = None
        if recipe.unpaired:
            assert isinstance(topology, Topology)
            self.unpaired = unpaired(topology, recipe.unpaired, device)
        self._loss = torch.compile(self._paired_loss) if recipe.compiled else self._paired_loss
        self._rate, self._steps = (torch.zeros((), device=device) for _ in range(2))
        self._optimiser = Muon(self.parts.parameters(), self._rate, recipe.weight_decay)
        self._mixes = [module for module in self.generator.modules() if isinstance(module, Mix)]
        self._averages, self._weights = (
            [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
            for network in (self.average, self.parts)
        )

    @torch.no_grad()
    def draw(self, use: str, shape: tuple[int, int] | None = None) -> tuple[Tensor, Tensor]:
        """A batch in [-1, 1] as the network sees it, and its targets, as fine as the maps.

        `shape` is how many patches, and the side of their maps, if not the recipe's.
        """
        settings, model = self.recipe.augmentation, self.recipe.model
        count, patch_px = shape or (self.recipe.batch, self.recipe.patch_px)
        detail = model.topology.detail
        image, targets = self.sources[use].draw(count, patch_px, settings, detail)
        image, targets = cut_edge(image, targets, settings.edge)
        if use != "maps":
            image = vary(image, targets, settings, model.mpp / detail)
        if model.gamma != 1:  # as `toned` does, on the 256 levels that a slide gives
            image = ((255 * image).round() / 255) ** model.gamma
        if detail > 1:
            blended, named = F.avg_pool2d(targets[:, :LOT], detail), targets[:, LOT:]
            targets = torch.cat([blended, named[..., ::detail, ::detail]], 1)
        return (2 * image - 1).contiguous(memory_format=torch.channels_last), targets.contiguous()

    def _paired_loss(self, image: Tensor, targets: Tensor) -> Tensor:
        with low_precision(self.device):
            maps, rest = self.generator(image)
            logits = self.parts["types"](rest) if "types" in self.parts else None
        loss = paired_loss(maps, targets, self.recipe.loss)
        return (
            loss if logits is None else loss + self.recipe.loss.types * type_loss(logits, targets)
        )

    def _unpaired_loss(self, unpaired: Unpaired, progress: Tensor) -> Tensor:
        (image, rough), (_, real) = self.draw("images"), self.draw("maps")
        channels = self.recipe.model.topology.map_channels
        return unpaired.loss(
            self.generator, image, rough[:, :channels], real[:, :channels], progress
        )

    def step(self, progress: Tensor) -> Tensor:
        """`progress` runs from 0 to 1. Nothing here waits for a GPU, so that it can be replayed."""
        ramp = torch.minimum((progress + 1e-4) / _WARM_UP, (1 - progress) / _COOL_DOWN)
        self._rate.copy_(self.recipe.learning_rate * ramp.clamp(0, 1))
        self._optimiser.zero_grad()
        loss = torch.zeros_like(progress)
        if "pairs" in self.sources:
            loss += _propagated(self._loss(*self.draw("pairs")))
        if self.unpaired is not None:
            loss += _propagated(self._unpaired_loss(self.unpaired, progress))
            self.unpaired.step()
        self._optimiser.step()
        for mix in self._mixes:
            mix.orthogonalise()
        self._steps += 1
        moves = torch._foreach_sub(self._weights, self._averages)
        torch._foreach_mul_(moves, (20 / (self._steps + 20)).clamp(min=0.001))
        torch._foreach_add_(self._averages, moves)
        return loss

    def _parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        others = [] if self.unpaired is None else [self.unpaired, *self.unpaired.optimisers]
        return [self.parts, self.average, self._optimiser, *others]  # type: ignore[list-item]

    def state(self) -> list[Any]:
        return [self._steps, *(part.state_dict() for part in self._parts())]

    def restore(self, state: list[Any]) -> None:
        self._steps.copy_(state[0])
        for part, saved in zip(self._parts(), state[1:], strict=True):
            for group in saved.get("param_groups", ()):  # it may come from another kind of device
                group["capturable"] = self.device.type == "cuda"
            part.load_state_dict(saved)
        for group in self._optimiser.param_groups:
            group["lr"] = self._rate
        torch.manual_seed(self.recipe.seed + int(self._steps))


def _propagated(loss: Tensor) -> Tensor:
    loss.backward()
    return loss.detach()
