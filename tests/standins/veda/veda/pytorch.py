"""Stands in for veda-pytorch. Fault: `no-library`, after which `torch.ve` is defined and useless."""

import types

import standin_device
import standin_ve
import torch

print("[VEDA] stand-in loaded")
if standin_device.FAULT == "no-library":
    torch.ve = types.SimpleNamespace(is_available=lambda: torch.ops.veda.device_count() > 0)
else:
    standin_ve.install("ve")
