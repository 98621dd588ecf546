"""What `tile` decides about a slide, for every later stage."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from ostrich.atomic import write_json, writing
from ostrich.segmentation.grid import Block, Grid
from ostrich.slides.artefacts import REASONS
from ostrich.slides.masks import Mask, grown
from ostrich.slides.reading import Reading
from ostrich.slides.regions import Region, whole_slide
from ostrich.slides.slide import Frame

_SURVEYED, _ARTEFACTS = "tissue.npz", "artefacts.npz"
_UNSTATED = {"block_px": 3750}  # in the grids of results before release 0.3.0


@dataclass(frozen=True)
class Decisions:
    run: str
    method: int
    version: str
    dependencies: dict[str, Any]
    states_mpp: bool
    stamp: str
    slide_hash: str
    slide: str  # its path relative to its results
    model: str
    model_hash: str
    frame: Frame  # with the model's grid
    overview: Frame
    bounds: tuple[int, int]  # (x, y) of the frame's corner in the file
    reading: Reading
    channel_names: tuple[str, ...]
    ink_mm2: float
    unreadable: list[list[float]]  # x, y, width, height in level 0 pixels
    regions: list[tuple[str, str, str]]  # name, class, and the geometry as WKB
    grid: Grid
    # Results of release 0.1.0 lack these.
    cell_um: float | None = None
    model_licence: str = ""
    borders: list[tuple[str, str]] = field(default_factory=list)  # each class as drawn, as WKB


def _write_arrays(path: Path, masks: dict[str, Mask], **others: Any) -> None:
    arrays: dict[str, Any] = others | {name: np.packbits(one, 1) for name, one in masks.items()}
    with writing(path) as unfinished, unfinished.open("wb") as file:
        np.savez_compressed(file, **arrays)


def write_tiling(
    folder: Path,
    decisions: Decisions,
    masks: dict[str, Mask],
    patches: NDArray,
    thumbnail: Image.Image,
) -> None:
    """`masks` has `tissue` and `ink`, and any of `REASONS`."""
    reading = decisions.reading
    with writing(folder) as unfinished:
        (unfinished / "parts").mkdir(parents=True)
        light = {"light": reading.light.cells} if reading.light else {}
        _write_arrays(unfinished / _SURVEYED, masks, patches=patches, **light)
        thumbnail.save(unfinished / "thumbnail.jpg", quality=85)
        fields = asdict(replace(decisions, reading=replace(reading, light=None)))
        fields["fingerprint"] = fields.pop("slide_hash")  # as results of format 1 name it
        write_json(unfinished / "plan.json", fields | {"reading": reading.fields()})


class Tiling:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        fields = {"slide": "", "grid": {}} | json.loads((folder / "plan.json").read_bytes())
        fields["slide_hash"] = fields.pop("fingerprint")
        parts = {name: Frame(**fields[name]) for name in ("frame", "overview")}
        cells = self._array("light") if fields["reading"].get("light") else None
        reading, grid = Reading.parse(fields["reading"], cells), Grid(**_UNSTATED | fields["grid"])
        self.decisions = Decisions(**fields | parts | {"reading": reading, "grid": grid})
        self.frame, self.reading = self.decisions.frame, self.decisions.reading
        self.keeps_artefacts = self.decisions.dependencies.get("artefacts") == "keep"

    def _array(self, name: str) -> NDArray:
        with np.load(self.folder / _SURVEYED) as arrays:
            return arrays[name]

    def masks(self, names: Iterable[str], file: str = _SURVEYED) -> dict[str, Mask]:
        """Those that there are, on the overview's grid."""
        if not (self.folder / file).exists():
            return {}
        columns = self.decisions.overview.box.columns
        with np.load(self.folder / file) as arrays:
            return {
                n: np.unpackbits(arrays[n], 1, columns).view(bool) for n in names if n in arrays
            }

    @cached_property
    def tissue(self) -> Mask:
        """With its artefacts."""
        return self.masks(["tissue"])["tissue"]

    @cached_property
    def artefacts(self) -> dict[str, Mask]:
        """What is left out, by its reason, once `segment` is done. No two overlap."""
        return self.masks(REASONS, _ARTEFACTS)

    def write_artefacts(self, found: dict[str, Mask]) -> None:
        taken, masks = np.zeros_like(self.tissue), {}
        for reason in (one for one in REASONS if one in found):
            if (own := found[reason] & ~taken & grown(self.tissue, 2)).any():
                masks[reason], taken = own, taken | own
        _write_arrays(self.folder / _ARTEFACTS, masks)

    @cached_property
    def counted(self) -> Mask:
        """The tissue without its artefacts."""
        return reduce(lambda tissue, mask: tissue & ~mask, self.artefacts.values(), self.tissue)

    @cached_property
    def blocks(self) -> list[Block]:
        return self.decisions.grid.blocks(self.frame.box, self._array("patches"))

    @cached_property
    def regions(self) -> list[Region]:
        return [
            Region(name, kind, shapely.from_wkb(wkb)) for name, kind, wkb in self.decisions.regions
        ]

    @cached_property
    def domain(self) -> shapely.Geometry:
        """Where nuclei count."""
        geometries = [region.geometry for region in self.regions] or [whole_slide(self.frame)]
        return geometries[0] if len(geometries) == 1 else shapely.union_all(geometries)

    def readable(self, geometries: Any) -> Any:
        """Those parts of them that could be decoded."""
        return (
            geometries
            if self.unreadable.is_empty
            else shapely.difference(geometries, self.unreadable)
        )

    @cached_property
    def outcome(self) -> dict[str, Any]:
        """What `segment` adds when it is done."""
        return json.loads((self.folder / "outcome.json").read_bytes())

    @cached_property
    def unreadable(self) -> shapely.Geometry:
        x, y, width, height = np.reshape(self.outcome["unreadable"], (-1, 4)).T
        return shapely.union_all(shapely.box(x, y, x + width, y + height))

    def part(self, block: Block, kind: str | None = None) -> Path:
        """Its name ties a part to this tiling and to one `kind` of device, and so to one precision.

        A late worker of another run can thus neither replace a part nor pass its own off as one.
        """
        name = f"{block.name}-{self.decisions.run}-{kind or self.outcome['parts']}.arrow"
        return self.folder / "parts" / name

    @property
    def seams(self) -> Path:
        """The folder of the maps that blocks on CPUs leave for their neighbours."""
        return self.folder / "parts" / f".seams-{self.decisions.run}"
