"""How work is laid on cores and GPUs. Only the last test needs a GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ostrich
from ostrich.errors import ModelError
from ostrich.evaluation.metrics import score
from ostrich.models import cuda, devices
from ostrich.models.catalogue import model_path
from ostrich.models.storage import read_model
from ostrich.workflow.cluster import Size, cluster_size, common_device
from tests import formats


@pytest.fixture
def machine(monkeypatch):
    def set_up(gpus, fault=None, given=False):
        monkeypatch.setattr(devices, "gpu_count", lambda: gpus)
        monkeypatch.setattr(devices, "_why_unusable", lambda device: fault)
        monkeypatch.setattr(devices, "was_given_gpu", lambda: given)
        return lambda *arguments: devices.find_device.__wrapped__(*arguments)[0]

    return set_up


def test_workers_take_the_gpus_in_turn(machine):
    assert [machine(2)("auto", worker) for worker in range(4)] == ["cuda:0", "cuda:1"] * 2
    assert machine(2)("cpu") == machine(0)("auto") == machine(1, "too old")("auto") == "cpu"


def test_a_job_that_should_have_a_gpu_fails_without_one(machine):
    with pytest.raises(ModelError, match="finds none.*device=cpu"):
        machine(0)("cuda")
    with pytest.raises(ModelError, match="too old.*device=cpu"):
        machine(1, "too old", given=True)("auto")


def test_a_gpu_that_goes_unused_is_named_with_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setitem(sys.modules, "torch", None)
    device, notice = devices.find_device.__wrapped__("auto")
    assert device == "cpu" and "there is a GPU" in notice and "[gpu]" in notice


def test_workers_with_and_without_a_gpu_never_share_a_slide():
    def cluster(*found):
        return SimpleNamespace(run=lambda *_: {n: (one, "") for n, one in enumerate(found)})

    assert common_device(cluster("cuda:0", "cuda:1"), "auto") == ("cuda", "")
    kind, notice = common_device(cluster("cuda:0", "cpu"), "auto")
    assert kind == "cpu" and "only some" in notice


@pytest.mark.parametrize("gpus", [0, 1, 2, 4])
@pytest.mark.parametrize("threads", [1, 2, 6, 16, 64])
def test_the_cluster_stays_inside_the_allocation_and_uses_every_gpu(threads, gpus):
    size = cluster_size(threads, 10**6, gpus)
    assert 0.6 * threads <= size.workers * size.threads <= threads
    assert size.workers >= min(gpus, threads)
    assert not gpus or cluster_size(threads, 10**6, gpus, exclusive=True).workers <= gpus
    assert cluster_size(threads, 1000, gpus) == Size(1, 1)


def test_a_gpu_that_is_too_old_for_torch_is_not_blamed_on_its_driver(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_120", "compute_120"])
    assert "sm_70" in devices._why_unusable("cuda:0")


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_running_out_of_gpu_memory_shrinks_the_batch(monkeypatch, error):
    def captured(network, shape, device):
        if shape[0] > room:
            raise error
        return lambda patches: [np.full(len(patches), len(patches))]

    monkeypatch.setattr(cuda, "CapturedBatch", captured)
    room, file = 20, read_model(model_path("he"))
    sizes = cuda.CudaGenerator(file, "cuda:0").run(np.zeros(20)).maps
    assert sizes.tolist() == [16] * 16 + [4] * 4
    room = 0
    with pytest.raises(ModelError, match="no memory"):
        cuda.CudaGenerator(file, "cuda:0")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("model", ["he", "he-large", "he-open", "dapi"])
def test_a_gpu_agrees_with_the_cpu_and_with_itself(labels, tissue, model):
    image = formats.glowing(labels) if model == "dapi" else tissue
    cpu, gpu, again = (
        ostrich.segment(image, mpp=0.5, model=model, device=device)
        for device in ("cpu", "cuda", "cuda")
    )
    assert gpu.max() == pytest.approx(cpu.max(), rel=0.005) and score(cpu, gpu)["pq"] > 0.97
    assert np.array_equal(gpu, again)
