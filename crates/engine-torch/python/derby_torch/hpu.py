"""Intel Gaudi cards, in eager and in lazy mode."""

from __future__ import annotations

import importlib
import os
import re
import sys
from typing import Any, Callable

from . import hl_smi
from .adapter import Adapter, Claim, Usage
from .errors import Failure, Unavailable, brief
from .report import UNTESTED, Card, Report, check_torch, installed_version, is_installed

BRIDGE = "habana_frameworks.torch"
REINSTALL = "Install the Gaudi software and its PyTorch from one release, or point --python at the vendor's container."
NO_CARD = "Check hl-smi, HABANA_VISIBLE_MODULES and HLS_MODULE_ID; a container needs the Habana runtime."


def probe(report: Report, ve_offload: str) -> None:
    find_cards(report, lambda modules: modules[0])


def find_cards(report: Report, choose: Callable[[list[int]], int]) -> bool:
    """Loads the bridge, confined to the module that `choose` picks. Returns whether the module IDs are a guess."""
    report.installed = is_installed("habana_frameworks")
    if not report.installed:
        raise Unavailable("bridge", f"{sys.executable} has no habana_frameworks package.", REINSTALL)
    names = {module: name for module, (name,) in hl_smi.query("name").items()}
    # Before the import, which would otherwise set HLS_MODULE_ID from the local rank.
    known = visible_modules(sorted(names))
    if known == []:
        raise Unavailable("bridge", "HLS_MODULE_ID or HABANA_VISIBLE_MODULES names no card that hl-smi lists.", NO_CARD)
    if known:
        confine(choose(known), known)
    detail = check_torch(report)
    bridge_module("core")
    hpu = bridge_module("hpu")
    # Unlike `get_device_name`, these two take no card.
    if not hpu.is_available() or not hpu.device_count():
        raise Unavailable("bridge", "habana_frameworks loads, but finds no card.", NO_CARD)
    modules = known or list(range(hpu.device_count()))
    # Only now could the cards be counted. The bridge reads both variables again when it opens one.
    if not known and len(modules) > 1:
        confine(choose(modules), modules)
    elif not known:
        # It finds a lone card by itself, whatever its module ID.
        os.environ.pop("HLS_MODULE_ID", None)
    mode = "lazy mode" if is_lazy() else "eager mode"
    report.passed("bridge", f"habana_frameworks loads in {mode}, and finds {len(modules)} of this host's cards.")
    drivers = hl_smi.query("driver_version") if names else {}
    # The two modes compute with different compilers, so a certificate holds for one of them.
    libraries = (("habana-torch-plugin", f"{installed_version('habana-torch-plugin')} in {mode}".strip()),)
    for number, module in enumerate(modules):
        name = f"Gaudi {names.get(module, '')}".strip()
        card = Card(number, name, f"hpu-{module}", f"{detail}, {mode}", UNTESTED).through(hpu)
        driver = drivers.get(module, [""])[0]
        report.cards.append(card._replace(driver=driver, libraries=libraries, precisions=("float32", "bf16")))
    return not known and len(modules) > 1


def bridge_module(name: str) -> Any:
    try:
        return importlib.import_module(f"{BRIDGE}.{name}")
    except Exception as error:
        finding = f"habana_frameworks is half installed: {BRIDGE}.{name} fails to load ({brief(error)})."
        raise Unavailable("bridge", finding, REINSTALL) from error


def visible_modules(listed: list[int]) -> list[int] | None:
    """The module IDs that this job may use, or None if neither a variable nor hl-smi tells.

    They need not start at 0, as in a container with some of the cards.
    """
    for variable in ("HLS_MODULE_ID", "HABANA_VISIBLE_MODULES"):
        allowed = [int(module) for module in re.findall(r"-?\d+", os.environ.get(variable, "")) if int(module) >= 0]
        if allowed:
            return [module for module in dict.fromkeys(allowed) if module in listed or not listed]
    return listed or None


def confine(module: int, visible: list[int]) -> None:
    os.environ["HLS_MODULE_ID"] = str(module)
    # While this is unset, the bridge takes any free card in place of a busy one.
    if not os.environ.get("HABANA_VISIBLE_MODULES"):
        os.environ["HABANA_VISIBLE_MODULES"] = ",".join(map(str, visible))


def is_lazy() -> bool:
    """The default changed between releases, so the bridge is asked first."""
    try:
        return bool(importlib.import_module(f"{BRIDGE}.utils.internal").is_lazy())
    except (ImportError, AttributeError):
        return os.environ.get("PT_HPU_LAZY_MODE", "1") != "0"


def acquire(claim: Claim) -> Adapter:
    report = Report()
    is_guess = find_cards(report, claim.choose)
    card = claim.choose(report.cards)
    if claim.ranks > 1:
        bridge_module("distributed.hccl")
    try:
        return Hpu(card, int(card.hardware.removeprefix("hpu-")))
    except RuntimeError as error:
        refusal = claim.refused(card, error, "hl-smi")
        guess = " Without hl-smi the module IDs are taken to start at 0; name others in HABANA_VISIBLE_MODULES."
        raise Failure(f"{refusal}{guess * is_guess}") from error


class Hpu(Adapter):
    backend = "hccl"
    # The graph compiler fuses the updates anyway, and writes through views cost it copies.
    most_flat_parameters = 0
    # Each new shape or offset would compile a new graph, so steps are prepared singly.
    block_values = 0

    def __init__(self, card: Card, module: int) -> None:
        import torch

        super().__init__(card, "hpu")
        # Random numbers need integer products that wrap, which the bridge does not promise.
        self.mask_device = torch.device("cpu")
        self._core, self._hpu = bridge_module("core"), bridge_module("hpu")
        torch.zeros(1).to(self.device)
        self.synchronize()
        self._monitor = hl_smi.Monitor(module)

    def free_memory(self) -> int | None:
        statistics = self._hpu.memory_stats()
        # A limit of 0 says only that the bridge has no pool yet.
        return int(statistics["Limit"] - statistics["InUse"]) if statistics["Limit"] else None

    def end_stage(self) -> None:
        self._core.mark_step()

    def synchronize(self) -> None:
        self._core.mark_step()
        self._hpu.synchronize()

    def usage(self) -> Usage:
        return self._monitor.latest

    def joules(self) -> float | None:
        return self._monitor.energy.joules()
