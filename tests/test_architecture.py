"""Which part may import which, as docs/architecture.md states it."""

import ast
import subprocess
import sys

import pytest

from tests.running import ROOT

PACKAGE = ROOT / "ostrich"
LEAVES = {
    "atomic",
    "blas",
    "contours",
    "errors",
    "locations",
    "scanlines",
    "stains",
    "tables",
    "yaml_files",
}
MAY_IMPORT = {
    **dict.fromkeys((*LEAVES, "slides", "models", "nuclei", "cell_types", "demo"), set()),
    "results": {"cell_types"},
    "segmentation": {"slides", "models", "nuclei"},
    "datasets": {"slides", "models", "cell_types"},
    "inspection": {
        "slides",
        "models",
        "cell_types",
        "results",
        "segmentation",
        "study",
        "workflow",
    },
    "evaluation": {"datasets", "models", "cell_types", "segmentation"},
    "training": {"datasets", "evaluation", "models"},
    "study": {"slides", "models", "cell_types", "results"},
    "workflow": {"slides", "models", "nuclei", "cell_types", "results", "segmentation", "study"},
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).split(".") for alias in node.names)


def test_each_part_imports_only_what_it_may():
    for path in PACKAGE.rglob("*.py"):
        place = path.relative_to(PACKAGE).with_suffix("").parts
        allowed = MAY_IMPORT.get(place[0])
        used = {names[1] for names in imported(path) if names[0] == "ostrich" and len(names) > 1}
        if place[0] not in ("commands", "cli", "__init__", "__main__"):
            assert used <= allowed | LEAVES | {place[0]}, path


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("commands.evaluate, ostrich.commands.explain", "torch tiatoolbox"),
        ("commands.train, ostrich.commands.train_types", "torch tiatoolbox"),
        ("commands.train_models, ostrich.models.cuda", "openslide dask zarr snakemake tiatoolbox"),
        ("commands.view, ostrich.inspection.result", "torch dask numba onnxruntime snakemake"),
        ("workflow.launch", "torch numba dask zarr tiatoolbox"),
        ("workflow.worker, ostrich.models.cpu", "torch tiatoolbox"),
        (
            ", ostrich.".join(
                f"workflow.stages.{name}"
                for name in ("tile", "stitch", "measure", "export", "report")
            ),
            "torch dask tiatoolbox sklearn anndata",
        ),
    ],
)
def test_nothing_heavy_is_imported_where_it_is_not_needed(modules, absent):
    code = f"import sys, ostrich.{modules}; print(*sys.modules)"
    assert not set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) & set(
        absent.split()
    )
