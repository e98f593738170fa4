"""Dropout masks from the spec's generator."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .channel import Json
from .draws import SIGN, counters_of, derive, draw, signed
from .graph import dimensions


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
        counters = counters_of(range(places.start * size, places.stop * size)).view(len(places), *shape)
        self._channels_last = channels_last and len(shape) == 3
        self.counters = (counters.permute(0, 2, 3, 1).contiguous() if self._channels_last else counters).to(device)

    def keys(self, steps: list[int]) -> Tensor:
        """On the host, as `[step]`."""
        return torch.tensor([signed(derive(self._key, step)) for step in steps], dtype=torch.int32)

    def draw(self, keys: Tensor) -> Tensor:
        """`[step, sample, …]`: 0 where a value is dropped, and 1 / (1 − p) where it is kept."""
        x = draw(keys, self.counters).bitwise_xor_(-SIGN)
        masks = x.ge_(self._threshold).to(torch.float32).mul_(self._scale)
        return masks.permute(0, 1, 4, 2, 3) if self._channels_last else masks
