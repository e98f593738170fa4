"""Intel Gaudi cards, in eager and in lazy mode."""

from __future__ import annotations

import importlib
import os
import re
import sys
from typing import Any

from . import hl_smi
from .adapter import Adapter, Claim, Usage
from .errors import Unavailable, brief
from .report import UNTESTED, Card, Report, check_torch, is_installed

BRIDGE = "habana_frameworks.torch"
REINSTALL = "Install the Gaudi software and its PyTorch from one release, or point --python at the vendor's container."


def probe(report: Report, ve_offload: str) -> None:
    report.installed = is_installed("habana_frameworks")
    if not report.installed:
        raise Unavailable("bridge", f"{sys.executable} has no habana_frameworks package.", REINSTALL)
    detail = check_torch(report)
    bridge_module("core")
    hpu = bridge_module("hpu")
    # Unlike `get_device_name`, these two take no card.
    count = hpu.device_count() if hpu.is_available() else 0
    names = {module: name for module, (name,) in hl_smi.query("name").items()}
    modules = visible_modules(sorted(names), count)
    if not modules:
        cure = "Check hl-smi, HABANA_VISIBLE_MODULES and HLS_MODULE_ID; a container needs the Habana runtime."
        raise Unavailable("bridge", "habana_frameworks loads, but finds no card.", cure)
    mode = "lazy mode" if is_lazy() else "eager mode"
    report.passed("bridge", f"habana_frameworks loads in {mode}, and finds {len(modules)} of this host's cards.")
    for number, module in enumerate(modules):
        name = f"Gaudi {names.get(module, '')}".strip()
        report.cards.append(Card(number, name, f"hpu-{module}", f"{detail}, {mode}", UNTESTED).through(hpu))


def bridge_module(name: str) -> Any:
    try:
        return importlib.import_module(f"{BRIDGE}.{name}")
    except Exception as error:
        finding = f"habana_frameworks is half installed: {BRIDGE}.{name} fails to load ({brief(error)})."
        raise Unavailable("bridge", finding, REINSTALL) from error


def visible_modules(listed: list[int], count: int) -> list[int]:
    """The module IDs that this job may use. They need not start at 0, as in a container with some of the cards."""
    if not count:
        return []
    for variable in ("HLS_MODULE_ID", "HABANA_VISIBLE_MODULES"):
        allowed = [int(module) for module in re.findall(r"-?\d+", os.environ.get(variable, "")) if int(module) >= 0]
        if allowed:
            return [module for module in dict.fromkeys(allowed) if module in listed or not listed]
    return listed or list(range(count))


def is_lazy() -> bool:
    """The default changed between releases, so the bridge is asked first."""
    try:
        return bool(importlib.import_module(f"{BRIDGE}.utils.internal").is_lazy())
    except (ImportError, AttributeError):
        return os.environ.get("PT_HPU_LAZY_MODE", "1") != "0"


def acquire(claim: Claim) -> Adapter:
    report = Report()
    probe(report, claim.ve_offload)
    card = claim.choose(report.cards)
    module = int(card.hardware.removeprefix("hpu-"))
    # The bridge finds a lone card by itself, even where its module ID was only a guess.
    if len(report.cards) > 1 or "HABANA_VISIBLE_MODULES" in os.environ:
        os.environ["HLS_MODULE_ID"] = str(module)
    if claim.ranks > 1:
        bridge_module("distributed.hccl")
    try:
        return Hpu(card, module)
    except RuntimeError as error:
        raise claim.refused(card, error, "hl-smi") from error


class Hpu(Adapter):
    backend = "hccl"
    # The graph compiler fuses the updates anyway, and writes through views cost it copies.
    most_flat_parameters = 0
    # Each new shape or offset would compile a new graph, so steps are prepared singly.
    block_values = 0

    def __init__(self, card: Card, module: int) -> None:
        import torch

        super().__init__(card, "hpu")
        # The masks need integer products that wrap, which the bridge does not promise.
        self.mask_device = torch.device("cpu")
        self._core, self._hpu = bridge_module("core"), bridge_module("hpu")
        torch.zeros(1).to(self.device)
        self.synchronize()
        self._monitor = hl_smi.Monitor(module)

    def end_stage(self) -> None:
        self._core.mark_step()

    def synchronize(self) -> None:
        self._core.mark_step()
        self._hpu.synchronize()

    def usage(self) -> Usage:
        return self._monitor.latest
