"""The task that dask runs for each block. Only paths and numbers travel."""

import threading
from functools import lru_cache
from pathlib import Path

from ostrich.errors import ModelError
from ostrich.models.catalogue import model_hash
from ostrich.models.devices import choose_device
from ostrich.models.loading import load_model
from ostrich.pipeline.block_table import block_table
from ostrich.pipeline.parts import write_part
from ostrich.pipeline.plan import Plan
from ostrich.segmentation.block import find_nuclei
from ostrich.slides.opening import open_source
from ostrich.slides.slide import View

_opening = threading.Lock()


@lru_cache(maxsize=2)
def _opened(slide: str, folder: str, _planned: str) -> tuple[Plan, View]:
    plan = Plan(Path(folder))
    if model_hash(plan.decisions.model) != plan.decisions.model_hash:
        raise ModelError(
            f"the model {plan.decisions.model} is not the one that this run began with. "
            "Give all workers the same Ostrich and the same model, and run again."
        )
    return plan, plan.reading.view(open_source(Path(slide)), plan.frame)


def segment_block(
    slide: str, folder: str, planned: str, index: int, device_request: str, seat: int
) -> None:
    """`planned` is the run that made the plan, which keeps a long-lived worker's cache fresh."""
    with _opening:
        plan, view = _opened(slide, folder, planned)
        device = choose_device(device_request, seat)
    model, block = load_model(plan.decisions.model, device), plan.blocks[index]
    found = find_nuclei(block, view, model, plan.reading.as_bytes)
    table, notes = block_table(found, block, view, plan, model.score_name)
    write_part(
        plan.part(block),
        table,
        notes | {"device": model.device, "precision": model.precision},
    )
