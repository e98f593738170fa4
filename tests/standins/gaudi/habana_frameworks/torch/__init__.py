"""Stands in for Gaudi's PyTorch bridge. Faults: `ImportError`, `AssertionError` and `OSError`, raised on import."""

import builtins
import contextlib
import importlib
import os
import weakref

import standin_device as device
import torch

if device.FAULT.endswith("Error"):
    raise getattr(builtins, device.FAULT)("libhabana_pytorch_plugin.so does not match this PyTorch")

LAZY = os.environ.get("PT_HPU_LAZY_MODE", "0") != "0"
print(f"===== HABANA PT BRIDGE CONFIGURATION (stand-in) =====\n PT_HPU_LAZY_MODE = {int(LAZY)}")


PRESENT = os.environ["STANDIN_HPU_MODULES"].split(",")


def candidates():
    """The modules that the bridge tries in turn. Only HABANA_VISIBLE_MODULES keeps it from taking any free one."""
    wanted = os.environ.get("HLS_MODULE_ID")
    if wanted is None:
        return PRESENT
    has_enough = len(PRESENT) >= int(os.environ.get("WORLD_SIZE", "1"))
    others = PRESENT if has_enough and "HABANA_VISIBLE_MODULES" not in os.environ else []
    return [module for module in (wanted, *others) if module in PRESENT]


def describe(value):
    """What a graph compiler treats as a constant: everything but the values in device tensors."""
    if isinstance(value, device.OnDevice):
        return (tuple(value.shape), value.stride(), value.storage_offset())
    if isinstance(value, torch.Tensor):
        return value.item() if value.dim() == 0 else tuple(value.shape)
    return tuple(map(describe, value)) if isinstance(value, (list, tuple)) else value


class Rules(device.Rules):
    """Computes at once, but keeps the graph that lazy mode would have gathered since the last `mark_step`."""

    name = "hpu"

    def __init__(self):
        self.compiled = set()
        self.graph, self.stage, self.results = [], None, []

    def open(self, index):
        if index != 0:
            raise RuntimeError("a process has one card, which is hpu:0")
        if device.locks:
            return
        for module in candidates():
            with contextlib.suppress(RuntimeError):
                return device.take(f"hpu-{module}")
        raise RuntimeError("device acquire failed: the module is missing, or in use by another process")

    def operate(self, op, args, kwargs, written):
        if LAZY and not op.is_view:
            writes_weights = any(tensor.requires_grad and tensor.is_leaf for tensor in written)
            updates = writes_weights and op is not device.aten.copy_.default
            uses_weights = any(isinstance(argument, torch.Tensor) and argument.requires_grad for argument in args)
            if self.stage == "backward" and updates:
                raise RuntimeError("mark_step is missing between the backward pass and the optimizer")
            if self.stage == "update" and uses_weights and torch.is_grad_enabled():
                raise RuntimeError("mark_step is missing after the optimizer's step")
            self.stage = "backward" if device.in_backward() else "update" if updates else self.stage
            self.graph.append((op, describe(args), describe(list(kwargs.values()))))
        result = super().operate(op, args, kwargs, written)
        if LAZY and not op.is_view and isinstance(result, torch.Tensor):
            self.results.append(weakref.ref(result))
        return result

    def download(self):
        if self.graph:
            raise RuntimeError("mark_step is missing before a result is read")

    def mark_step(self):
        if self.graph and tuple(self.graph) not in self.compiled:
            self.compiled.add(tuple(self.graph))
            device.note("compile")
        # Lazy mode never runs a graph whose results have all been dropped.
        if any(result() is not None for result in self.results):
            device.trace("launch")
        self.graph, self.stage, self.results = [], None, []


rules = Rules()
device.install(rules)
# As in the real bridge, whichever part of it was asked for.
importlib.import_module(".distributed.hccl", __name__)
