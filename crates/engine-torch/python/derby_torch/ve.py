"""NEC SX-Aurora cards, through SOL. Experimental: SOL is licensed, and its API could not be checked.

veda-pytorch has little but elementwise operations. So the net runs as a SOL model, the samples, the masks and the
loss stay on the host, and only the optimizer works on the card's tensors directly.
"""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from typing import TYPE_CHECKING, Any

from .adapter import Adapter, Claim, Inputs, Usage
from .errors import Failure, Unavailable, brief
from .report import UNTESTED, Card, Report, check_torch, installed_version, is_installed
from .ve_build import Build, check_users_locks
from .ve_host import check_compilers, driver_version, memory_of, visible_slots

if TYPE_CHECKING:
    from torch import Tensor, nn

INSTALL = "Install NEC's SOL and the veda-pytorch that matches this PyTorch, or name their interpreter with --python."
OTHER_SOL = "VE support is experimental: try another release of SOL, or the other --ve-offload mode."


def probe(report: Report, ve_offload: str) -> None:
    find_cards(report)
    torch_name = check_torch(report)
    check_users_locks(report)
    # A probe has a time limit, so the build is left to the first run, which has none.
    if ve_offload == "native" and Build().is_pending():
        finding = "veda-pytorch has yet to compile itself, so neither it nor SOL was checked."
        report.warn("bridge", finding, "The first run on a VE does that, and takes minutes longer to set up.")
        report.cards = [card._replace(detail=f"{torch_name}, veda-pytorch not compiled yet") for card in report.cards]
    else:
        bridge = Bridge(report, torch_name, ve_offload)
        report.cards = [bridge.label(card) for card in report.cards]
    check_compilers(report)


def find_cards(report: Report) -> None:
    # Unrelated packages are called `sol` too, so that name alone is no sign of a VE host.
    slots = visible_slots()
    report.installed = is_installed("veda") or (bool(slots) and is_installed("sol"))
    if not slots:
        cure = "If this host has one, check that VEOS is running, and VEDA_VISIBLE_DEVICES and _VENODELIST."
        raise Unavailable("driver", "No SX-Aurora card (/dev/veslotN) is visible to this job.", cure)
    report.passed("driver", f"This job may use {', '.join(f'/dev/veslot{slot.number}' for slot in slots)}.")
    for number, slot in enumerate(slots):
        report.cards.append(Card(number, "SX-Aurora TSUBASA", f"ve-{slot.number}", "", f"Experimental. {UNTESTED}"))
    if not is_installed("sol"):
        raise Unavailable("bridge", f"{sys.executable} has no SOL, without which a VE cannot run a net.", INSTALL)


class Bridge:
    """SOL, and for native offloading the PyTorch device that goes with it."""

    def __init__(self, report: Report, torch_name: str, offload: str) -> None:
        self._torch_name, self.offload = torch_name, offload
        self.device = "cpu"
        self.runtime: Any = None
        # SOL may import veda-pytorch too.
        with Build().importing():
            self._load_sol()
            if offload == "native":
                self._find_device()
        if offload != "native":
            self._expect("device.set", "ve", 0)
        report.passed("bridge", f"{self.name} loads, for {offload} offloading.")

    def offload_transparently(self) -> None:
        # Older releases name a device by a constant, and newer ones by a string.
        self.sol.device.set(getattr(self.sol.device, "ve", "ve"), 0)

    def label(self, card: Card) -> Card:
        detail = f"{self._torch_name}, {self.name}, {self.offload} offloading"
        sol = f"{self.name.removeprefix('SOL ')} with {self.offload} offloading"
        libraries = (("SOL", sol), ("veda-pytorch", installed_version("veda-pytorch")))
        return card._replace(detail=detail, driver=driver_version(), libraries=libraries).through(sys.modules["sol"])

    def differs(self, how: str) -> Unavailable:
        return Unavailable("bridge", f"{self.name} differs from the API that Digit Derby expects: {how}.", OTHER_SOL)

    def _load_sol(self) -> None:
        self.sol = load("sol")
        self.name = f"SOL {getattr(self.sol, '__version__', 'of unknown version')}"
        if not hasattr(self.sol, "optimize") and hasattr(self.sol, "__path__"):
            self.sol = self._older_front_end()
        self._expect("optimize", "model", *["input"] * hasattr(self.sol, "input"))

    def _older_front_end(self) -> Any:
        try:
            return importlib.import_module("sol.pytorch")
        except Exception as error:
            raise self.differs(f"it has no sol.optimize, and sol.pytorch fails ({brief(error)})") from error

    def _expect(self, path: str, *arguments: object) -> None:
        function = self.sol
        try:
            for name in path.split("."):
                function = getattr(function, name)
            inspect.signature(function).bind(*arguments)
        except (AttributeError, TypeError) as error:
            raise self.differs(f"sol.{path} cannot be called ({brief(error)})") from error
        except ValueError:
            # A function written in C has no signature to check.
            return

    def _find_device(self) -> None:
        import torch

        if is_installed("veda") and not hasattr(torch, "hip"):
            load("veda.pytorch")
        self.device = "ve" if hasattr(torch, "ve") else "hip"
        self.runtime = getattr(torch, self.device, None)
        if self.runtime is None:
            finding = f"Native offloading needs veda-pytorch, which {sys.executable} lacks."
            raise Unavailable("bridge", finding, "Install it, or use --ve-offload transparent.")
        # veda-pytorch defines torch.ve even when its library has failed to load.
        try:
            problem = "" if self.runtime.is_available() else "it finds no card"
        except Exception as error:
            problem = brief(error)
        if problem:
            raise Unavailable("bridge", f"torch.{self.device} is defined, but does not work ({problem}).", INSTALL)


def load(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise Unavailable("bridge", f"{module} fails to load ({brief(error)}).", INSTALL) from error


def acquire(claim: Claim) -> Adapter:
    if claim.ranks > 1:
        raise Failure("A run cannot be shared among SX-Aurora cards. Train on one, such as ve:0.")
    report = Report()
    find_cards(report)
    card = claim.choose(report.cards)
    # Before the import, at which VEDA takes every card that it can see.
    os.environ["VEDA_VISIBLE_DEVICES"] = visible_slots()[card.number].selector
    bridge = Bridge(report, check_torch(report), claim.ve_offload)
    check_compilers(report)
    try:
        return Ve(bridge.label(card), bridge)
    except RuntimeError as error:
        raise claim.refused(card, error, "`digit-derby doctor ve`, which lists ve_exec processes") from error


class Ve(Adapter):
    # SOL owns its model's parameters.
    most_flat_parameters = 0

    def __init__(self, card: Card, bridge: Bridge) -> None:
        import torch

        super().__init__(card, "cpu" if bridge.runtime is None else f"{bridge.device}:0")
        self.data_device = self.mask_device = torch.device("cpu")
        self._bridge = bridge
        self.hides_copies = bridge.runtime is None
        self.advice = f"{bridge.name} may differ from the API that Digit Derby expects. {OTHER_SOL}"
        if bridge.runtime is None:
            # Transparent offloading opens the card only when a model runs.
            bridge.offload_transparently()
            self.compile(torch.nn.Linear(1, 1), Inputs([[1]], 1))(torch.zeros(1, 1))
        else:
            torch.zeros(1).to(self.device)
            self.synchronize()

    def free_memory(self) -> int | None:
        # A card takes one job, so all of its memory is this run's.
        return memory_of(int(self.card.hardware.removeprefix("ve-")))

    def place_of_net(self, parameter: Tensor) -> str:
        if self._bridge.runtime is None:
            return f"ve:{self.card.number}, offloaded by SOL from {self.place(parameter)}"
        return self.place(parameter)

    def compile(self, net: nn.Module, inputs: Inputs) -> nn.Module:
        import torch

        from .ve_model import optimize

        try:
            model = optimize(self._bridge.sol, net, inputs)
        except (AttributeError, TypeError) as error:
            raise self._bridge.differs(f"sol.optimize(model) fails ({brief(error)})") from error
        if not isinstance(model, torch.nn.Module):
            raise self._bridge.differs(f"sol.optimize(model) returns a {type(model).__name__}, not a module")
        if not all(any(theirs.endswith(ours) for theirs in model.state_dict()) for ours in net.state_dict()):
            raise self._bridge.differs("the optimised model does not keep the names of the net's weights")
        return model.to(self.device)

    def synchronize(self) -> None:
        if self._bridge.runtime is not None:
            self._bridge.runtime.synchronize()

    def usage(self) -> Usage:
        allocated = getattr(self._bridge.runtime, "memory_allocated", None)
        return Usage(memory_bytes=allocated and int(allocated()))
