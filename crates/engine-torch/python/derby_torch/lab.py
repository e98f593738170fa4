"""The device lab: what a matrix product and its copies each cost on one device."""

from __future__ import annotations

import time

import torch
from torch import Tensor, nn

from . import bf16
from .adapter import Adapter, Inputs
from .errors import Failure
from .trainer import encode

# Each is done once by the method of `Lab` with that name after an underscore.
WORKS = ("send", "fetch", "multiply", "round_trip")


class Product(nn.Module):
    """A module, since some devices multiply only inside a compiled one.

    Both factors are inputs: a compiler may keep a parameter on its card, and so skip a copy that should be timed.
    """

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return left @ right


class Bf16Product(bf16.Layer):
    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return bf16.multiply(torch.matmul, (left, right), self.is_emulated)


class Lab:
    """Two matrices, on the host and on the device. Copies go into buffers made here, off the clock."""

    def __init__(self, size: int, rows: int, payload: bytearray, adapter: Adapter) -> None:
        if min(size, rows) < 1 or len(payload) != 4 * (rows + size) * size:
            raise Failure(
                f"{len(payload)} bytes are not two matrices of size {size}. "
                "Use a size of 1 or more, and send size * size float32 values for each."
            )
        self._adapter = adapter
        self._host = torch.frombuffer(payload, dtype=torch.float32).view(-1, size).split_with_sizes([rows, size])
        # Copies even on the CPU, so that `send` and `fetch` have memory to move.
        self._device = [matrix.to(adapter.device, copy=not adapter.hides_copies) for matrix in self._host]
        self._returned = torch.zeros(rows, size)
        self._is_bf16 = adapter.precision == "bf16"
        product = Bf16Product().emulated(adapter.is_emulated) if self._is_bf16 else Product()
        # The copies are float32 in any precision, so a round trip includes the casts. A product by itself does not.
        self._factors = [matrix.bfloat16() for matrix in self._device] if self._is_bf16 else self._device
        self._product = adapter.compile(product.eval(), Inputs([[rows, size], [size, size]], None))
        self._result: Tensor | None = None
        adapter.synchronize()

    def seconds(self, work: str, repeats: int) -> float | None:
        """The time for all the repeats, or None if the device cannot do that work by itself."""
        if work not in WORKS:
            raise Failure(f"The device lab has no work '{work}'. Use one of {', '.join(WORKS)}.")
        if repeats < 1:
            raise Failure(f"The device lab cannot time {repeats} repeats. Use 1 or more.")
        if self._adapter.hides_copies and work != "round_trip":
            return None
        if work == "round_trip" and self._adapter.device.type == "cpu":
            # Either no copy is needed, or the product makes them itself.
            work = "multiply"
        once = getattr(self, f"_{work}")
        with torch.no_grad():
            began = self._when_idle()
            for _ in range(repeats):
                once()
            return self._when_idle() - began

    def stages(self) -> dict[str, float | None]:
        """The times of one round trip's copies there, product, and copy back."""
        if self._adapter.hides_copies or self._adapter.device.type == "cpu":
            copy = None if self._adapter.hides_copies else 0.0
            return {"send_seconds": copy, "multiply_seconds": self.seconds("round_trip", 1), "fetch_seconds": copy}
        with torch.no_grad():
            began = self._when_idle()
            self._send_both()
            sent = self._when_idle()
            product = self._multiply()
            multiplied = self._when_idle()
            self._bring_back(product)
            fetched = self._when_idle()
        return {
            "send_seconds": sent - began,
            "multiply_seconds": multiplied - sent,
            "fetch_seconds": fetched - multiplied,
        }

    def result(self) -> bytearray:
        if self._result is None:
            raise Failure("The device lab has no result yet. Time a fetch, a multiply or a round_trip first.")
        return encode(self._result.cpu())

    def _when_idle(self) -> float:
        self._adapter.synchronize()
        return time.perf_counter()

    def _send(self) -> None:
        self._device[0].copy_(self._host[0])
        self._adapter.synchronize()

    def _fetch(self) -> None:
        self._bring_back(self._device[0])

    def _multiply(self) -> Tensor:
        # Lets the allocator reuse the last product's memory, so that one repeat is a full warm-up.
        self._result = None
        product: Tensor = self._product(*self._factors)
        self._result = product
        # A lazy device computes only the tensors that are still held when a stage ends.
        self._adapter.end_stage()
        return product

    def _send_both(self) -> None:
        for there, here in zip(self._device, self._host):
            there.copy_(here)
        if self._is_bf16:
            for factor, there in zip(self._factors, self._device):
                factor.copy_(there)

    def _round_trip(self) -> None:
        self._send_both()
        self._bring_back(self._multiply())

    def _bring_back(self, matrix: Tensor) -> None:
        self._result = self._returned.copy_(matrix.float())
        self._adapter.synchronize()
