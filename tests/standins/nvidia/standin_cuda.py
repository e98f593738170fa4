"""Stands in for `torch.cuda`, with cards in exclusive mode, and graphs that replay the operations they recorded.

Faults: `cpu-build`, `old-driver`, `capture`, `corrupt-copy`, `hung-copy`.
"""

import os
import threading
import time
import types
import warnings

import standin_device as device
import torch
from torch.utils._pytree import tree_leaves

CARDS = [tuple(map(int, card.split("."))) for card in os.environ["STANDIN_CUDA_CARDS"].split(",")]
ONLY_CARD = os.environ.get("STANDIN_CUDA_CGROUP")
if ONLY_CARD:
    CARDS = [CARDS[int(ONLY_CARD)]]
ARCHITECTURES = os.environ.get("STANDIN_CUDA_ARCHITECTURES", "sm_70 sm_80").split()


class Rules(device.Rules):
    name = "cuda"
    capturing = None
    default_stream = True
    waits = 0

    def open(self, index):
        device.take(f"cuda-{ONLY_CARD or index}")

    def forbid_in_capture(self, what):
        if self.capturing:
            self.capturing.spoilt = True
            raise RuntimeError(f"CUDA error: {what} is not permitted when stream is capturing")

    def wait(self):
        self.forbid_in_capture("waiting")
        self.waits += 1
        device.note("wait")

    download = wait

    def upload(self, source, non_blocking):
        self.forbid_in_capture("a copy from the host")
        if not (non_blocking and getattr(source, "page_locked", False)):
            self.wait()

    def communicate(self):
        self.forbid_in_capture("a collective")
        if ONLY_CARD and os.environ.get("NCCL_P2P_DISABLE") != "1":
            raise RuntimeError("NCCL error: unhandled cuda error\nCuda failure 101 'invalid device ordinal'")

    def between_cards(self, values):
        if device.FAULT == "hung-copy":
            threading.Event().wait()
        return values.zero_() if device.FAULT == "corrupt-copy" else values

    def operate(self, op, args, kwargs, written):
        if op is device.aten.convolution.default and torch.backends.cudnn.allow_tf32:
            raise RuntimeError("this convolution would run in TF32")
        if op is device.aten.convolution.default and torch.backends.cudnn.benchmark:
            raise RuntimeError("this convolution's algorithm would be chosen by timing")
        if not self.capturing or op.is_view:
            return super().operate(op, args, kwargs, written)
        if device.FAULT == "capture" and op is device.aten.nll_loss_forward.default:
            self.forbid_in_capture("this operation")
        return self.capturing.record(op, device.unwrap(args), device.unwrap(kwargs))


rules = Rules()


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class CUDAGraph:
    """As on a card, a capture changes no tensor, and a replay knows only addresses and the numbers it was given."""

    def capture_begin(self, capture_error_mode="global"):
        if rules.default_stream:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        self.operations, self.undo, self.spoilt = [], [], False
        rules.capturing = self

    def record(self, op, args, kwargs):
        # The operation runs, for the sake of its results' shapes, and is undone when the capture ends.
        self.undo += [(tensor, tensor.clone()) for tensor in tensors_in((args, kwargs)) if 0 not in tensor.stride()]
        results = op(*args, **kwargs)
        self.operations.append((op, args, kwargs, tensors_in(results)))
        if not op._schema.is_mutable:
            self.undo += [(tensor, torch.full_like(tensor, 77)) for tensor in tensors_in(results)]
        return results

    def capture_end(self):
        rules.capturing = None
        for tensor, before in reversed(self.undo):
            tensor.copy_(before)
        if self.spoilt:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        device.note("capture")

    def replay(self):
        device.note("replay")
        with torch.no_grad(), torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            for op, args, kwargs, results in self.operations:
                for recorded, fresh in zip(results, tensors_in(op(*args, **kwargs)), strict=True):
                    recorded.copy_(fresh)


class Event:
    def __init__(self, enable_timing=False):
        self.timed = enable_timing

    def record(self):
        rules.forbid_in_capture("timing")
        self.time, self.waits = time.perf_counter(), rules.waits

    def elapsed_time(self, later):
        if not (self.timed and later.timed) or later.waits == rules.waits:
            raise RuntimeError("CUDA error: device not ready")
        return 1000 * (later.time - self.time)


def synchronize():
    rules.wait()
    device.trace("synchronize")


def is_available():
    if device.FAULT == "old-driver":
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
    return device.FAULT != "old-driver"


def get_device_properties(index):
    return types.SimpleNamespace(name="NVIDIA Example", major=CARDS[index][0], minor=CARDS[index][1])


if device.FAULT != "cpu-build":
    torch.version.cuda = "12.4"
    vars(torch.cuda).update(
        DERBY_STAND_IN=True,
        is_available=is_available,
        device_count=lambda: len(CARDS),
        get_device_properties=get_device_properties,
        get_arch_list=lambda: ARCHITECTURES,
        set_device=lambda card: setattr(rules, "current", card.index),
        mem_get_info=lambda card: (device.FREE_BYTES, device.FREE_BYTES + (500 << 20)),
        Stream=object,
        set_stream=lambda stream: setattr(rules, "default_stream", False),
        synchronize=synchronize,
        Event=Event,
        CUDAGraph=CUDAGraph,
    )
    device.install(rules)
    device.offer_backend("nccl")
else:
    torch.version.cuda = None
