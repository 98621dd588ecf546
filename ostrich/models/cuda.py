"""A generator on a GPU: half precision, channels-last, and one CUDA graph for a large batch."""

import re
import threading

import numpy as np
import torch
from numpy.typing import NDArray

from ostrich.errors import ModelError
from ostrich.models.decoding import GeneratorModel
from ostrich.models.model import Prediction
from ostrich.models.network_file import folded
from ostrich.models.storage import ModelFile

# How CUDA, cuBLAS and cuDNN say it.
_NO_MEMORY = re.compile("out of memory|ALLOC(ATION)?_FAILED|NOT_INITIALIZED|unable to find")


class CapturedBatch:
    """The network's kernels, recorded once for one batch size, between pinned buffers.

    Short batches run at full size, so a patch's maps never depend on its company.
    """

    def __init__(self, network: torch.nn.Module, shape: tuple[int, ...], device: str) -> None:
        torch.cuda.set_device(device)
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream), torch.no_grad():
            self._network = network.to(device, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._patches = torch.zeros(shape, dtype=torch.uint8, device=device)
            self._network(self._patches)  # cuDNN picks its kernels outside the capture
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._maps = [one.contiguous() for one in self._network(self._patches)]
        self._outbound, *self._inbound = (
            torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
            for tensor in (self._patches, *self._maps)
        )

    def __call__(self, patches: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        # Each thread starts on the first GPU, and would open a context there on leaving the stream.
        torch.cuda.set_device(self._stream.device)
        count = len(patches)
        self._outbound.numpy()[:count] = patches
        with torch.cuda.stream(self._stream):
            self._patches[:count].copy_(self._outbound[:count], non_blocking=True)
            self._graph.replay()
            for inbound, maps in zip(self._inbound, self._maps, strict=True):
                inbound[:count].copy_(maps[:count], non_blocking=True)
        self._stream.synchronize()
        return [inbound.numpy()[:count].copy() for inbound in self._inbound]


class CudaGenerator(GeneratorModel):
    device, precision = "cuda", "float16"
    batch = 64

    def __init__(self, file: ModelFile, device: str) -> None:
        super().__init__(file)
        self._turn = threading.Lock()
        network = folded(file)
        self.batch //= self.detail**2
        while self.batch:
            try:
                shape = (self.batch, *[self.patch_px * self.detail] * 2, self.channels)
                self._captured = CapturedBatch(network, shape, device)
                return
            except RuntimeError as error:
                if not (isinstance(error, torch.OutOfMemoryError) or _NO_MEMORY.search(str(error))):
                    raise
                self.batch //= 2
            torch.cuda.empty_cache()
        raise ModelError(
            f"{device}: the GPU has no memory left for one patch. Free it, or set `device=cpu`."
        )

    def run(self, patches: NDArray[np.uint8]) -> Prediction:
        with self._turn:
            batches = [
                self._captured(patches[at : at + self.batch])
                for at in range(0, len(patches), self.batch)
            ]
        return Prediction(*batches[0]) if len(batches) == 1 else Prediction.joined(batches)
