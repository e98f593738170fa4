"""One agent under load, on loopback: 200 clients watch every run, while 40 others submit one each at once.

usage: agent_load.py BINARY

An event's delay runs from the training process's own time stamp to its arrival, so it includes the write to disk.
Memory is the agent's resident set after each round, which only Linux reports here.
"""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from websockets.asyncio.client import ClientConnection, connect

WATCHERS, SUBMITTERS, ROUNDS = 200, 40, 4
LONGEST_ROUND_SECONDS = 600
SPEC = json.loads((Path(__file__).resolve().parents[2] / "assets/presets/lenet.json").read_text()) | {
    "epochs": 1,
    "data": {"train_limit": 16_000, "test_limit": 1000},
}


async def greet(link: str, identity: str) -> ClientConnection:
    address, token = link.strip().split("#token=")
    socket = await connect(address.replace("http", "ws", 1) + "ws", proxy=None, ping_interval=None, max_queue=None)
    await socket.send(json.dumps({"type": "hello", "version": 1, "token": token, "client": identity}))
    return socket


async def request(socket: ClientConnection, **fields: object) -> None:
    await socket.send(json.dumps(fields))
    async for message in socket:
        reply = json.loads(message)
        if reply["type"] == "accepted":
            return
        if reply["type"] == "refused":
            raise RuntimeError(reply["message"])


async def watch(socket: ClientConnection, runs: list[str], delays: list[float]) -> None:
    """Follows the runs to their ends, and checks that each finishes with every event once."""
    for run in runs:
        await socket.send(json.dumps({"type": "subscribe", "run": run}))
    expected = dict.fromkeys(runs, 0)
    while expected:
        reply = json.loads(await socket.recv())
        if reply["type"] in ("welcome", "status", "heartbeat"):
            continue
        event = reply["event"]
        if event["seq"] != expected[reply["run"]] or "message" in event:
            raise RuntimeError(reply)
        expected[reply["run"]] += 1
        if event["type"] == "progress":
            delays.append(time.time() - event["time"])
        elif event["type"] == "finished":
            del expected[reply["run"]]


def resident_megabytes(process: int) -> str:
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmRSS:\s*(\d+)", status.read_text()) if status.exists() else None
    return f"{int(found[1]) / 1024:.1f} MB" if found else "-"


async def measure(link: str, process: int) -> None:
    watchers = [await greet(link, f"watcher-{number}") for number in range(WATCHERS)]
    print(f"{WATCHERS} clients watching, and {SUBMITTERS} submitting at once in each round\n")
    print("| Round | Finished | Seconds | Deliveries | Median | 99th percentile | Worst | Memory |")
    print("| --- " * 8 + "|")
    for number in range(1, ROUNDS + 1):
        runs = [f"round-{number}-{index}" for index in range(SUBMITTERS)]
        submitters = [await greet(link, run) for run in runs]
        began, delays = time.time(), list[float]()
        pairs = zip(submitters, runs, strict=True)
        await asyncio.gather(*(request(each, type="submit", run=run, device="cpu", spec=SPEC) for each, run in pairs))
        async with asyncio.timeout(LONGEST_ROUND_SECONDS):
            await asyncio.gather(*(watch(watcher, runs, delays) for watcher in watchers))
        percentiles = statistics.quantiles(delays, n=100)
        shown = " | ".join(f"{1000 * delay:.0f} ms" for delay in (percentiles[49], percentiles[98], max(delays)))
        counts = f"{number} | {len(runs)} | {time.time() - began:.1f} | {len(delays):,}"
        print(f"| {counts} | {shown} | {resident_megabytes(process)} |", flush=True)
        await asyncio.gather(*(submitter.close() for submitter in submitters))


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as state:
        serve = [binary, "serve", "--port", "0", "--state-dir", state]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as agent:
            try:
                assert agent.stdout
                asyncio.run(measure(agent.stdout.readline(), agent.pid))
            finally:
                agent.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
