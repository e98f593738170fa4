"""An SX-Aurora host's cards and compilers, read without loading the vendor's libraries."""

from __future__ import annotations

import glob
import os
import re
import shutil
from typing import NamedTuple

from .errors import Unavailable
from .report import Report

# DERBY_SYSTEM_ROOT lets a made-up host be examined.
ROOT = os.environ.get("DERBY_SYSTEM_ROOT", "").rstrip("/")
NEC = f"{ROOT}/opt/nec/ve"
TOOLS = {"NCXX": "nc++", "NLD": "nld", "NAR": "nar"}
LIBRARIES = ("libnc++.so", "libcblas.so", "libblas_sequential.so", "libasl_sequential.so")


class Slot(NamedTuple):
    number: int
    # The value of VEDA_VISIBLE_DEVICES that leaves only this card.
    selector: str


def visible_slots() -> list[Slot]:
    """The cards that this job may use, in VEDA's order: ascending, however the variables list them."""
    names = (os.path.basename(path).removeprefix("veslot") for path in glob.glob(f"{glob.escape(ROOT)}/dev/veslot*"))
    present = sorted(int(name) for name in names if name.isdecimal())
    wanted = os.environ.get("VEDA_VISIBLE_DEVICES")
    if "_VENODELIST" in os.environ:
        # Under a scheduler, the filter counts places in the scheduler's list instead of slots.
        granted = [int(slot) for slot in re.findall(r"\d+", os.environ["_VENODELIST"])]
        ids = {slot: granted.index(slot) for slot in present if slot in granted}
    else:
        ids = {slot: slot for slot in present}
        wanted = os.environ.get("VE_NODE_NUMBER") if wanted is None else wanted
    # `2.1` is the second half of card 2 in NUMA mode.
    selectors = {int(float(entry)): entry for entry in re.findall(r"(?<![-\d.])\d+(?:\.\d)?", wanted or "")}
    return [Slot(slot, selectors.get(n, str(n))) for slot, n in ids.items() if n in selectors or not selectors]


def driver_version() -> str:
    """That of the kernel module; empty if it does not tell."""
    try:
        with open(f"{ROOT}/sys/module/ve_drv/version", errors="replace") as version:
            return version.read().strip()
    except OSError:
        return ""


def memory_of(slot: int) -> int:
    """A card's memory in bytes. Its slot links to the name by which the driver knows it."""
    name = os.path.basename(os.path.realpath(f"{ROOT}/dev/veslot{slot}"))
    with open(f"{ROOT}/sys/class/ve/{name}/memory_size") as gibibytes:
        return int(gibibytes.read()) << 30


def check_compilers(report: Report) -> None:
    """SOL compiles each net twice over: for the card with NEC's tools, and for the host with GCC."""
    for variable, tool in TOOLS.items():
        path = os.environ.get(variable) or f"{NEC}/bin/{tool}"
        if shutil.which(path) is None:
            cure = f"Install NEC's compilers, or set {variable} to the full path of {tool}."
            raise Unavailable("compiler", f"SOL needs {tool}, and there is none at {path}.", cure)
    for tool in ("gcc", "g++"):
        found = shutil.which(tool)
        if found is None:
            raise Unavailable("compiler", f"SOL needs the host's {tool}, and PATH has none.", "Install GCC.")
        if any("/nec/ve/" in path or "/nec/ve3/" in path for path in (found, os.path.realpath(found))):
            cure = f"Move {os.path.dirname(found)} behind the host's compilers on PATH."
            raise Unavailable("compiler", f"The first {tool} on PATH is the VE's own, {found}.", cure)
    report.passed("compiler", "nc++, nld, nar and the host's gcc and g++ are in place.")

    folders = [folder for folder in os.environ.get("VE_LD_LIBRARY_PATH", "").split(":") if folder]
    for default in ("/lib", "/ncc/*/lib", "/nfort/*/lib", "/nlc/*/lib"):
        folders += glob.glob(f"{glob.escape(NEC)}*{default}")
    missing = [name for name in LIBRARIES if not any(os.path.exists(f"{folder}/{name}") for folder in folders)]
    if missing:
        # Only a warning, because the card's loader also has a configuration of its own.
        finding = f"Neither {NEC} nor VE_LD_LIBRARY_PATH has {', '.join(missing)}."
        report.warn("compiler", finding, "Add the folders of NEC's compiler and NLC libraries to VE_LD_LIBRARY_PATH.")
