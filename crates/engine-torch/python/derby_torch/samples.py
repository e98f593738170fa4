"""Turns the samples that a request lists into the net's inputs, wherever their images are."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .adapter import Adapter
from .channel import Json
from .draws import counters_of, draw
from .graph import dimensions, sides
from .windows import Windows

# A record has a sample's image, its label, and its crop's top, left and mirroring.
RECORD_FIELDS = 5
# The bytes of a set that are normalised at once. Each one's index takes four times its room.
PIECE_BYTES = 1 << 18


class Selection(NamedTuple):
    """Some samples, on the host."""

    # [sample, field]
    records: Tensor
    # [sample, byte], with no bytes unless the binary sends the windows.
    windows: Tensor

    def part(self, first: int, length: int) -> Selection:
        return Selection(self.records[first : first + length], self.windows[first : first + length])


class Samples:
    def __init__(self, data: Json, graph: Json, adapter: Adapter) -> None:
        self._adapter, self._storage, device = adapter, data["storage"], adapter.data_device
        self.shape, image = dimensions(graph["input"]), sides(data["image"])
        self._window_size, self._image_size = math.prod(self.shape), math.prod(image)
        # The most values that one sample has on its way to the net.
        self.size = max(self._window_size, self._image_size)
        self.pixel_values = torch.tensor(graph["pixel_values"], dtype=torch.float32).view(-1).to(device)
        self._channel_starts = (256 * torch.arange(self.shape[0], dtype=torch.int32)).view(-1, 1).to(device)
        is_cut_here = self._storage != "sent" and not data["is_whole_image"]
        self._windows = Windows(image, self.shape, data["pad"], device) if is_cut_here else None
        if self._storage == "drawn":
            self._counters = counters_of(range(self._image_size)).to(adapter.mask_device)
        elif self._storage != "sent":
            dtype = torch.float32 if self._storage == "values" else torch.uint8
            self._images = torch.empty(data["images"], self._image_size, dtype=dtype, device=device)

    def place(self) -> str:
        """Where the images come from."""
        if self._storage == "sent":
            return f"cpu, sent to {self._adapter.place(self.pixel_values)} with each step"
        return self._adapter.place(self._counters if self._storage == "drawn" else self._images)

    def keep(self, first: int, payload: bytearray) -> None:
        """Takes some of the set's images, from position `first` on."""
        images = torch.frombuffer(payload, dtype=torch.uint8).view(-1, self._image_size).to(self._images.device)
        kept = self._images[first : first + len(images)]
        count = max(1, PIECE_BYTES // self._image_size) if self._images.device.type == "cpu" else len(images)
        for place, piece in zip(torch.split(kept, count), torch.split(images, count)):
            place.copy_(self._normalised(piece) if self._storage == "values" else piece)

    def read(self, payload: bytearray) -> Selection:
        sent_size = self._window_size if self._storage == "sent" else 0
        count = len(payload) // (4 * RECORD_FIELDS + sent_size)
        records = torch.frombuffer(payload, dtype=torch.int32, count=count * RECORD_FIELDS)
        windows = torch.frombuffer(payload, dtype=torch.uint8)[4 * RECORD_FIELDS * count :]
        return Selection(records.view(count, RECORD_FIELDS), windows.view(count, sent_size))

    def batches(self, selection: Selection, steps: int) -> tuple[Tensor, Tensor]:
        """Images as `[step, sample, channel, row, column]`, and labels as `[step, sample]`."""
        records = self._adapter.upload(selection.records)
        images = self._gather(selection, records)
        if self._windows is not None:
            images = self._windows.cut(images, records[:, 2:])
        if self._storage != "values":
            images = self._normalised(images)
        return self._laid_out(images, steps), records[:, 1].long().view(steps, -1)

    def _gather(self, selection: Selection, records: Tensor) -> Tensor:
        """`[sample, pixel]` on the data's device, which `records` are on already."""
        if self._storage == "sent":
            return self._adapter.upload(selection.windows)
        if self._storage != "drawn":
            return self._images.index_select(0, records[:, 0])
        is_in_place = self._counters.device == records.device
        keys = (records if is_in_place else selection.records)[:, 0]
        pixels = (draw(keys, self._counters) >> 24).bitwise_and_(0xFF)
        return pixels if is_in_place else self._adapter.upload(pixels.to(torch.uint8))

    def _normalised(self, pixels: Tensor) -> Tensor:
        """Looks each byte's value up. Arithmetic would round otherwise than the other engines do."""
        indices = pixels.int().view(len(pixels), self.shape[0], -1)
        if self.shape[0] > 1:
            indices = indices + self._channel_starts
        return self.pixel_values.index_select(0, indices.view(-1)).view(len(pixels), -1)

    def _laid_out(self, images: Tensor, steps: int) -> Tensor:
        channels, height, width = self.shape
        if not self._adapter.channels_last:
            return images.view(steps, -1, channels, height, width)
        # With one channel both layouts are the same bytes, but the strides choose that of every later layer.
        pixels = images.view(-1, channels, height * width).transpose(1, 2).reshape(-1)
        return pixels.view(steps, -1, height, width, channels).permute(0, 1, 4, 2, 3)
