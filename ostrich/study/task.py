"""What is to be done with one slide."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Task:
    name: str  # the slide's path relative to `slides`, or its id in the sheet
    slide: str  # paths are absolute
    result: str
    outputs: list[str]
    model: str | None = None
    mpp: float | None = None  # for a slide that states none
    own_mpp: float | None = None  # from the sheet, in place of what the slide states
    regions: str | None = None  # this slide's file
    stain: str | dict[str, Any] | None = None
    positive: str | None = None  # a rule
    types: str | list[list[str]] | None = None  # `NO_TYPES`, a classifier, or names and rules
    cell_um: float | None = None
    channel: str | None = None
    artefacts: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the user's own, from the sheet
    problem: str | None = None  # why it cannot even start
    run: str = ""
    forced: list[str] = field(default_factory=list)  # stages to redo, whatever other runs have left
    keep_outdated: bool = False
