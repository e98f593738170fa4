"""NVIDIA's driver and management libraries, through ctypes. Nothing here opens a context on a card."""

from __future__ import annotations

import ctypes
import os

from .adapter import Usage
from .energy import EnergyCounter
from .errors import Unavailable

DRIVER, NVML = ("nvcuda.dll", "nvml.dll") if os.name == "nt" else ("libcuda.so.1", "libnvidia-ml.so.1")
NO_DEVICE = 100


class Driver:
    """Numbers the cards as PyTorch does, whatever CUDA_VISIBLE_DEVICES holds."""

    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL(DRIVER)
        except OSError as error:
            cure = "If this host has an NVIDIA card, install its driver; give a container --nv or --gpus all."
            raise Unavailable("driver", f"NVIDIA's driver library {DRIVER} was not found.", cure) from error

    def start(self) -> str:
        """Returns the newest CUDA version that the driver supports."""
        status = self._library.cuInit(0)
        if status == NO_DEVICE:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            hint = "" if visible is None else f" CUDA_VISIBLE_DEVICES is '{visible}'."
            cure = "Check nvidia-smi and CUDA_VISIBLE_DEVICES; on a cluster, ask the scheduler for a GPU."
            raise Unavailable("driver", f"NVIDIA's driver shows no card.{hint}", cure)
        if status:
            cure = "Check nvidia-smi. After an update of the driver, reboot, so that its kernel module matches it."
            raise Unavailable("driver", f"NVIDIA's driver does not start (CUDA error {status}).", cure)
        version = ctypes.c_int()
        self._library.cuDriverGetVersion(ctypes.byref(version))
        return f"{version.value // 1000}.{version.value % 1000 // 10}"

    def address(self, number: int) -> str:
        """A card's PCI address, such as `0000:3b:00.0`."""
        device, text = ctypes.c_int(), ctypes.create_string_buffer(32)
        status = self._library.cuDeviceGet(ctypes.byref(device), number)
        status = status or self._library.cuDeviceGetPCIBusId(text, len(text), device)
        if status:
            finding = f"NVIDIA's driver cannot locate card {number} (CUDA error {status})."
            raise Unavailable("driver", finding, "Check that nvidia-smi lists it.")
        domain, _, rest = text.value.decode().lower().partition(":")
        return f"{int(domain, 16):04x}:{rest}"


class Monitor:
    """One card's metrics from NVML, as far as it has them."""

    def __init__(self, address: str) -> None:
        self._library: ctypes.CDLL | None = None
        self._card = ctypes.c_void_p()
        self._sampled = EnergyCounter()
        try:
            library = ctypes.CDLL(NVML)
            status = library.nvmlInit_v2()
            status = status or library.nvmlDeviceGetHandleByPciBusId_v2(address.encode(), ctypes.byref(self._card))
        except (OSError, AttributeError):
            return
        self._library = None if status else library

    def is_hidden(self, address: str) -> bool:
        """Whether a control group keeps another card from this process. CUDA_VISIBLE_DEVICES hides none from NVML."""
        if self._library is None:
            return False
        return bool(self._library.nvmlDeviceGetHandleByPciBusId_v2(address.encode(), ctypes.byref(ctypes.c_void_p())))

    def driver_version(self) -> str:
        """The version that nvidia-smi shows, such as `550.54.15`; empty if NVML does not tell."""
        text = ctypes.create_string_buffer(96)
        if self._library is None or self._library.nvmlSystemGetDriverVersion(text, len(text)):
            return ""
        return text.value.decode(errors="replace")

    def joules(self) -> float | None:
        """Cards before Volta count no energy, so their power is sampled at each call."""
        if self._library is None:
            return None
        millijoules, milliwatts = ctypes.c_ulonglong(), ctypes.c_uint()
        if not self._library.nvmlDeviceGetTotalEnergyConsumption(self._card, ctypes.byref(millijoules)):
            return millijoules.value / 1000
        if not self._library.nvmlDeviceGetPowerUsage(self._card, ctypes.byref(milliwatts)):
            self._sampled.add(milliwatts.value / 1000)
        return self._sampled.joules()

    def usage(self) -> Usage:
        if self._library is None:
            return Usage()
        # nvmlUtilization_t is {gpu, memory} in percent, and nvmlMemory_t is {total, free, used} in bytes.
        rates, memory = (ctypes.c_uint * 2)(), (ctypes.c_ulonglong * 3)()
        utilisation = None if self._library.nvmlDeviceGetUtilizationRates(self._card, rates) else rates[0] / 100
        if self._library.nvmlDeviceGetMemoryInfo(self._card, memory):
            return Usage(utilisation)
        return Usage(utilisation, memory[2], memory[0])
