"""The host's own processor."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import time
from typing import TYPE_CHECKING, cast

from .adapter import Adapter, Claim, Inputs, Usage
from .host_memory import ROOT
from .report import Card, Report, check_torch, is_installed, release

if TYPE_CHECKING:
    from torch import nn

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def describe(number: int, detail: str) -> Card:
    emulated = () if has_bf16() else ("bf16",)
    return Card(number, "", "cpu", detail, precisions=("float32", "bf16"), emulated=emulated)


def has_bf16() -> bool:
    """Whether the processor has the instructions with which oneDNN trains in bf16."""
    with contextlib.suppress(OSError), (ROOT / "proc/cpuinfo").open() as lines:
        return "avx512_bf16" in next((line for line in lines if line.startswith("flags")), "").split()
    return False


def probe(report: Report, ve_offload: str) -> None:
    report.installed = is_installed("torch")
    report.cards = [describe(0, check_torch(report))]


def is_likely(report: Report) -> bool:
    """Spares a run that is about to import PyTorch a second import. If it is broken, `acquire` says so."""
    if is_installed("torch"):
        report.installed, report.cards = True, [describe(0, "PyTorch")]
    return report.installed


def acquire(claim: Claim) -> Adapter:
    card = describe(claim.number, check_torch(Report()))
    import torch

    # Optimizer state decays into denormal numbers, which some processors handle very slowly.
    torch.set_flush_denormal(True)
    keep_freed_memory()
    return Cpu(card)


def keep_freed_memory() -> None:
    """By default glibc hands large tensors' pages back after each step, and faults them in again for the next.

    The binary starts this process without glibc's caches of small blocks, which would make such a heap grow.
    """
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(M_MMAP_MAX, 0)
            mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def stride_beforehand(layer: nn.Conv2d) -> None:
    """Has a 1×1 convolution read just the pixels that its stride picks, and slide over all of those.

    With a stride of its own and a few channels that come last, oneDNN's backward pass corrupts the heap.
    """
    stride, layer.stride = layer.stride[0], (1, 1)
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :, ::stride, ::stride])


class Cpu(Adapter):
    # oneDNN's convolutions and PyTorch's pooling vectorise over channels.
    channels_last = True
    works_in_place = True
    overlaps_sums = True
    # Beyond this, copying the gradients together costs more than the calls that it saves.
    most_flat_parameters = 100_000

    def __init__(self, card: Card) -> None:
        import torch

        super().__init__(card, "cpu")
        self.fuses_updates = release(torch.__version__) >= (2, 4)
        self._clocks = time.process_time(), time.perf_counter()

    def detail(self) -> str:
        import torch

        threads = torch.get_num_threads()
        return f"{self.card.detail}, {threads} thread{'s' * (threads != 1)}"

    def compile(self, net: nn.Module, inputs: Inputs) -> nn.Module:
        import torch

        for layer in net.modules():
            is_pointwise = isinstance(layer, torch.nn.Conv2d) and (layer.kernel_size, layer.padding) == ((1, 1), (0, 0))
            if is_pointwise and layer.stride != (1, 1):
                stride_beforehand(cast("nn.Conv2d", layer))
        return super().compile(net, inputs)

    def usage(self) -> Usage:
        before, self._clocks = self._clocks, (time.process_time(), time.perf_counter())
        busy, elapsed = (now - then for now, then in zip(self._clocks, before))
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        utilisation = min(1.0, busy / (elapsed * cores)) if elapsed > 0 else None
        try:
            with open("/proc/self/statm") as statm:
                resident_pages = int(statm.read().split()[1])
        except OSError:
            return Usage(utilisation)
        page = os.sysconf("SC_PAGE_SIZE")
        return Usage(utilisation, resident_pages * page, os.sysconf("SC_PHYS_PAGES") * page)
