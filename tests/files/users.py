"""The real binary in a folder of its own, and a client of its wire."""

import base64
import contextlib
import json
import os
import subprocess
import uuid
from pathlib import Path

from websockets.sync.client import connect

# Only there to turn a hang into a failure.
PATIENCE = 120
CLOSING = ("finished", "diverged", "cancelled", "failed")
PART_BYTES = 256 << 10


def softmax(classes=10, **changes):
    layers = [{"type": "flatten"}, {"type": "linear", "units": classes}]
    return {"layers": layers, "optimizer": {"type": "sgd", "lr": 0.01}, "batch_size": 8, "epochs": 2} | changes


def one(events, kind):
    [event] = [event for event in events if event["type"] == kind]
    return event


def last(events, kind):
    return [event for event in events if event["type"] == kind][-1]


def losses(events):
    found = [loss for event in events if event["type"] == "progress" for loss in event["losses"]]
    assert found, events
    return found


class User:
    """Someone with an empty home folder, on a machine with only a CPU."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("DERBY_")}
        self.env |= {"HOME": str(folder), "XDG_DATA_HOME": str(folder), "DERBY_PYTHON": "none", "WGPU_BACKEND": "noop"}
        self.binary = Path(os.environ["DERBY_BINARY"]).resolve()

    def write(self, files, folder="set"):
        for name, data in files.items():
            path = self.folder / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return folder

    def spec(self, spec):
        self.write({"spec.json": spec if isinstance(spec, bytes) else json.dumps(spec).encode()}, ".")
        return "spec.json"

    def library(self, state="digit-derby"):
        return self.folder / state / "library.v1"

    def stored(self, state="digit-derby"):
        return {path.name for path in self.library(state).glob("*")}

    def run(self, *arguments):
        options = {"capture_output": True, "text": True, "timeout": PATIENCE, "stdin": subprocess.DEVNULL}
        return subprocess.run([self.binary, *arguments], cwd=self.folder, env=self.env, check=False, **options)

    def output(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr
        return done.stdout

    def refusal(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode == 2, done.stdout[-1000:] + done.stderr
        return done.stderr

    def inspect(self, files, *switches):
        return json.loads(self.output("data", "inspect", self.write(files), "--json", *switches))

    def cannot_add(self, files, *switches):
        message = self.refusal("data", "add", "mine", self.write(files), *switches)
        assert not self.stored()
        return message

    def events(self, *arguments):
        return [json.loads(line) for line in self.output(*arguments, "--json").splitlines()]

    def train(self, spec, *options):
        return self.events("train", self.spec(spec), "--device", "cpu", *options)

    @contextlib.contextmanager
    def start(self, *arguments):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([self.binary, *arguments], cwd=self.folder, env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextlib.contextmanager
    def serve(self, *options):
        """Gives the link of an agent whose state is in `agent`."""
        with self.start("serve", "--port", "0", "--state-dir", "agent", *options) as agent:
            yield agent.stdout.readline().strip()

    @contextlib.contextmanager
    def join(self, link, state="node"):
        """Offers `node/cpu`, with its state in the folder `state`."""
        with client(link) as watcher, self.start("join", link, "--name", "node", "--state-dir", state):
            while "node/cpu" not in [device["id"] for device in watcher.receive("status")["devices"]]:
                pass
            yield


@contextlib.contextmanager
def client(link, identity=None):
    address, _, token = link.partition("#token=")
    with connect(address.replace("http", "ws", 1) + "ws", proxy=None) as socket:
        opened = Client(socket)
        assert opened.ask("hello", version=1, token=token, client=identity or uuid.uuid4().hex)["type"] == "welcome"
        yield opened


class Client:
    def __init__(self, socket):
        self.socket, self.unread, self.events = socket, [], []

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def receive(self, *kinds):
        # The agent's heartbeats come once a second, so they measure the wait.
        beats = 0
        while not (found := [reply for reply in self.unread if reply["type"] in kinds]):
            self.unread.append(json.loads(self.socket.recv(PATIENCE)))
            beats += self.unread[-1]["type"] == "heartbeat"
            assert beats < PATIENCE, f"no {kinds} came after {self.events[-3:]}"
        self.unread.remove(found[0])
        return found[0]

    def ask(self, kind, **fields):
        self.send(kind, **fields)
        return self.receive("welcome", "accepted", "received", "runs", "blob", "refused")

    def demand(self, kind, **fields):
        reply = self.ask(kind, **fields)
        assert reply["type"] != "refused", reply
        return reply

    def upload(self, digest, blob):
        """Gives the last answer."""
        parts = [blob[at : at + PART_BYTES] for at in range(0, len(blob), PART_BYTES)]
        for index, part in enumerate(parts):
            reply = self.ask(
                "upload", digest=digest, part=index, parts=len(parts), data=base64.b64encode(part).decode()
            )
            if reply["type"] == "refused":
                break
        return reply

    def submit(self, run, spec, device="cpu"):
        self.demand("submit", run=run, device=device, spec=spec)
        self.send("subscribe", run=run)

    def follow(self, run, until="finished"):
        """Gives a run's events so far, once the next of a kind has come."""
        while True:
            reply = self.receive("event")
            self.events.append((reply["run"], reply["event"]))
            if reply["run"] == run and reply["event"]["type"] == until:
                return [event for owner, event in self.events if owner == run]
            assert reply["run"] != run or reply["event"]["type"] not in CLOSING, reply
