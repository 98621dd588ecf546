"""The slides that one Snakemake job takes through a stage."""

import heapq
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ostrich.atomic import write_json
from ostrich.errors import OstrichError
from ostrich.slides.finding import slide_files
from ostrich.study.task import Task

MAX_SUBMISSIONS = 100  # of each stage, on a cluster
FILE = "batch.json"
_LOCAL_SLIDES, _LOCAL_BYTES = 100, 4 << 30  # a batch's parts stay on disk until it is through


@dataclass(frozen=True)
class Batch:
    tasks: list[Task]
    stages: list[str]  # those that any of its slides needs
    results: str
    device: str = "auto"
    scheduler: str | None = None
    retries: int = 0
    notices: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        write_json(folder / FILE, asdict(self))

    @classmethod
    def read(cls, folder: Path) -> Batch:
        fields = json.loads((folder / FILE).read_bytes())
        return cls(**fields | {"tasks": [Task(**task) for task in fields["tasks"]]})


def grouped(tasks: list[Task], needs: dict[str, list[str]], *, cluster: bool) -> list[list[Task]]:
    """The slides that have work left. Those that need no segmentation never wait for a GPU."""
    due = [task for task in tasks if needs.get(task.name)]
    heavy, light = ([one for one in due if ("segment" in needs[one.name]) == is_] for is_ in (1, 0))
    if not cluster:
        return _for_one_machine(heavy) + _for_one_machine(light)
    few = min(len(light), MAX_SUBMISSIONS // 5 if heavy else MAX_SUBMISSIONS)
    return _balanced(heavy, MAX_SUBMISSIONS - few) + _balanced(light, few)


def _bytes(task: Task) -> int:
    with suppress(OSError, OstrichError):
        return sum(path.stat().st_size for path in slide_files(Path(task.slide)))
    return 0


def _balanced(tasks: list[Task], most: int) -> list[list[Task]]:
    """Each slide, the largest first, joins the group that holds the least."""
    groups: list[list[Task]] = [[] for _ in range(min(most, len(tasks)))]
    loads = [(0, n) for n in range(len(groups))]
    for size, index in sorted(((_bytes(task), n) for n, task in enumerate(tasks)), reverse=True):
        load, least = loads[0]
        groups[least].append(tasks[index])
        heapq.heapreplace(loads, (load + size + 1, least))
    return groups


def _for_one_machine(tasks: list[Task]) -> list[list[Task]]:
    groups: list[list[Task]] = []
    held = 0
    for task in tasks:
        if not groups or len(groups[-1]) == _LOCAL_SLIDES or held > _LOCAL_BYTES:
            groups.append([])
            held = 0
        groups[-1].append(task)
        held += _bytes(task)
    return groups
