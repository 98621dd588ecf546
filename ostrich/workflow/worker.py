"""What dask runs for each block. Only paths and numbers travel."""

import threading
from functools import lru_cache
from pathlib import Path

from ostrich.errors import ModelError, SlideError
from ostrich.models.catalogue import model_hash
from ostrich.models.devices import choose_device
from ostrich.models.loading import load_model
from ostrich.segmentation.block import find_nuclei
from ostrich.slides.opening import open_source
from ostrich.slides.slide import View
from ostrich.workflow.block_table import block_table
from ostrich.workflow.block_tallies import block_tallies
from ostrich.workflow.parts import write_part
from ostrich.workflow.seam_files import SeamFiles
from ostrich.workflow.tiling import Tiling

_opening = threading.Lock()


@lru_cache(maxsize=2)
def _opened(slide: str, folder: str, run: str) -> tuple[Tiling, View]:
    tiling = Tiling(Path(folder))
    if tiling.decisions.run != run:
        raise SlideError("another run has begun on it. Run again.")
    if model_hash(tiling.decisions.model) != tiling.decisions.model_hash:
        raise ModelError(
            f"the model {tiling.decisions.model} is not the one that this run began with. "
            "Give all workers the same Ostrich and the same model, and run again."
        )
    return tiling, tiling.reading.view(open_source(Path(slide)), tiling.frame)


def segment_block(slide: str, folder: str, run: str, index: int, kind: str, seat: int) -> None:
    """`run` is the one that made the tiling, and `kind` is cpu or cuda."""
    with _opening:
        tiling, view = _opened(slide, folder, run)
        device = choose_device(kind, seat)
    model, block = load_model(tiling.decisions.model, device), tiling.blocks[index]
    seams = SeamFiles(tiling.seams) if kind == "cpu" else None  # a GPU need not wait for a disk
    found = find_nuclei(block, view, model, tiling.reading, seams)
    table, notes = block_table(found, block, view, tiling, model.score_name)
    notes |= {"device": model.device, "precision": model.precision}
    if not tiling.keeps_artefacts:
        notes["tallies"] = block_tallies(found.seen, block, tiling)
    write_part(tiling.part(block, kind), table, notes)
