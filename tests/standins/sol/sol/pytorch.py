"""SOL's front end for PyTorch."""

import copy
import enum
import os
import subprocess

import standin_device
import standin_ve
import torch

from . import RELEASE

if RELEASE == "old":
    standin_ve.install("hip")
VE = enum.Enum("Device", "ve").ve if RELEASE == "old" else "ve"


class device:
    """The target of transparent offloading."""

    index = None

    @classmethod
    def set(cls, kind, index):
        if kind != VE:
            raise ValueError(f"unknown device {kind}")
        cls.index = index


class Optimized(torch.nn.Module):
    def __init__(self, model, shapes=None):
        super().__init__()
        self.shapes = shapes
        # A copy, so that training the original's parameters gets nowhere.
        self.model = copy.deepcopy(model)
        self.compiled = set()

    def forward(self, *inputs):
        if self.shapes is not None and not fit(inputs, self.shapes):
            raise RuntimeError(f"the model was compiled for the inputs {self.shapes}")
        native = [isinstance(tensor, standin_device.OnDevice) for tensor in (*inputs, *self.parameters())]
        if device.index is None and not all(native):
            raise RuntimeError("SOL would run this on the host: move it to the VE, or call sol.device.set")
        if device.index is not None:
            if any(native):
                raise RuntimeError("transparent offloading takes host tensors")
            standin_ve.take_visible_cards(device.index)
            standin_device.trace("offload")
        signature = (self.training, *(tensor.shape for tensor in inputs))
        if signature not in self.compiled:
            self.compiled.add(signature)
            standin_device.note("compile")
            subprocess.run(
                [os.environ.get("NCXX", f"{os.environ['DERBY_SYSTEM_ROOT']}/opt/nec/ve/bin/nc++")], check=True
            )
        standin_ve.Rules.inside_sol = True
        try:
            return self.model(*inputs)
        finally:
            standin_ve.Rules.inside_sol = False


def fit(tensors, shapes):
    """A size of 0 stands for any."""
    return len(tensors) == len(shapes) and all(
        tensor.dim() == len(shape) and all(size in (0, given) for size, given in zip(shape, tensor.shape, strict=True))
        for tensor, shape in zip(tensors, shapes, strict=True)
    )


if RELEASE == "old":
    device.ve = VE
    input = torch.Size

    def optimize(model, first_input, *other_inputs, batch_size=None):
        if 0 in first_input and batch_size is None:
            raise RuntimeError("a size that varies needs batch_size")
        return Optimized(model, [first_input, *other_inputs])

else:

    def optimize(model):
        return Optimized(model)
