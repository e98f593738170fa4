"""The data set, normalised once and kept where the adapter wants it."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .adapter import Adapter
from .channel import Json
from .graph import dimensions


class Samples:
    def __init__(self, request: Json, payload: bytearray, adapter: Adapter) -> None:
        train, test = request["train"], request["test"]
        self.shape = dimensions(request["graph"]["input"])
        self.size = math.prod(self.shape)
        sizes = [4 * train, train * self.size, test * self.size]
        labels, train_pixels, test_pixels = torch.split(torch.frombuffer(payload, dtype=torch.uint8), sizes)
        values = torch.tensor(request["graph"]["pixel_values"], dtype=torch.float32)
        self.train_images = normalised(train_pixels, values).view(train, -1).to(adapter.data_device)
        self.labels = labels.view(torch.int32).long().to(adapter.data_device)
        self.test_images = normalised(test_pixels, values).view(test, -1).to(adapter.data_device)
        self._channels_last = adapter.channels_last

    def batches(self, positions: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """Images as `[step, sample, channel, row, column]`, and labels as `[step, sample]`."""
        images = self._as_images(self.train_images.index_select(0, positions), steps)
        return images, self.labels.index_select(0, positions).view(steps, -1)

    def test_batch(self, positions: Tensor) -> Tensor:
        return self._as_images(self.test_images.index_select(0, positions), 1)[0]

    def _as_images(self, rows: Tensor, steps: int) -> Tensor:
        channels, height, width = self.shape
        # With one channel both layouts are the same bytes, but the strides choose that of every later layer.
        if self._channels_last and channels == 1:
            return rows.view(steps, -1, height, width, 1).permute(0, 1, 4, 2, 3)
        return rows.view(steps, -1, channels, height, width)


def normalised(pixels: Tensor, values: Tensor) -> Tensor:
    """Looks each byte's value up. It does so in pieces, because each index takes four times the room of its pixel."""
    images = torch.empty(len(pixels))
    for piece, out in zip(torch.split(pixels, 1 << 18), torch.split(images, 1 << 18)):
        torch.index_select(values, 0, piece.int(), out=out)
    return images
