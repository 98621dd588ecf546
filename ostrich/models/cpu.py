"""A generator on the CPU: int8 in ONNX Runtime, without importing torch."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ostrich.models.decoding import GeneratorModel
from ostrich.models.model import Prediction
from ostrich.models.storage import ModelFile


class CpuGenerator(GeneratorModel):
    precision = "int8"
    batch = 8

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers bring their own threads or processes
        self._session = onnxruntime.InferenceSession(
            file.arrays["onnx"].tobytes(), options, ["CPUExecutionProvider"]
        )

    def run(self, patches: NDArray[np.uint8]) -> Prediction:
        # One patch's activations fit in a core's cache; those of a batch do not.
        return Prediction.joined(
            self._session.run(None, {"patches": patch[None]}) for patch in patches
        )
