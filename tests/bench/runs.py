"""One run of a contender, in a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import memory
from workloads import Json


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


def run(command: list[str], variables: Mapping[str, str] | None = None, may_refuse: bool = False) -> Run:
    """Runs a command that prints lines of JSON, with more environment variables if given.

    A failure ends the benchmark. With `may_refuse`, it is only this run's problem.
    """
    events, resident = [], []
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, **(variables or {})}) as child:
        for line in child.stdout or ():
            resident.append(memory.resident(child.pid))
            events.append(json.loads(line))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode and may_refuse:
        events.append({"problem": f"ended with status {child.returncode}"})
    elif child.returncode:
        sys.exit(f"{' '.join(command)} ended with status {child.returncode}: {events[-1:]}")
    return Run(events, resident, time.perf_counter() - began, memory.peak(usage))


def devices(binary: str) -> list[Json]:
    return list(json.loads(subprocess.check_output([binary, "devices", "--json"])))


def _on_spec(binary: str, command: list[str], spec: Json, *flags: str, may_refuse: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "spec.json")).write_text(json.dumps(spec))
        return run([binary, *command, str(path), *flags, "--json"], may_refuse=may_refuse)


def derby(binary: str, spec: Json, device: str, threads: int, may_refuse: bool = False) -> Run:
    return _on_spec(binary, ["train"], spec, "--device", device, "--threads", str(threads), may_refuse=may_refuse)


def arithmetic(binary: str, spec: Json, threads: int) -> Run:
    """Its one event has the processor's `peak_gflops`, and the `flop_per_image` that the CPU engine really does."""
    return _on_spec(binary, ["bench", "arithmetic"], spec, "--threads", str(threads))


def in_turn(contenders: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, list[Run]]:
    """Each round runs every contender once, so that a slow spell of the machine falls on all of them.

    A contender whose run has a problem does not run again.
    """
    results: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if not problem(results[name]):
                results[name].append(contender())
    return results


def problem(results: list[Run]) -> str | None:
    """Why a contender has no figures, if it could not run."""
    return results[-1].events[-1].get("problem") if results else None


def speed(results: list[Run]) -> float:
    return statistics.median(each.speed for each in results)


def peak_bytes(results: list[Run]) -> int:
    return max(each.peak_bytes for each in results)
