"""tile: finds a slide's tissue and lists the patches that touch it."""

import math
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import ostrich
from ostrich.errors import SlideError
from ostrich.models.catalogue import DEFAULT_MODELS, model_hash, model_path
from ostrich.models.storage import read_model
from ostrich.segmentation.grid import Grid
from ostrich.slides.artefacts import overview_artefacts
from ostrich.slides.coverage import region_mask
from ostrich.slides.identity import stamp
from ostrich.slides.masks import Mask, grown
from ostrich.slides.opening import open_source
from ostrich.slides.overview import Survey, overview_frame
from ostrich.slides.regions import class_borders, read_regions
from ostrich.slides.slide import Frame, pixel_size, plausible
from ostrich.slides.survey import survey
from ostrich.stains import HE
from ostrich.study.task import Task
from ostrich.workflow.freshness import METHOD, Freshness, cell_reach, dependencies
from ostrich.workflow.tiling import Decisions, write_tiling

_MARGIN_PX = 3  # of the overview: room for a nucleus at the edge of the tissue
_CONTEXT_PX = 12  # around regions: the neighbours that bound their cells and tell their types
_THUMBNAIL_PX = 1000


def run(task: Task, threads: int) -> None:
    freshness, path = Freshness(task), Path(task.slide)
    if freshness.resumable():
        return
    source = open_source(path)
    slide_hash = freshness.slide_hash(remember=True)
    slide = Frame.of(source, pixel_size(source, task.mpp, task.own_mpp))
    regions = read_regions(Path(task.regions), slide) if task.regions else []
    stamped, seen, coarse = (
        stamp(path),
        survey(source, slide, threads, stain=task.stain, channel=task.channel),
        overview_frame(slide),
    )
    modality = seen.reading.modality
    model = task.model or DEFAULT_MODELS[modality]
    header = read_model(model_path(model)).header
    if header["channels"] != len(seen.reading.channels):
        raise SlideError(
            f"it is a {modality} slide, which the model {model} is not made for. "
            f"Leave `model` unset, or give this slide {DEFAULT_MODELS[modality]} in a sheet."
        )
    if not (task.own_mpp or plausible(source.mpp)):
        from ostrich.models.loading import load_model  # most slides need no model here
        from ostrich.segmentation.scale import doubt_pixel_size

        doubt_pixel_size(source, slide, seen, load_model(DEFAULT_MODELS[modality]))
    frame, wanted = slide.at_mpp(header["mpp"]), seen.tissue
    grid = Grid(header["patch_px"], header["halo_px"])
    cell_um = cell_reach(task, seen.reading.stains.names if seen.reading.stains else None)
    if regions:
        inside = region_mask(np.array([one.geometry for one in regions]), coarse)
        wanted = wanted & grown(inside, _CONTEXT_PX)
    decisions = Decisions(
        run=task.run,
        method=METHOD,
        version=ostrich.__version__,
        dependencies=dependencies(task, modality, states_mpp=plausible(source.mpp)),
        states_mpp=plausible(source.mpp),
        stamp=stamped,
        slide_hash=slide_hash,
        slide=_relative(path, freshness.result),
        model=model,
        model_hash=model_hash(model),
        frame=frame,
        overview=coarse,
        bounds=(source.bounds.column, source.bounds.row) if source.bounds else (0, 0),
        reading=seen.reading,
        channel_names=source.channels,
        ink_mm2=float(np.count_nonzero(seen.ink) * np.prod(coarse.grid_mpp) / 1e6),
        unreadable=[coarse.on_slide(box) for box in seen.lost],
        regions=[(one.name, one.classification, one.geometry.wkb_hex) for one in regions],
        grid=grid,
        cell_um=cell_um,
        model_licence=header["licence"],
        borders=[(name, one.wkb_hex) for name, one in class_borders(regions).items()],
    )
    thumbnail = Image.fromarray(
        seen.overview if modality == "brightfield" else seen.overview[..., 0]
    )
    thumbnail.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    margin_px = _MARGIN_PX + math.ceil(cell_um / min(coarse.grid_mpp))
    patches = _touched(grown(wanted, margin_px), coarse, frame, grid)
    patches[0, 0] |= not patches.any()  # a blank slide's empty table comes the way of any other
    write_tiling(freshness.next, decisions, _masks(seen, task), patches, thumbnail)


def _masks(seen: Survey, task: Task) -> dict[str, Mask]:
    spoiled, reading = dict(seen.spoiled), seen.reading
    if reading.glass and reading.stains and task.artefacts != "keep":
        eosin = reading.stains.names == HE.names
        spoiled |= overview_artefacts(seen.overview, reading.glass[1], seen.tissue, eosin=eosin)
    return {"tissue": seen.tissue} | {
        name: mask for name, mask in (spoiled | {"ink": seen.ink}).items() if mask.any()
    }


def _relative(slide: Path, result: Path) -> str:
    return os.path.relpath(slide, result) if slide.anchor == result.anchor else str(slide)


def _touched(mask: Mask, coarse: Frame, frame: Frame, grid: Grid) -> NDArray[np.bool_]:
    """For each patch of the frame's grid, whether its core meets the mask."""
    steps = (
        grid.core_px * frame.scale_y / coarse.scale_y,
        grid.core_px * frame.scale_x / coarse.scale_x,
    )
    for axis, (count, step) in enumerate(zip(grid.shape(frame.box), steps, strict=True)):
        starts = np.minimum(np.arange(count) * step, mask.shape[axis] - 1).astype(int)
        mask = np.logical_or.reduceat(mask, starts, axis)
    return mask
