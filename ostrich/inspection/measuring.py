"""`ostrich.measure`: the workflow's stages on one array or slide, without Snakemake."""

import tempfile
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import geopandas
import shapely
import tifffile

from ostrich.errors import SettingsError, SlideError
from ostrich.inspection.result import rectangle
from ostrich.models.devices import usable_cores
from ostrich.results import files
from ostrich.segmentation.arrays import checked_mpp, checked_pixels
from ostrich.study.paths import absolute, located
from ostrich.study.regions import assign_regions
from ostrich.study.settings import PER_SLIDE, checked
from ostrich.study.task import Task
from ostrich.workflow.freshness import read_json
from ostrich.workflow.in_process import measured

_FIGURES = "nuclei", "tissue_mm2", "artefact_mm2", "unreadable_mm2", "density_per_mm2", "stain"


def measure(
    image_or_path: Any,
    mpp: float | tuple[float, float] | None = None,
    region: Any = None,
    *,
    channel_names: list[str] | None = None,
    **settings: Any,
) -> geopandas.GeoDataFrame:
    """The table that a run writes as nuclei.parquet. Its `attrs` hold the main figures.

    An array is (rows, columns) or (rows, columns, channels), and needs `mpp`; fluorescence of
    several channels needs `channel_names` too. For a path, `mpp` replaces the file's own. `region`
    is x, y, width and height in level 0 pixels, or a shapely geometry. Other keywords are the
    run's settings, such as `model`, `stain`, `positive`, `types`, `cell_um` and `device`.
    """
    is_path = isinstance(image_or_path, str | PathLike)
    stated = checked(settings | ({"mpp": mpp} if is_path else {}), "ostrich.measure")
    device = stated.pop("device", None) or "auto"
    if unfit := sorted(stated.keys() - PER_SLIDE):
        raise SettingsError(f"ostrich.measure: `{unfit[0]}` is for a whole run. Leave it out.")
    if region is not None and stated.get("regions"):
        raise SettingsError("ostrich.measure: it has both `region` and `regions`. Give one.")
    if is_path and channel_names:
        raise SettingsError("ostrich.measure: a file names its own channels. Leave those out.")
    is_area = region is None or isinstance(region, shapely.Geometry)
    area = region if is_area else shapely.box(*rectangle(region))
    stated |= located(stated, Path.cwd())
    task = Task("", "", "", [], **stated)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = absolute(str(image_or_path)) if is_path else Path(folder, "image.ome.tif")
        if not is_path:
            _write(path, image_or_path, mpp, channel_names)
        [task], _ = assign_regions(
            [replace(task, name=path.name, slide=str(path), own_mpp=task.mpp)]
        )
        try:
            if task.problem:
                raise SlideError(task.problem)
            with measured(task, area, usable_cores(), device) as (result, _):
                nuclei = geopandas.read_parquet(result / files.TABLE)
                summary = read_json(result / files.SUMMARY)
        except SlideError as error:
            raise SlideError(f"{path if is_path else 'The image'}: {error}") from error
    if summary["unreadable"]:
        warnings.warn(f"{path}: a part could not be decoded, and is left out.", stacklevel=2)
    origin = {key: summary["provenance"][key] for key in ("model", "model_licence")}
    nuclei.attrs = {key: summary[key] for key in _FIGURES} | origin
    return nuclei


def _write(path: Path, image: Any, mpp: Any, names: list[str] | None) -> None:
    pixels, (x, y) = checked_pixels(image, len(names) if names else None), checked_mpp(mpp)
    stated: dict[str, Any] = {"PhysicalSizeX": x, "PhysicalSizeY": y}
    if is_rgb := not names and pixels.shape[2] == 3:
        stated["axes"] = "YXS"
    else:
        pixels = pixels.transpose(2, 0, 1)
        stated |= {"axes": "CYX"} | ({"Channel": {"Name": [*map(str, names)]}} if names else {})
    kind = "rgb" if is_rgb else "minisblack"
    tifffile.imwrite(path, pixels, photometric=kind, tile=(256, 256), metadata=stated)
