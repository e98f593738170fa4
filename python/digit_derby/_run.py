"""One run on an agent."""

import base64
import hashlib
import os
import secrets
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from . import _rows
from ._errors import DerbyError, RunError, Unreachable
from ._rows import CLOSING, Evaluation, Row, Summary
from ._wire import Json, Retry, Wire

# So many parts of a blob are asked for at once, so that a distant agent's answers do not set the pace.
PARTS_IN_FLIGHT = 8


class Run:
    """A run belongs to its agent, so it goes on after a lost connection, an interrupt or the end of this program.

    Get one from `Agent.submit` or `Agent.run`. Follow each from one thread only.
    """

    def __init__(self, wire: Wire, id: str) -> None:
        self.id = id
        self._wire = wire
        self._events: list[Json] = []

    def __repr__(self) -> str:
        return f"<Run {self.id} on {self._wire.link.address}>"

    def events(self) -> Iterator[dict[str, Any]]:
        """Yields every event exactly once, from the first to the closing one, as they come."""
        return self._events_before(None)

    def follow(self, *, progress: bool = True, check: bool = True) -> "Run":
        """Waits for the run's end with a progress bar, and returns the run.

        With `check`, a run that has not finished raises `RunError`.
        """
        with tqdm(desc=self.id[:8], unit="step", disable=not progress) as bar:
            for event in self.events():
                if event["type"] == "queued":
                    bar.set_postfix_str(f"place {event['position']} in the queue")
                elif event["type"] == "started":
                    bar.set_description(event["device"]["id"], refresh=False)
                    bar.set_postfix_str("", refresh=False)
                    bar.reset(event["total_steps"])
                elif event["type"] == "progress":
                    bar.update(len(event["losses"]))
                elif event["type"] == "evaluated":
                    bar.set_postfix_str(f"accuracy {event['correct'] / event['total']:.2%}", refresh=False)
        if check and self._events[-1]["type"] != "finished":
            raise self._error()
        return self

    def rows(self) -> list[Row]:
        """Returns a row for each step so far."""
        return _rows.rows(self.id, self._events_so_far())

    def evaluations(self) -> list[Evaluation]:
        """Returns a row for each evaluation so far."""
        return _rows.evaluations(self.id, self._events_so_far())

    def summary(self) -> Summary:
        """Returns the run as it stands, in one row."""
        return _rows.summary(self.id, self._events_so_far())

    def weights(self) -> bytes:
        """Waits for the run's end, and returns its weights as the bytes of a safetensors file."""
        digest = self.follow(progress=False, check=False)._events[-1].get("weights")
        if not digest:
            raise self._error()
        data = b"".join(self._parts(digest))
        if hashlib.sha256(data).hexdigest() != digest:
            raise DerbyError(f"The weights of the run {self.id} are damaged. Check the agent's disk, and train again.")
        return data

    def save_weights(self, path: str | os.PathLike[str]) -> Path:
        """Writes `weights` to a file, whole or not at all, and returns its path."""
        target = Path(path).expanduser()
        data = self.weights()
        draft = target.with_name(f".{secrets.token_hex(8)}.part")
        try:
            draft.write_bytes(data)
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from None
        finally:
            draft.unlink(missing_ok=True)
        return target

    def stop(self) -> None:
        """Ends the run after the steps at hand, and keeps its weights."""
        self._wire.ask({"type": "control", "run": self.id, "order": "stop"}, "accepted")

    def cancel(self) -> None:
        """Ends the run at once, with no weights."""
        self._wire.ask({"type": "cancel", "run": self.id}, "accepted")

    def _has_ended(self) -> bool:
        return bool(self._events) and self._events[-1]["type"] in CLOSING

    def _error(self) -> RunError:
        closing = self._events[-1]
        message = closing.get("message", "The agent has kept no weights.")
        return RunError(f"The run {self.id} ended as {closing['type']}. {message}", closing["type"])

    def _events_so_far(self) -> list[Json]:
        if not self._has_ended():
            stored = self._wire.ask({"type": "describe", "run": self.id}, "runs")["runs"][0]["events"]
            for _ in self._events_before(stored):
                pass
        return self._events

    def _events_before(self, end: int | None) -> Iterator[Json]:
        """Yields from the events that are kept here, which a subscription lengthens whenever they run out."""
        subscription = self._subscribe()
        seq = 0
        try:
            while seq != end and (seq < len(self._events) or not self._has_ended()):
                if seq == len(self._events):
                    event = next(subscription)
                    # Another call may have brought this one already.
                    if event["seq"] == seq:
                        self._events.append(event)
                    continue
                yield self._events[seq]
                seq += 1
        finally:
            subscription.close()

    def _subscribe(self) -> Generator[Json, None, None]:
        retry = Retry(self._wire.patience)
        while True:
            try:
                with self._wire.open() as agent:
                    retry.reset()
                    agent.send({"type": "subscribe", "run": self.id, "from": len(self._events)})
                    while True:
                        yield agent.receive("event")["event"]
            except Unreachable as error:
                retry.wait(error)

    def _parts(self, digest: str) -> list[bytes]:
        parts: list[bytes] = []
        count = 1
        retry = Retry(self._wire.patience)
        while len(parts) < count:
            try:
                with self._wire.open() as agent:
                    asked = len(parts)
                    while len(parts) < count:
                        while asked < min(count, len(parts) + PARTS_IN_FLIGHT):
                            agent.send({"type": "fetch", "digest": digest, "part": asked})
                            asked += 1
                        blob = agent.receive("blob")
                        parts.append(base64.b64decode(blob["data"]))
                        count = blob["parts"]
                        retry.reset()
            except Unreachable as error:
                retry.wait(error)
        return parts
