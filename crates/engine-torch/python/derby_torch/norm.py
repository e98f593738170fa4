"""Batch norm where PyTorch's own will not do: on a batch that several ranks share, and on a CPU with channels last."""

from __future__ import annotations

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .process_group import ProcessGroup

EPSILON = 1e-5
MOMENTUM = 0.1


class BatchNorm(nn.Module):
    """A subclass says how a batch is normalised in training."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return self.in_training(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=EPSILON)

    def in_training(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def track(self, mean: Tensor, variance: Tensor, values: int) -> None:
        """Moves the running statistics toward those of a batch with so many values in a channel."""
        self.running_mean.mul_(1 - MOMENTUM).add_(mean, alpha=MOMENTUM)
        self.running_var.mul_(1 - MOMENTUM).add_(variance, alpha=MOMENTUM * values / (values - 1))


class Normalise(torch.autograd.Function):
    """Batch norm in training, given the batch's own mean and variance. Its gradient covers their part too."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        context.save_for_backward(x, weight, mean, torch.rsqrt(variance + EPSILON))
        return F.batch_norm(x, mean, variance, weight, bias, eps=EPSILON)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, inverse_deviation = context.saved_tensors
        wanted = context.needs_input_grad[:3]
        gradients = torch.ops.aten.native_batch_norm_backward(
            gradient, x, weight, None, None, mean, inverse_deviation, True, EPSILON, wanted
        )
        return (*gradients, None, None)


class ChannelsLastBatchNorm(BatchNorm):
    """Takes its statistics for each column of every fourth row apart, and then pools them.

    With channels last, PyTorch's kernel for the CPU keeps one float32 sum for a channel. On a ResNet's images its
    outputs can then be wrong in the third decimal. A short sum is left to that kernel, and so is bf16, whose own
    rounding is coarser.
    """

    LONGEST_PLAIN_SUM = 2**15

    def in_training(self, x: Tensor) -> Tensor:
        samples, channels, rows, _ = x.shape
        if x.numel() <= self.LONGEST_PLAIN_SUM * channels or x.dtype != torch.float32:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, True, MOMENTUM, EPSILON)
        with torch.no_grad():
            lines = x.permute(0, 2, 3, 1).reshape(samples * rows // math.gcd(samples * rows, 4), -1)
            by_column = torch.batch_norm_update_stats(lines, None, None, 0)
            means, variances = (statistic.view(-1, channels) for statistic in by_column)
            mean = means.mean(0)
            variance = (variances + (means - mean) ** 2).mean(0)
        self.track(mean, variance, x.numel() // len(mean))
        y: Tensor = Normalise.apply(x, self.weight, self.bias, mean, variance)  # type: ignore[no-untyped-call]
        return y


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


class SharedBatchNorm(BatchNorm):
    """Pools the ranks' means and variances, in one collective each way.

    variance = Σ share·(rank's variance + (rank's mean − mean)²), which unlike E[x²] − E[x]² cancels nothing.
    A rank with no share has no effect on the statistics, and gets no gradient from them.
    """

    # Set by the trainer before each step.
    split: Split

    def in_training(self, x: Tensor) -> Tensor:
        dtype, x = x.dtype, x.float()
        split, others = self.split, [0, *range(2, x.dim())]
        per_channel = [-1] + [1] * (x.dim() - 2)
        own_mean = x.mean(others)
        centred = x - own_mean.view(per_channel)
        own = torch.stack([own_mean, (centred * centred).mean(others)])
        means, variances = AllReduce.apply(split.own_row * own, split.group).unbind(1)  # type: ignore[no-untyped-call]
        mean = (split.shares * means).sum(0)
        variance = (split.shares * (variances + (means - mean) ** 2)).sum(0)

        self.track(mean, variance, split.batch_size * x.shape[2:].numel())
        scale = self.weight * torch.rsqrt(variance + EPSILON)
        shift = self.bias + (own_mean - mean) * scale
        return torch.addcmul(shift.view(per_channel), centred, scale.view(per_channel)).to(dtype)
