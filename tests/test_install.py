"""The wheel with only its own dependencies, and the conda environment."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ostrich.demo import write_slide
from tests.running import ROOT, cohort, snakemake


@pytest.fixture(scope="module")
def uv():
    program = shutil.which("uv", path=Path(sys.executable).parent) or pytest.skip("no uv")
    return lambda *words: subprocess.run([program, "--quiet", *words], check=True)


@pytest.fixture(scope="module")
def installed(uv, tmp_path_factory):
    """Runs `ostrich` from a new environment, and gives its exit status and its errors."""
    folder = tmp_path_factory.mktemp("plain")
    uv("build", "--wheel", "--python", sys.executable, "-o", folder, ROOT)
    uv("venv", "--python", sys.executable, folder / "env")
    pins = "--constraint", ROOT / "envs/requirements.txt"
    uv("pip", "install", "--python", folder / "env/bin/python", *pins, *folder.glob("*.whl"))

    def run(place, *words):
        # Neither the home nor the package is writable, even for root.
        environment = {"PATH": os.defpath, "HOME": "/dev/null/home", "TMPDIR": str(folder)}
        done = subprocess.run(
            [folder / "env/bin/ostrich", *words], cwd=place, env=environment, capture_output=True
        )
        return done.returncode, done.stderr.decode()

    [package] = folder.glob("env/lib/*/site-packages/ostrich")
    for path in package.rglob("__init__.py"):
        path.with_name("__pycache__").touch()
    run.folder = folder
    return run


def test_a_plain_install_is_light_and_runs_the_workflow_from_any_folder(
    installed, tmp_path, tissue
):
    files = [path for path in (installed.folder / "env").rglob("*") if not path.is_symlink()]
    assert sum(path.stat().st_size for path in files) < 1.3 * 2**30
    assert not {"torch", "tiatoolbox"} & {
        path.name for path in files if path.parent.name == "site-packages"
    }
    write_slide(tmp_path / "007/a.svs", tissue[:200, :200], mpp=0.5)
    words = "run", "007", "-o", "out: 1", "--cores", "1", "--positive", "Hematoxylin: Mean > 0.5"
    code, errors = installed(tmp_path, *words)
    assert code == 0 and f"See {tmp_path}/out: 1/index.html\n" in errors, errors
    assert "non-commercial use only" in errors.splitlines()[-1]
    assert "Traceback" not in errors and list(installed.folder.glob("ostrich-cache-*/**/*.nbi"))
    assert float(cohort(tmp_path / "out: 1")["a.svs"]["positive_fraction"]) > 0.9
    assert {path.name for path in tmp_path.iterdir()} <= {"007", "out: 1", ".snakemake"}
    code, errors = installed(tmp_path, *words, "--report", "report.html")
    assert code == 0 and "cohort.csv" in (tmp_path / "report.html").read_text("utf-8"), errors


@pytest.mark.parametrize(
    ("words", "extra"),
    [
        (["train", ".", "-o", "out"], "train"),
        (["synthesize", "a.png", "--mpp", "1", "-o", "out"], "train"),
        (["run", ".", "-o", "out", "--outputs", "tiatoolbox"], "tiatoolbox"),
    ],
)
def test_what_needs_a_missing_extra_names_it(installed, tmp_path, words, extra):
    (tmp_path / "a.svs").touch()
    code, errors = installed(tmp_path, *words)
    assert code and f"[{extra}]" in errors and "Traceback" not in errors
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("platform", ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"])
def test_a_plain_install_resolves_for_other_systems(uv, tmp_path, monkeypatch, platform):
    """With wheels for all that would need a compiler."""
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    compiled = "imagecodecs llvmlite numba numpy onnxruntime openslide-bin pyarrow scikit-image"
    wheels = [f"--only-binary={name}" for name in f"{compiled} scipy shapely simplejpeg".split()]
    target = "--python-version", "3.14", "--python-platform", platform
    uv("pip", "compile", *target, *wheels, "-o", tmp_path / "pins", ROOT / "pyproject.toml")
    assert re.search("^onnxruntime==", (tmp_path / "pins").read_text(), re.MULTILINE)


@pytest.mark.skipif(not shutil.which("conda"), reason="no conda")
def test_the_rules_run_in_the_conda_environment(tmp_path, tissue):
    path = write_slide(tmp_path / "a.svs", tissue[:200, :200], mpp=0.5)
    options = "--sdm", "conda", "--conda-prefix", "envs", "--printshellcmds"
    code, output = snakemake(path, tmp_path / "out", *options, run={"cwd": tmp_path})
    assert code == 0 and cohort(tmp_path / "out")["a.svs"]["status"] == "ok", output
    assert output.count("Activating conda environment") == 7
    assert "\nShell command: python -m ostrich.workflow segment" in output
    [_] = tmp_path.glob("envs/*/lib/python3.14/site-packages/onnxruntime")
