"""Augmentation: cuts the windows that the net sees out of whole images. The binary says where each one lies."""

from __future__ import annotations

import torch
from torch import Tensor


class Windows:
    def __init__(self, image: list[int], window: list[int], pad: int, device: torch.device) -> None:
        self._image = image
        # A window's rows and columns at the padded image's corner, counted in the image itself.
        self._rows, self._columns = (torch.arange(-pad, side - pad).to(device) for side in window[1:])
        self._mirrored_columns = self._columns.flip(0)
        self._is_padded = pad > 0

    def cut(self, images: Tensor, crops: Tensor) -> Tensor:
        """Takes whole numbers as `[sample, pixel]`, and each sample's top, left, and 1 if it is mirrored."""
        channels, height, width = self._image
        top, left, is_mirrored = crops.long().unsqueeze(2).unbind(1)
        rows = (top + self._rows).unsqueeze(2)
        columns = (left + torch.where(is_mirrored > 0, self._mirrored_columns, self._columns)).unsqueeze(1)
        nearest_rows, nearest_columns = rows.clamp(0, height - 1), columns.clamp(0, width - 1)
        offsets = (nearest_rows * width + nearest_columns).view(len(images), 1, -1)
        windows = images.view(len(images), channels, -1).gather(2, offsets.expand(-1, channels, -1))
        if self._is_padded:
            windows.mul_(((rows == nearest_rows) & (columns == nearest_columns)).view(len(images), 1, -1))
        return windows.view(len(images), -1)
