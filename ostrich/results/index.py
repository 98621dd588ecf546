"""index.html: the cohort as a table and as plots. And the files that bring it into QuPath."""

import json
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from ostrich.results import files
from ostrich.results.cohort import Entry, figures
from ostrich.results.flags import slide_flags, standing_out
from ostrich.results.pages import render
from ostrich.results.plots import FIGURES, Plots


def index_html(entries: list[Entry]) -> str:
    flags = standing_out([entry.summary for entry in entries])
    measured = [figures(entry.summary) for entry in entries]
    rows = [
        {
            "entry": entry,
            "link": f"./{quote(entry.folder, errors='surrogateescape')}/{files.REPORT}",
            "figures": values,
            "flags": [*slide_flags(entry.summary), *filter(None, [own])]
            if entry.summary
            else [entry.error],
        }
        for entry, values, own in zip(entries, measured, flags, strict=True)
    ]
    plots = Plots(entries)
    types = (f"fraction_{name}" for one in entries for name in one.summary.get("cell_types", ()))
    tabled = {*FIGURES, *types}
    return render(
        "index.html",
        rows=rows,
        plots=plots,
        figures={key: title for key, title in plots.titles.items() if key in tabled},
        stains=sorted({one.summary["stain"] for one in entries if one.summary.get("nuclei")}),
        columns=list(dict.fromkeys(key for entry in entries for key in entry.columns)),
    )


def qupath_script() -> str:
    return (resources.files("ostrich.results") / files.SCRIPT).read_text("utf-8")


def is_current_script(path: Path) -> bool:
    """Whether a script, however it was edited, began as this release's."""
    [mark] = [line for line in qupath_script().splitlines() if line.startswith("// Edition")]
    return path.is_file() and mark.encode() in path.read_bytes()


def slides_json(entries: list[Entry]) -> str:
    """What the script needs to know.

    Failed slides stand in it, so that no other takes their place.
    """
    keys = ("width_px", "height_px")
    slides = [
        {"folder": entry.folder, "path": entry.path, "status": entry.status}
        | {key: entry.summary.get(key) for key in keys}
        for entry in entries
    ]
    return json.dumps({"format": files.FORMAT, "slides": slides}, indent=1) + "\n"
