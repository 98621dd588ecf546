"""Networks to and from model files."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ostrich.models.embedding import Embedding
from ostrich.models.folded import FoldedGenerator
from ostrich.models.generator import Generator
from ostrich.models.spec import CELL_TYPES, TYPE_STRIDE_PX, ModelSpec, Topology, UNetTopology
from ostrich.models.storage import ModelFile
from ostrich.models.unet import FoldedUNet, UNet

Network = Generator | UNet


def new_network(topology: Topology | UNetTopology) -> Network:
    return Generator(topology) if isinstance(topology, Topology) else UNet(topology)


def type_head(topology: Topology | UNetTopology) -> nn.Conv2d:
    """Reads the logits of `CELL_TYPES` from what a network gives beside its maps."""
    return nn.Conv2d(topology.rest_channels, len(CELL_TYPES), TYPE_STRIDE_PX, TYPE_STRIDE_PX)


def folded(model: ModelFile) -> nn.Module:
    """The network as it is run: from uint8 patches to the fields of a `Prediction`."""
    network, head = unpack_network(model), unpack_type_head(model)
    if isinstance(network, Generator):
        return FoldedGenerator(network, head)
    return FoldedUNet(network, head)


def pack_network(parts: nn.ModuleDict, spec: ModelSpec, patches: NDArray[np.uint8]) -> ModelFile:
    """`generator` and its helpers in float16, and an int8 graph calibrated on `patches`."""
    from ostrich.models.quantise import quantised_graph  # GPU workers have no use for onnx

    arrays = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous().numpy()
        for name, tensor in parts.state_dict().items()
    }
    header = spec.header()
    if isinstance(embedding := getattr(parts, "embedding", None), Embedding):
        header["embedding"] = {"channels": embedding.channels, "hidden": embedding.hidden}
    model = ModelFile("generator", header, arrays)
    graph = quantised_graph(folded(model), patches)
    arrays["onnx"] = np.frombuffer(graph, np.uint8)
    return model


def filled[Part: nn.Module](part: Part, model: ModelFile, name: str) -> Part:
    """`part`, with the weights that the file has under this name."""
    part.load_state_dict(
        {
            key.removeprefix(f"{name}."): torch.tensor(one)
            for key, one in model.arrays.items()
            if key.startswith(f"{name}.")
        }
    )
    return part.eval()


def unpack_network(model: ModelFile) -> Network:
    return filled(new_network(ModelSpec.parse(model.header).topology), model, "generator")


def unpack_type_head(model: ModelFile) -> nn.Conv2d | None:
    if "types.bias" not in model.arrays:
        return None
    return filled(type_head(ModelSpec.parse(model.header).topology), model, "types")


def unpack_embedding(model: ModelFile) -> Embedding:
    topology = ModelSpec.parse(model.header).topology
    assert isinstance(topology, Topology)
    return filled(Embedding(topology, **model.header["embedding"]), model, "embedding")
