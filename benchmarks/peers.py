"""Times the networks of other tools alone, in float32 with random weights, in seconds per mm²."""

import importlib.util
import sys
import time
import types

import torch


def _seconds_a_tile(network: torch.nn.Module, side_px: int, threads: int, repeats: int) -> float:
    """The fastest of several passes, which favours the peer."""
    torch.set_num_threads(threads)
    network = torch.nn.Module.to(network.eval(), memory_format=torch.channels_last)
    tile = torch.rand(1, 3, side_px, side_px).contiguous(memory_format=torch.channels_last)
    times = []
    with torch.inference_mode():
        for _ in range(1 + repeats):
            start = time.perf_counter()
            network(tile)
            times.append(time.perf_counter() - start)
    return min(times[1:])


def instanseg(threads: int) -> float:
    if not (spec := importlib.util.find_spec("instanseg")):
        sys.exit("The peer is missing. Run: make peers")
    package = sys.modules["instanseg"] = types.ModuleType("instanseg")  # its own imports far more
    package.__spec__ = spec
    package.__path__ = list(spec.submodule_search_locations)
    from instanseg.utils.models.InstanSeg_UNet import InstanSeg_UNet

    network = InstanSeg_UNet(3, [[2, 2, 1]], layers=[256, 128, 64, 32], norm="BATCH")
    return _seconds_a_tile(network, 512, threads, 10) / (512 * 0.5e-3) ** 2
