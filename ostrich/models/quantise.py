"""The int8 ONNX graph that CPUs run, exported from the torch module."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from torch import nn

from ostrich.models.model import Prediction
from ostrich.models.rounding import round_weights


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches: Sequence[NDArray[np.uint8]]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
        return next(({"patches": batch} for batch in self.batches), None)


def quantised_graph(network: nn.Module, patches: NDArray[np.uint8]) -> bytes:
    """`patches` set the range of each activation, so they should vary as real tissue does."""
    patches = patches.copy()
    patches[0, 0, :2] = [[0], [255]]  # so that the pixels themselves are not rounded
    round_weights(network, torch.from_numpy(patches))
    example = torch.zeros(1, *patches.shape[1:], dtype=torch.uint8)
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exact, rounded = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            network,
            (example,),
            exact,
            dynamo=False,
            opset_version=17,
            input_names=["patches"],
            output_names=[*Prediction._fields[: len(network(example))]],
            dynamic_axes={"patches": {0: "batch"}},
        )
        nodes = onnx.load(exact).graph.node
        last = max(index for index, node in enumerate(nodes) if node.op_type == "MatMul")
        logging.disable(logging.WARNING)  # its advice on preprocessing is not for our users
        try:
            quantization.quantize_static(
                exact,
                rounded,
                _Calibration(list(patches[:, None])),
                op_types_to_quantize=[
                    "Conv",
                    "Relu",
                    "Add",
                    "Concat",
                    "MatMul",
                    "Transpose",
                    "Reshape",
                    "MaxPool",
                    "Resize",
                ],
                nodes_to_exclude=[node.name for node in nodes[last + 1 :]],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # to the steps that the weights were rounded to
                extra_options={
                    "OpTypesToExcludeOutputQuantization": ["MatMul"],
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return rounded.read_bytes()
