"""Stands in for `torch.cuda`, with cards in exclusive mode, and graphs that replay the operations they recorded.

Faults: `cpu-build`, `old-driver`, `capture`, `corrupt-copy`, `hung-copy`.
"""

import contextlib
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
    # The stream of a `with` block, and that of all other work.
    side = None
    main = None

    def __init__(self):
        self.searched = set()
        # By their addresses, the tensors that were made on a side stream, each with that stream.
        self.made_aside = {}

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
        if op is device.aten.convolution.default:
            self.check_convolution(*args[:2])
        if self.side:
            result = super().operate(op, args, kwargs, written)
            self.made_aside[result.untyped_storage().data_ptr()] = result, self.side
            self.side.is_awaited = False
            device.note("side copy")
            return result
        self.check_streams(tensors_in(device.unwrap(args)))
        if op in device.PRODUCTS and is_tf32():
            device.note_once("tf32")
            op = InTf32(op)
        if not self.capturing or op.is_view:
            return super().operate(op, args, kwargs, written)
        if device.FAULT == "capture" and op is device.aten.nll_loss_forward.default:
            self.forbid_in_capture("this operation")
        return self.capturing.record(op, device.unwrap(args), device.unwrap(kwargs))

    def check_convolution(self, x, weight):
        if torch.backends.cudnn.allow_tf32 != torch.backends.cuda.matmul.allow_tf32:
            raise RuntimeError("only one of convolutions and matrix products would run in TF32, as by default")
        if not torch.backends.cudnn.benchmark or (x.shape, weight.shape) in self.searched:
            return
        self.forbid_in_capture("cuDNN's search")
        self.searched.add((x.shape, weight.shape))
        is_last = all(tensor.is_contiguous(memory_format=torch.channels_last) for tensor in (x.held, weight.held))
        device.note("search, channels last" if is_last else "search")

    def check_streams(self, tensors):
        for address in {tensor.untyped_storage().data_ptr() for tensor in tensors} & self.made_aside.keys():
            _, stream = self.made_aside.pop(address)
            if not stream.is_awaited or address not in self.main.readable:
                raise RuntimeError("a tensor of another stream is used without wait_stream and record_stream")
            self.main.readable.remove(address)


def is_tf32():
    is_allowed = torch.backends.cuda.matmul.allow_tf32 and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"
    return is_allowed and CARDS[rules.current] >= (8, 0)


class InTf32:
    """A product whose factors lose their last 13 bits."""

    def __init__(self, op):
        self.op, self.is_view, self._schema = op, False, op._schema

    def __call__(self, *args, **kwargs):
        first = 1 if self.op is device.aten.addmm.default else 0
        factors = [(factor.view(torch.int32) & -8192).view(torch.float32) for factor in args[first : first + 2]]
        return self.op(*args[:first], *factors, *args[first + 2 :], **kwargs)


class Stream:
    def __init__(self):
        self.is_awaited, self.readable = True, set()

    def wait_stream(self, other):
        other.is_awaited = True


def set_stream(stream):
    rules.default_stream, rules.main = False, stream


@contextlib.contextmanager
def on_stream(stream):
    rules.side = stream
    yield
    rules.side = None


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
        Stream=Stream,
        set_stream=set_stream,
        stream=on_stream,
        synchronize=synchronize,
        Event=Event,
        CUDAGraph=CUDAGraph,
    )
    device.install(rules)
    device.offer_backend("nccl")
else:
    torch.version.cuda = None
