"""One run of a contender, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import memory
from workloads import Json

PYTORCH_LOOP = Path(__file__).with_name("pytorch_loop.py")


@dataclass(frozen=True)
class Run:
    events: list[Json]
    # For each event, the resident bytes when it arrived.
    resident: list[int | None]
    process_seconds: float
    peak_bytes: int

    @property
    def speed(self) -> float:
        """Training images a second."""
        return float(self.events[-1]["samples"] / self.events[-1]["train_seconds"])

    @property
    def accuracy(self) -> float:
        last = [event for event in self.events if event["type"] == "evaluated"][-1]
        return float(last["correct"] / last["total"])


def _run(command: list[str]) -> Run:
    events, resident = [], []
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        for line in child.stdout or ():
            resident.append(memory.resident(child.pid))
            events.append(json.loads(line))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{' '.join(command)} ended with status {child.returncode}: {events[-1:]}")
    return Run(events, resident, time.perf_counter() - began, memory.peak(usage))


def devices(binary: str) -> list[Json]:
    return list(json.loads(subprocess.check_output([binary, "devices", "--json"])))


def derby(binary: str, spec: Json, device: str, threads: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "spec.json")).write_text(json.dumps(spec))
        return _run([binary, "train", str(path), "--device", device, "--threads", str(threads), "--json"])


def pytorch(spec: Json, threads: int, layout: str, optimizer: str) -> Run:
    """The plain loop on the CPU, with no trial."""
    settings = ["--threads", str(threads), "--settings", layout, optimizer]
    return _run([sys.executable, str(PYTORCH_LOOP), json.dumps(spec), *settings])


class PyTorch:
    """The plain loop on one spec, with the settings that were fastest in a trial."""

    def __init__(self, spec: Json, threads: int, device: str = "cpu", python: str = sys.executable) -> None:
        self._command = [python, str(PYTORCH_LOOP), json.dumps(spec), "--threads", str(threads), "--device", device]
        self.trial = _run(self._command).events[-1]

    def __call__(self) -> Run:
        return _run([*self._command, "--settings", *self.trial["settings"]])


def in_turn(contenders: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, list[Run]]:
    """Each round runs every contender once, so that a slow spell of the machine falls on all of them."""
    results: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            results[name].append(run())
    return results
