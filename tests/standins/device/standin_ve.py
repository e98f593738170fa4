"""The SX-Aurora device, which veda-pytorch calls `ve` and older releases of SOL call `hip`."""

import os
import types
from pathlib import Path

import standin_device as device
import torch

# veda-pytorch's kernels, and what PyTorch builds from them or from `as_strided`.
KERNELS = {
    *("empty", "empty_strided", "empty_like", "zeros", "zeros_like", "ones_like", "fill", "zero", "arange"),
    *("copy", "_to_copy", "clone", "cat", "detach", "alias", "view", "as_strided", "squeeze", "unsqueeze"),
    *("add", "sub", "mul", "div", "addcmul", "addcdiv", "pow", "maximum", "minimum", "clamp", "where"),
    *("abs", "ceil", "floor", "exp", "log", "log1p", "neg", "reciprocal", "sqrt", "sum", "mean", "min", "max"),
}


def visible_slots():
    slots = sorted(int(path.name[6:]) for path in Path(os.environ["DERBY_SYSTEM_ROOT"], "dev").glob("veslot*"))
    granted = os.environ.get("_VENODELIST")
    ids = {int(slot): place for place, slot in enumerate(granted.split())} if granted else {n: n for n in slots}
    wanted = [int(entry) for entry in os.environ.get("VEDA_VISIBLE_DEVICES", "").split(",") if entry]
    return [slot for slot in slots if slot in ids and (not wanted or ids[slot] in wanted)]


# VEDA reads its variables once, as it loads.
SLOTS = visible_slots()


def take_visible_cards(index):
    if index >= len(SLOTS):
        raise RuntimeError("VEDA_ERROR_INVALID_DEVICE")
    for slot in SLOTS:
        device.take(f"ve-{slot}")


class Rules(device.Rules):
    inside_sol = False

    def open(self, index):
        take_visible_cards(index)

    def operate(self, op, args, kwargs, written):
        # Whatever runs backward was let through on the way forward.
        if not (self.inside_sol or device.in_backward() or op.overloadpacket.__name__.rstrip("_") in KERNELS):
            raise NotImplementedError(f"Could not run '{op}' with arguments from the '{self.name}' backend")
        return super().operate(op, args, kwargs, written)


def synchronize():
    take_visible_cards(0)
    device.trace("synchronize")


def install(name):
    rules = Rules()
    rules.name = name
    device.install(rules)
    runtime = types.SimpleNamespace(
        is_available=lambda: bool(SLOTS),
        device_count=lambda: len(SLOTS),
        synchronize=synchronize,
        memory_allocated=lambda: 3 << 20,
    )
    setattr(torch, name, runtime)
