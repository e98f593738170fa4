"""Energy from samples of power, for a card that does not count it."""

from __future__ import annotations

import time
from typing import NamedTuple


class Sample(NamedTuple):
    time: float
    watts: float
    # All the energy up to this sample.
    joules: float


class EnergyCounter:
    """One thread may add samples while another reads."""

    def __init__(self) -> None:
        self._latest: Sample | None = None

    def add(self, watts: float) -> None:
        now, last = time.monotonic(), self._latest
        joules = last.joules + (now - last.time) * (last.watts + watts) / 2 if last else 0.0
        self._latest = Sample(now, watts, joules)

    def joules(self) -> float | None:
        """The energy from the first sample until now; None before that."""
        last = self._latest
        return last.joules + (time.monotonic() - last.time) * last.watts if last else None
