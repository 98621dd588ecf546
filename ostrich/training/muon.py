"""Muon: momentum whose update of each weight matrix is made orthogonal.

torch's own takes no convolutions, and launches kernels per matrix; this batches equal shapes.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ostrich.training.precision import has_bfloat16

_MOMENTUM = 0.9


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(
        torch.bfloat16 if has_bfloat16(matrices.device) else torch.float32
    )
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x.float()


class Muon(torch.optim.AdamW):
    """Biases and scales, in the first group, go to AdamW.

    Both kinds take the same learning rate.
    """

    def __init__(
        self, parameters: Iterable[nn.Parameter], rate: Tensor, weight_decay: float
    ) -> None:
        by_shape: dict[tuple[int, ...], list[nn.Parameter]] = defaultdict(list, {(): []})
        for parameter in parameters:
            by_shape[parameter.shape if parameter.ndim > 1 else ()].append(parameter)
        groups = [{"params": members} for members in by_shape.values()]
        super().__init__(
            groups,
            rate,
            (_MOMENTUM, 0.99),
            weight_decay=weight_decay,
            fused=True,
            capturable=rate.is_cuda,
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups[1:]:
            weights = group["params"]
            gradients = torch.stack([weight.grad for weight in weights])
            if not (state := self.state[weights[0]]):  # AdamW's loader wants a step
                state.update(momentum=torch.zeros_like(gradients), step=torch.zeros(()))
            momentum = state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
            update = _orthogonalised(gradients.lerp(momentum, _MOMENTUM).flatten(2))
            size = 0.2 * max(update.shape[1:]) ** 0.5  # as large as AdamW's updates
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(
                weights, (update * (group["lr"] * size)).reshape(gradients.shape).unbind()
            )
            for weight in weights:
                weight.grad = None  # so that AdamW passes over it
        super().step()
