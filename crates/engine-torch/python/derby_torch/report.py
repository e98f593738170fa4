"""What a probe finds out about one kind of device."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
from typing import NamedTuple

from .channel import Json
from .errors import Layer, Unavailable, brief

OLDEST_TORCH = (2, 0)
PYTHON = ".".join(map(str, sys.version_info[:3]))
UNTESTED = "Never tested on a real card."


class Card(NamedTuple):
    number: int
    name: str
    hardware: str
    detail: str = ""
    caution: str = ""
    stand_in: bool = False
    problem: str = ""
    driver: str = ""
    # The name and version of each of the vendor's libraries.
    libraries: tuple[tuple[str, str], ...] = ()
    precisions: tuple[str, ...] = ("float32",)
    # Those of `precisions` that the hardware lacks.
    emulated: tuple[str, ...] = ()

    def through(self, bridge: object) -> Card:
        """This card, labelled as a stand-in if the vendor's module that drives it declares itself one."""
        if not getattr(bridge, "DERBY_STAND_IN", False):
            return self
        caution = self.caution.replace(UNTESTED, "A stand-in that computes on the CPU.")
        return self._replace(name=f"{self.name} (stand-in)", caution=caution, stand_in=True)

    def json(self) -> Json:
        fields = self._asdict()
        torch = getattr(sys.modules.get("torch"), "__version__", None) or installed_version("torch")
        libraries = {"Python": PYTHON, "PyTorch": str(torch), **dict(self.libraries)}
        fields["libraries"] = {name: version for name, version in libraries.items() if version}
        return {"index": fields.pop("number"), **fields}


class Report:
    """Filled in layer by layer, until one raises `Unavailable`."""

    def __init__(self) -> None:
        self.installed = False
        self.cards: list[Card] = []
        self._checks: list[Json] = []

    def passed(self, layer: Layer, finding: str) -> None:
        self._add(layer, "ok", finding, "")

    def warn(self, layer: Layer, finding: str, cure: str) -> None:
        self._add(layer, "warning", finding, cure)

    def fail(self, failure: Unavailable) -> None:
        self._add(failure.layer, "failed", failure.finding, failure.cure)
        self.cards = [card._replace(problem=card.problem or str(failure)) for card in self.cards]

    def json(self) -> Json:
        devices = [card.json() for card in self.cards]
        return {"python": PYTHON, "installed": self.installed, "checks": self._checks, "devices": devices}

    def _add(self, layer: Layer, status: str, finding: str, cure: str) -> None:
        self._checks.append({"layer": layer, "status": status, "finding": finding, "cure": cure})


def is_installed(package: str) -> bool:
    """Whether a top-level package is there, without importing it."""
    return package in sys.modules or importlib.util.find_spec(package) is not None


def installed_version(distribution: str) -> str:
    """The version that pip knows, without importing the package; empty if it knows none."""
    try:
        return str(importlib.metadata.version(distribution) or "")
    except importlib.metadata.PackageNotFoundError:
        return ""


def release(version: str) -> tuple[int, ...]:
    """The major and minor numbers of a version such as `2.6.0a0+git1234`."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def check_torch(report: Report) -> str:
    """Imports PyTorch, and returns its name and version."""
    cure = "Install PyTorch 2.0 or later for it, or name another interpreter with --python or DERBY_PYTHON."
    if not is_installed("torch"):
        raise Unavailable("interpreter", f"{sys.executable} (Python {PYTHON}) has no PyTorch.", cure)
    try:
        import torch

        version = str(torch.__version__)
    except Exception as error:
        finding = f"{sys.executable} has a PyTorch that fails to load ({brief(error)})."
        raise Unavailable("interpreter", finding, cure) from error
    if release(version) < OLDEST_TORCH:
        raise Unavailable("interpreter", f"{sys.executable} has PyTorch {version}, which is too old.", cure)
    report.passed("interpreter", f"{sys.executable} is Python {PYTHON} with PyTorch {version}.")
    return f"PyTorch {version}"
