"""The public data, the independent tools that come with it, and a folder to work in."""

import argparse
import importlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import ModuleType


@dataclass(frozen=True)
class Workbench:
    shared: Path
    work: Path

    @property
    def data(self) -> Path:
        return self.shared / "data"

    def tool(self, name: str) -> ModuleType:
        if (folder := str(self.shared / "tools")) not in sys.path:
            sys.path.append(folder)  # they import each other
        return importlib.import_module(name)

    def mosaic(self, name: str, manifest: str = "monuseg/test", **layout: object) -> Path:
        """A slide of labelled images, alone in its folder. It is made once."""
        slide = self.work / "slides" / name / "a.svs"
        if not Path(f"{slide}.layout").exists():
            self.tool("mosaic").write_mosaic(self.data / manifest / "manifest.csv", slide, **layout)
        return slide


def parse(parser: argparse.ArgumentParser) -> tuple[Workbench, argparse.Namespace]:
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="holds data/ and tools/"
    )
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for slides and results")
    arguments = parser.parse_args()
    return Workbench(arguments.shared.resolve(), arguments.work.resolve()), arguments


def print_table(header: list[str], rows: Iterable[list[object]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print()
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
