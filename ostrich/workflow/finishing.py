"""Makes a slide's parts its results, once every block has one."""

from ostrich.atomic import remove, write_json
from ostrich.errors import SlideError
from ostrich.study.task import Task
from ostrich.workflow.artefacts import find_artefacts, kept_rows, refuse_spoiled
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.parts import read_notes
from ostrich.workflow.tiling import Tiling


def finish(task: Task, tiling: Tiling, kind: str) -> None:
    freshness = Freshness(task)
    if not freshness.stands(tiling.folder):
        raise SlideError("it or its regions changed while it was being read. Run again.")
    remove(tiling.seams)
    parts = [tiling.part(block, kind) for block in tiling.blocks]
    notes = list(map(read_notes, parts))
    if not tiling.keeps_artefacts:
        tiling.write_artefacts(find_artefacts(tiling, parts, [note["tallies"] for note in notes]))
        refuse_spoiled(tiling)
    kept = (kept_rows(tiling, part) for part in parts)
    outcome = {
        "parts": kind,
        "counts": [
            note["nuclei"] if rows is None else len(rows)
            for note, rows in zip(notes, kept, strict=True)
        ],
        "oversized": sum(note["oversized"] for note in notes),
        "unreadable": tiling.decisions.unreadable
        + [box for note in notes for box in note["unreadable"]],
        **{key: notes[0][key] for key in ("device", "precision")},
    }
    write_json(tiling.folder / "outcome.json", outcome)
    freshness.adopt_next()
