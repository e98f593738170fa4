"""Dropout masks from the spec's generator, in 32-bit integer arithmetic on any device.

PyTorch has no unsigned 32-bit arithmetic. Signed sums and products have the same bits, so only right shifts and the
final comparison need care.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .channel import Json
from .graph import dimensions

GOLDEN = 0x9E3779B9
FIRST_FACTOR, SECOND_FACTOR = 0x85EBCA6B, 0xC2B2AE35
BITS = 0xFFFFFFFF
SIGN = 1 << 31


def signed(x: int) -> int:
    return ((x + SIGN) & BITS) - SIGN


def mix(x: int) -> int:
    x &= BITS
    x = (x ^ (x >> 16)) * FIRST_FACTOR & BITS
    x = (x ^ (x >> 13)) * SECOND_FACTOR & BITS
    return x ^ (x >> 16)


def fold(x: Tensor, shift: int) -> Tensor:
    """x ^= x >> shift, with zeros shifted in."""
    return x.bitwise_xor_((x >> shift).bitwise_and_(BITS >> shift))


def mask_shape(dropout: Json) -> list[int]:
    """Returns the shape of one sample's mask."""
    shape = dimensions(dropout["output"])
    return [shape[0], 1, 1] if dropout["per_channel"] else shape


class Masks:
    """One dropout operation's masks for some of the places in a global batch."""

    def __init__(self, dropout: Json, places: range, device: torch.device, channels_last: bool) -> None:
        self._key = dropout["key"]
        self._scale = 1 / (1 - dropout["p"])
        # Flipping the sign bit on both sides turns an unsigned comparison into a signed one.
        self._threshold = signed(int(dropout["p"] * 2**32) ^ SIGN)
        shape = mask_shape(dropout)
        size = math.prod(shape)
        counters = torch.arange(places.start * size + 1, places.stop * size + 1).mul_(signed(GOLDEN))
        counters = counters.to(torch.int32).view(len(places), *shape)
        self._channels_last = channels_last and len(shape) == 3
        self.counters = (counters.permute(0, 2, 3, 1).contiguous() if self._channels_last else counters).to(device)

    def keys(self, steps: list[int]) -> Tensor:
        """On the host, as `[step]`."""
        return torch.tensor([signed(mix(self._key + GOLDEN + step)) for step in steps], dtype=torch.int32)

    def draw(self, keys: Tensor) -> Tensor:
        """`[step, sample, …]`: 0 where a value is dropped, and 1 / (1 − p) where it is kept."""
        x = self.counters + keys.view(-1, *[1] * self.counters.dim())
        fold(x, 16).mul_(signed(FIRST_FACTOR))
        fold(x, 13).mul_(signed(SECOND_FACTOR))
        fold(x, 16).bitwise_xor_(-SIGN)
        masks = x.ge_(self._threshold).to(torch.float32).mul_(self._scale)
        return masks.permute(0, 1, 4, 2, 3) if self._channels_last else masks
