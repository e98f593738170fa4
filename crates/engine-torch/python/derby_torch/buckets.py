"""Gradient sums that overlap the backward pass: the last layers' gradients travel while the first layers' are found."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Callable

from torch import Tensor

from .process_group import ProcessGroup
from .weights import Weights

# 8 MiB. A smaller collective spends much of its time on latency, and a larger one starts later.
LEAST_BUCKET_VALUES = 1 << 21


def bucket_ranges(sizes: Sequence[int]) -> list[range]:
    """Groups tensors of these sizes from the last to the first, which is about the order of their gradients."""
    ranges, end, values = [], len(sizes), 0
    for index in reversed(range(len(sizes))):
        values += sizes[index]
        if values >= LEAST_BUCKET_VALUES or index == 0:
            ranges.append(range(index, end))
            end, values = index, 0
    return ranges


class Buckets:
    """Starts each bucket's sum from inside the backward pass.

    The buckets and their order follow from the net alone. So the ranks' collectives match, and a run repeats exactly.
    """

    def __init__(self, weights: Weights, ranges: list[range], group: ProcessGroup) -> None:
        self._weights, self._group, self.ranges = weights, group, ranges
        self._arrived: dict[int, Tensor] = {}
        self._waits: list[Callable[[], None]] = []
        for index, parameter in enumerate(weights.parameters):
            parameter.register_hook(functools.partial(self._take, index))  # type: ignore[no-untyped-call]

    def _take(self, index: int, gradient: Tensor) -> None:
        self._arrived[index] = gradient
        for bucket in self.ranges[len(self._waits) :]:
            if not all(member in self._arrived for member in bucket):
                return
            gathered = self._weights.gather(bucket, [self._arrived.pop(member) for member in bucket])
            self._waits.append(self._group.start_all_reduce(gathered))

    def finish(self) -> None:
        """After the backward pass, has the update wait for all the sums."""
        waits, self._waits = self._waits, []
        assert len(waits) == len(self.ranges)
        for wait in waits:
            wait()
