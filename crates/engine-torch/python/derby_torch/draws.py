"""The spec's random numbers, in 32-bit integer arithmetic on any device.

PyTorch has no unsigned 32-bit arithmetic. Signed sums and products have the same bits, so only right shifts and
comparisons need care.
"""

from __future__ import annotations

import torch
from torch import Tensor

GOLDEN = 0x9E3779B9
FIRST_FACTOR, SECOND_FACTOR = 0x85EBCA6B, 0xC2B2AE35
BITS = 0xFFFFFFFF
SIGN = 1 << 31


def signed(x: int) -> int:
    return ((x + SIGN) & BITS) - SIGN


def derive(key: int, word: int) -> int:
    x = (key + GOLDEN + word) & BITS
    x = (x ^ (x >> 16)) * FIRST_FACTOR & BITS
    x = (x ^ (x >> 13)) * SECOND_FACTOR & BITS
    return x ^ (x >> 16)


def counters_of(indices: range) -> Tensor:
    """What `draw` takes for these indices of a key's list. It is on the host."""
    return torch.arange(indices.start + 1, indices.stop + 1).mul_(signed(GOLDEN)).to(torch.int32)


def draw(keys: Tensor, counters: Tensor) -> Tensor:
    """Each key's numbers, as `[key, …]`."""
    x = counters + keys.view(-1, *[1] * counters.dim())
    fold(x, 16).mul_(signed(FIRST_FACTOR))
    fold(x, 13).mul_(signed(SECOND_FACTOR))
    return fold(x, 16)


def fold(x: Tensor, shift: int) -> Tensor:
    """x ^= x >> shift, with zeros shifted in."""
    return x.bitwise_xor_((x >> shift).bitwise_and_(BITS >> shift))
