"""What `tile` decides about a slide, for every later stage."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from ostrich.atomic import write_json, writing
from ostrich.segmentation.grid import Block, Grid
from ostrich.slides.reading import Reading
from ostrich.slides.regions import Region, whole_slide
from ostrich.slides.slide import Frame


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


def write_tiling(
    folder: Path, decisions: Decisions, tissue: NDArray, patches: NDArray, thumbnail: Image.Image
) -> None:
    with writing(folder) as unfinished:
        (unfinished / "parts").mkdir(parents=True)
        np.savez_compressed(
            unfinished / "tissue.npz", tissue=np.packbits(tissue, 1), patches=patches
        )
        thumbnail.save(unfinished / "thumbnail.jpg", quality=85)
        fields = asdict(decisions)
        fields["fingerprint"] = fields.pop("slide_hash")  # as results of format 1 name it
        write_json(unfinished / "plan.json", fields)


class Tiling:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        fields = {"slide": "", "grid": {}} | json.loads((folder / "plan.json").read_bytes())
        fields["slide_hash"] = fields.pop("fingerprint")
        parts = {name: Frame(**fields[name]) for name in ("frame", "overview")}
        reading, grid = Reading.parse(fields["reading"]), Grid(**fields["grid"])
        self.decisions = Decisions(**fields | parts | {"reading": reading, "grid": grid})
        self.frame, self.reading = self.decisions.frame, self.decisions.reading

    @cached_property
    def tissue(self) -> NDArray[np.bool_]:
        """On the overview's grid."""
        with np.load(self.folder / "tissue.npz") as arrays:
            return np.unpackbits(arrays["tissue"], 1, self.decisions.overview.box.columns).view(
                bool
            )

    @cached_property
    def blocks(self) -> list[Block]:
        with np.load(self.folder / "tissue.npz") as arrays:
            return self.decisions.grid.blocks(self.frame.box, arrays["patches"])

    @cached_property
    def regions(self) -> list[Region]:
        return [
            Region(name, kind, shapely.from_wkb(wkb)) for name, kind, wkb in self.decisions.regions
        ]

    @cached_property
    def domain(self) -> shapely.Geometry:
        """Where nuclei count."""
        geometries = [region.geometry for region in self.regions] or [whole_slide(self.frame)]
        return shapely.union_all(geometries)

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
