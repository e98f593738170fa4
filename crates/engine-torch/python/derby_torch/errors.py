"""Failures, in words for the user."""

from __future__ import annotations

import re
from typing import Literal

Layer = Literal["driver", "interpreter", "bridge", "compiler"]

# Each allocator has its own words, and most raise a plain RuntimeError.
OUT_OF_MEMORY = re.compile(
    r"out.?of.?memory|can(no|')t allocate memory|not enough memory|allocation failed|bad_alloc|ALLOC_FAILED",
    re.IGNORECASE,
)


class Failure(Exception):
    """An error whose message already gives the cause and the cure."""


class Unavailable(Failure):
    """A layer of a device's software is missing or broken."""

    def __init__(self, layer: Layer, finding: str, cure: str) -> None:
        super().__init__(f"{finding} {cure}")
        self.layer, self.finding, self.cure = layer, finding, cure


def brief(error: BaseException) -> str:
    """An exception's type and first line, to be quoted inside a sentence."""
    line = str(error).strip().partition("\n")[0].rstrip(".")[:400]
    return f"{type(error).__name__}: {line}" if line else type(error).__name__


def explain(error: Exception, advice: str, smaller: str) -> str:
    """The cause and the cure of any error.

    `advice` is the cure for one that nobody foresaw, and `smaller` names what would need less memory.
    """
    if isinstance(error, Failure):
        return str(error)
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(str(error)):
        return (
            f"The device ran out of memory ({brief(error)}). Use {smaller}, or end other programs that use the device."
        )
    return f"PyTorch failed ({brief(error)}). {advice}"
