"""Batch norm over a batch that several ranks share."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .process_group import ProcessGroup

EPSILON = 1e-5
MOMENTUM = 0.1


class AllReduce(torch.autograd.Function):
    """A sum over the ranks. Every rank's loss depends on it, so its gradient is such a sum too."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, group: ProcessGroup) -> Tensor:
        context.group = group
        total = tensor.clone(memory_format=torch.contiguous_format)
        group.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return AllReduce.forward(context, gradient, context.group), None


class Split:
    """How the ranks share a batch of one size."""

    def __init__(self, group: ProcessGroup, batch_size: int, device: torch.device) -> None:
        ranks = [group.rank._replace(number=number) for number in range(group.rank.ranks)]
        self.group, self.batch_size = group, batch_size
        # [rank, 1]
        self.shares = torch.tensor([[len(rank.part(batch_size)) / batch_size] for rank in ranks]).to(device)
        # [rank, 1, 1]: a sum of tensors that are zero outside their rank's row is a gather.
        self.own_row = torch.tensor([[[float(rank == group.rank)]] for rank in ranks]).to(device)


class SharedBatchNorm(nn.Module):
    """Pools the ranks' means and variances, in one collective each way.

    variance = Σ share·(rank's variance + (rank's mean − mean)²), which unlike E[x²] − E[x]² cancels nothing.
    A rank with no share has no effect on the statistics, and gets no gradient from them.
    """

    running_mean: Tensor
    running_var: Tensor
    # Set by the trainer before each step.
    split: Split

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=EPSILON)
        split, others = self.split, [0, *range(2, x.dim())]
        per_channel = [-1] + [1] * (x.dim() - 2)
        own_mean = x.mean(others)
        centred = x - own_mean.view(per_channel)
        own = torch.stack([own_mean, (centred * centred).mean(others)])
        means, variances = AllReduce.apply(split.own_row * own, split.group).unbind(1)  # type: ignore[no-untyped-call]
        mean = (split.shares * means).sum(0)
        variance = (split.shares * (variances + (means - mean) ** 2)).sum(0)

        values = split.batch_size * x.shape[2:].numel()
        with torch.no_grad():
            self.running_mean.mul_(1 - MOMENTUM).add_(mean, alpha=MOMENTUM)
            self.running_var.mul_(1 - MOMENTUM).add_(variance, alpha=MOMENTUM * values / (values - 1))
        scale = self.weight * torch.rsqrt(variance + EPSILON)
        shift = self.bias + (own_mean - mean) * scale
        return torch.addcmul(shift.view(per_channel), centred, scale.view(per_channel))
