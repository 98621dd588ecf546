"""What a model is apart from its weights, as recipes and model files state it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

PATCH_PX, HALO_PX = 256, 12  # unless a model states its own
LOGIT_GAIN = 4.0  # the foreground map times this is a logit
OFFSET_GAIN = 8.0  # the offset maps times this are pixels
# The kinds of map, by their number: the foreground alone; with the distance to the outline; or with
# the offset to the nucleus's centre in rows and in columns.
BINARY, DISTANCE, OFFSETS = 1, 2, 3
CELL_TYPES = ("epithelial", "immune", "stromal")
TYPE_STRIDE_PX = 4  # how many times coarser the maps of those types are than the others


@dataclass(frozen=True)
class Topology:
    """The shape of a generator: one entry of `hidden` and `couplings` per level, finest first.

    The image is padded with zeros, so that squeezing it by 2 gives `width` channels. Each further
    level works on half the channels of the level above, squeezed by 2 again.
    """

    image_channels: int
    width: int
    hidden: list[int]
    couplings: list[list[int]]  # how many before and after the inner level
    map_channels: int = DISTANCE
    squeeze: str = "checkerboard"  # or "quadrants", for the first level

    def __post_init__(self) -> None:
        if self.squeeze not in ("checkerboard", "quadrants") or self.map_channels not in (1, 2, 3):
            raise ValueError("`squeeze` is checkerboard or quadrants, and `map_channels` 1, 2 or 3")
        if self.width % 4 or self.width < 16 or len(self.hidden) != len(self.couplings):
            raise ValueError("`width` is 16, 20, 24...; `hidden` and `couplings` are equally long")

    @property
    def stride_px(self) -> int:
        """The sides of the maps must be multiples of this."""
        return 1 << len(self.hidden)

    @property
    def detail(self) -> int:
        """How many times finer the image is than the maps."""
        return 1

    @property
    def rest_channels(self) -> int:
        return self.width // 4 - self.map_channels


@dataclass(frozen=True)
class UNetTopology:
    """The shape of a U-Net on the first stages of a ResNet-18."""

    image_channels: int
    blocks: list[int]  # how many in each stage
    decoder: list[int]  # the channels beside the stem, then beside each stage but the last
    map_channels: int = OFFSETS

    def __post_init__(self) -> None:
        if len(self.blocks) != len(self.decoder) or self.map_channels not in (1, 2, 3):
            raise ValueError("`blocks` and `decoder` are equally long; `map_channels` is 1, 2 or 3")

    @property
    def stride_px(self) -> int:
        return 1 << len(self.blocks)

    @property
    def detail(self) -> int:
        return 2

    @property
    def rest_channels(self) -> int:
        return self.decoder[0]


def topology_class(fields: dict[str, Any]) -> type[Topology | UNetTopology]:
    return UNetTopology if "blocks" in fields else Topology


@dataclass(frozen=True)
class Thresholds:
    """How maps become nuclei.

    Nuclei are parted along the valleys of a height. That is the distance map, which is 0 on an
    outline and 1 in the middle, or the logarithm of the number of offsets that end on a pixel.
    """

    prominence: float = 0.17  # how far it must dip between two nuclei
    core: float = 0.6  # above this distance, no dip parts a nucleus
    min_area_um2: float = 5.0
    min_score: float = 0.7
    growth: float = 0.0  # is added to the foreground's logit, which moves all outlines outwards


@dataclass(frozen=True)
class ModelSpec:
    """`mpp`, `patch_px` and `halo_px` are those of the maps, on which nuclei are also measured."""

    mpp: float
    topology: Topology | UNetTopology
    thresholds: Thresholds = Thresholds()
    patch_px: int = PATCH_PX
    halo_px: int = HALO_PX  # the margin of a patch whose maps are not used
    gamma: float = 1.0  # the network sees the image to this power; below 1, dim nuclei stand out

    def __post_init__(self) -> None:
        if not self.gamma > 0:
            raise ValueError("a model's `gamma` is above 0")
        if self.patch_px % self.topology.stride_px or not 0 <= 4 * self.halo_px <= self.patch_px:
            raise ValueError(
                f"a model's `patch_px` is a multiple of {self.topology.stride_px}, "
                "and at least four times `halo_px`"
            )

    def header(self) -> dict[str, Any]:
        """As a model file states it."""
        topology = self.topology
        return asdict(self) | {"channels": topology.image_channels, "detail": topology.detail}

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        topology, thresholds = fields["topology"], fields["thresholds"]
        return cls(
            float(fields["mpp"]),
            topology_class(topology)(**topology),
            Thresholds(**thresholds),
            fields["patch_px"],
            fields["halo_px"],
            fields["gamma"],
        )
