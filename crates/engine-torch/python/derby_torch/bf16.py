"""Convolutions and matrix products in bfloat16, on float32 weights.

The casts are those that autocast would make. Made here, they are the same on every vendor's device, and a processor
that has no such arithmetic can emulate it. The layers in between take whichever type they are given.
"""

from __future__ import annotations

from typing import Callable

import torch.nn.functional as F
from torch import Tensor, nn


def multiply(product: Callable[..., Tensor], operands: tuple[Tensor | None, ...], is_emulated: bool) -> Tensor:
    """Rounds the operands and the result to bf16, and so their gradients too. The sums in between are float32.

    The product of two bf16 numbers is exact in float32, so the emulation differs only in the order of its sums.
    PyTorch's own fallback for such processors is many times slower.
    """
    rounded = [None if operand is None else operand.bfloat16() for operand in operands]
    if not is_emulated:
        return product(*rounded)
    return product(*(None if operand is None else operand.float() for operand in rounded)).bfloat16()


class Layer(nn.Module):
    is_emulated = False

    def emulated(self, is_emulated: bool) -> Layer:
        self.is_emulated = is_emulated
        return self


class Conv2d(Layer, nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return multiply(self._conv_forward, (x, self.weight, self.bias), self.is_emulated)


class Linear(Layer, nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return multiply(F.linear, (x, self.weight, self.bias), self.is_emulated)
