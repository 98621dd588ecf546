"""Outside the workflow too, no library's threads spin for a core that another program has."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ostrich
from ostrich.blas import one_blas_thread
from ostrich.cell_types import fitting
from ostrich.models.compositional.model import CompositionalModel
from ostrich.nuclei.appearance import APPEARANCE


def blas_threads():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


@pytest.fixture
def watch(monkeypatch):
    """Gives the limits that hold whenever a function is called. The caller's must come back."""

    def start(owner, name):
        seen, function = set(), getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, **k: seen.update(blas_threads()) or function(*a, **k)
        )
        return seen

    with threadpool_limits(2, "blas"):
        yield start
        assert blas_threads() == {2}


@pytest.mark.parametrize("call", ["segment", "measure"])
def test_an_array_is_segmented_with_one(watch, labels, call):
    seen = watch(CompositionalModel, "predict")
    dapi = np.random.default_rng(0).poisson(np.where(labels[:300, :300] > 0, 200, 10))
    getattr(ostrich, call)(dapi, mpp=0.5, model="compositional")
    assert seen == {1}


def test_types_are_learned_with_one(watch):
    seen, random = watch(fitting, "linear"), np.random.default_rng(0)
    columns, appearance = random.random((20, 3)), random.random((20, len(APPEARANCE)))
    fitting.fit_labels(fitting.Labels(columns, appearance, np.arange(20) % 2, np.zeros(20)))
    assert seen == {1}


def test_the_limit_holds_until_the_last_of_two_callers_leaves(watch):
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert blas_threads() == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads what GNU OpenMP prints")
@pytest.mark.parametrize(("stated", "spins"), [({}, False), ({"OMP_WAIT_POLICY": "ACTIVE"}, True)])
def test_the_threads_of_training_sleep_unless_told_otherwise(tmp_path, stated, spins):
    environment = {key: one for key, one in os.environ.items() if "OMP_" not in key}
    done = subprocess.run(
        [sys.executable, "-m", "ostrich", "train", tmp_path, "-o", tmp_path / "out"],
        env=environment | stated | {"OMP_DISPLAY_ENV": "VERBOSE"},
        capture_output=True,
        text=True,
    )
    counts = re.findall(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)
    assert {int(count) > 0 for count in counts} == {spins}
