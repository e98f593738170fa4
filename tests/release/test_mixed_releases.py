"""Release 1's binary and today's in one race, each as client, as agent and as node."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

Json = dict[str, Any]

SPEC = {
    "layers": [
        {"type": "conv2d", "channels": 4, "kernel": 5},
        {"type": "batch_norm"},
        {"type": "relu"},
        {"type": "flatten"},
        {"type": "linear", "units": 2},
    ],
    "optimizer": {"type": "adam", "lr": 0.01},
    "batch_size": 8,
    "epochs": 3,
}


@pytest.fixture(scope="module")
def binaries() -> dict[str, str]:
    binaries = {"released": os.environ["DERBY_RELEASE_1_BINARY"], "today": os.environ["DERBY_BINARY"]}
    versions = [subprocess.check_output([binary, "--version"], text=True) for binary in binaries.values()]
    assert ["+release-1" in version for version in versions] == [True, False], "one build was taken for the other"
    return binaries


class Machine:
    """One binary with a home of its own."""

    def __init__(self, binary: str, home: Path) -> None:
        home.mkdir(exist_ok=True)
        own = {"HOME": str(home), "XDG_DATA_HOME": str(home), "DERBY_NAME": home.name}
        processor_only = {"DERBY_PYTHON": "no-such-python", "WGPU_BACKEND": "noop"}
        self.binary = binary
        self.home = home
        self.options: dict[str, Any] = {"cwd": home, "env": os.environ | own | processor_only, "text": True}

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.binary, *arguments], capture_output=True, timeout=300, check=False, **self.options)

    def output(self, *arguments: str) -> str:
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def start(self, *arguments: str) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen([self.binary, *arguments], stdout=subprocess.PIPE, **self.options) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def serve(self) -> Iterator[str]:
        """Runs an agent, and yields its link."""
        with self.start("serve", "--port", "0") as agent:
            assert agent.stdout
            yield agent.stdout.readline().strip()

    def race(self, link: str, *lanes: str) -> list[list[Json]]:
        """Races on a set that only this machine has, and returns the lanes' events."""
        # On flat images batch norm leaves the convolution no gradient but rounding, which Adam would blow up.
        rows = (f"{row % 2}" + "".join(f",{(row + 3) * at * at % 251}" for at in range(784)) for row in range(28))
        (self.home / "two.csv").write_text("\n".join(rows))
        (self.home / "spec.json").write_text(json.dumps(SPEC))
        options = ["--data", "two.csv", "--agent", f"lab={link}", "--out", "race.json"]
        # A node takes a moment to join.
        for _ in range(100):
            done = self.run("race", "spec.json", *options, *(f"--lane={lane}" for lane in lanes))
            if done.returncode != 2:
                break
            time.sleep(0.2)
        assert done.returncode == 0, done.stderr
        return [lane["events"] for lane in json.loads((self.home / "race.json").read_text())["lanes"]]

    def weights(self, link: str) -> Iterator[bytes]:
        """Yields the weights of each of the agent's runs, as it hands them out."""
        for run in json.loads(self.output("runs", "--agent", link, "--json")):
            self.output("runs", "show", run["run"], "--agent", link, "--save", "weights")
            yield (self.home / "weights").read_bytes()


def losses(events: list[Json]) -> list[float]:
    return [loss for event in events for loss in event.get("losses", [])]


def digests(events: list[Json]) -> tuple[str, str]:
    (started,) = (event for event in events if event["type"] == "started")
    return started["spec_digest"], started["data_digest"]


@pytest.mark.parametrize("odd_one", ["client", "agent", "node"])
@pytest.mark.parametrize(("usual", "other"), [("released", "today"), ("today", "released")])
def test_a_race_with_one_part_from_the_other_release(
    binaries: dict[str, str], tmp_path: Path, odd_one: str, usual: str, other: str
) -> None:
    client, agent, node = (
        Machine(binaries[other if role == odd_one else usual], tmp_path / f"the-{role}")
        for role in ("client", "agent", "node")
    )
    with agent.serve() as link, node.start("join", link):
        here, *elsewhere = client.race(link, "cpu", "lab/cpu", "lab/the-node/cpu")
        assert len(losses(here)) == 9
        for events in elsewhere:
            assert events[-1]["type"] == "finished"
            assert digests(events) == digests(here)
            assert losses(events) == pytest.approx(losses(here), abs=5e-5)
        assert [len(weights) > 4 * 4000 for weights in client.weights(link)] == [True, True]


def test_a_precision_on_release_1s_agent_is_refused_with_the_cure(binaries: dict[str, str], tmp_path: Path) -> None:
    agent = Machine(binaries["released"], tmp_path / "the-agent")
    client = Machine(binaries["today"], tmp_path / "the-client")
    agent.options["env"]["DERBY_PYTHON"] = sys.executable
    with agent.serve() as link:
        done = client.run("race", "softmax", "--agent", f"lab={link}", "--lane", "lab/torch-cpu@bf16")
    assert done.returncode == 2 and "an earlier release" in done.stderr and "upgrade" in done.stderr


def test_todays_agent_takes_over_what_release_1_has_stored(binaries: dict[str, str], tmp_path: Path) -> None:
    client = Machine(binaries["released"], tmp_path / "the-client")
    kept = []
    for release in ("released", "today"):
        with Machine(binaries[release], tmp_path / "the-agent").serve() as link:
            if release == "released":
                client.race(link, "lab/cpu")
            (run,) = json.loads(client.output("runs", "--agent", link, "--json"))
            events = client.output("runs", "show", run["run"], "--agent", link, "--json")
            kept.append((link.partition("#")[2], run, events, list(client.weights(link))))
    assert kept[0] == kept[1]
