"""An agent, its devices and its runs."""

import os
import uuid
from collections.abc import Mapping
from typing import Any, TypedDict

from ._errors import Refused
from ._identity import identity
from ._link import read_link
from ._run import Run
from ._spec import SpecSource, load_spec
from ._wire import Wire


class Device(TypedDict):
    """Something that can train, and its queue. `id` is what `Agent.submit` takes, alone or as `ID@PRECISION`."""

    id: str
    name: str
    engine: str
    detail: str
    software: bool
    stand_in: bool
    caution: str
    precisions: list[str]
    emulated: list[str]
    busy: bool
    waiting: int


class Agent:
    """A running `digit-derby serve`. Get one from `connect`. It holds no connection, so there is nothing to close."""

    def __init__(self, wire: Wire, name: str, role: str) -> None:
        self.name = name
        self.role = role
        self._wire = wire

    def __repr__(self) -> str:
        return f"<Agent {self.name} at {self._wire.link.address}, as {self.role}>"

    def devices(self) -> list[Device]:
        """Returns the agent's devices as they are now, the best first, and then those of its nodes."""
        welcome = self._wire.ask({}, "welcome")
        return [
            Device(
                id=device["id"],
                name=device["name"],
                engine=device["engine"],
                detail=device["detail"],
                software=device["software"],
                stand_in=device.get("stand_in", False),
                caution=device.get("caution", ""),
                precisions=device.get("precisions", ["float32"]),
                emulated=device.get("emulated", []),
                busy=queue["busy"],
                waiting=queue["waiting"],
            )
            for device, queue in zip(welcome["devices"], welcome["queues"], strict=True)
        ]

    def submit(self, spec: SpecSource, device: str = "auto", *, changes: Mapping[str, Any] | None = None) -> Run:
        """Queues a run, and returns once the agent has stored it. `spec` and `changes` are as for `load_spec`.

        A `device` such as `cuda:0@bf16` trains in that precision.
        """
        run = Run(self._wire, uuid.uuid4().hex)
        try:
            request = {"type": "submit", "run": run.id, "device": device, "spec": load_spec(spec, changes)}
            self._wire.ask(request, "accepted")
        except Refused as refusal:
            if refusal.reason == "device" and self._predates_precision(device):
                cause = f"{device} is offered by an earlier release of Digit Derby, which trains only in float32"
                raise Refused(f"{cause}. Upgrade its agent and its node.", refusal.reason) from None
            if refusal.reason != "missing_blob":
                raise
            cure = "Add the set there with `digit-derby data add`, or send both once with `digit-derby race`"
            raise Refused(f"The agent lacks the spec's data set or first weights. {cure}.", refusal.reason) from None
        return run

    def _predates_precision(self, device: str) -> bool:
        """An agent that knows precisions lists them for each of PyTorch's devices. An earlier one finds no such ID."""
        if "@" not in device:
            return False
        through_pytorch = [each for each in self._wire.ask({}, "welcome")["devices"] if each["engine"] == "pytorch"]
        return bool(through_pytorch) and not any("precisions" in each for each in through_pytorch)

    def run(self, id: str) -> Run:
        """Returns an earlier run by its ID, whether it is still going or not."""
        self._wire.ask({"type": "describe", "run": id}, "runs")
        return Run(self._wire, id)

    def runs(self) -> list[Run]:
        """Returns the runs that the agent keeps, newest first. A guest gets only their own."""
        ids: list[str] = []
        while page := self._wire.ask({"type": "list", "before": ids[-1] if ids else None}, "runs")["runs"]:
            ids += [run["run"] for run in page]
        return [Run(self._wire, id) for id in ids]


def connect(link: str | os.PathLike[str], *, patience: float = 120, nickname: str | None = None) -> Agent:
    """Reaches an agent by the link that it printed, or by a file that holds the link, as a path or `@FILE`.

    This first contact fails at once. Later calls wait up to `patience` seconds for a connection that was lost.
    A workshop's participant gives a `nickname`.
    """
    wire = Wire(read_link(link), identity(), nickname, patience)
    with wire.open() as agent:
        return Agent(wire, agent.welcome["name"], agent.welcome["role"])
