"""Frames to and from the binary."""

from __future__ import annotations

import io
import json
from typing import Any

Json = dict[str, Any]

MARK = b"@derby "


class Channel:
    def __init__(self, read_ahead: bytes, requests: int, replies: int) -> None:
        self._read_ahead = io.BytesIO(read_ahead)
        self._requests = open(requests, "rb")  # noqa: SIM115 (open for as long as the process lives)
        self._replies = open(replies, "wb")  # noqa: SIM115

    def receive(self) -> tuple[Json, bytearray] | None:
        """The next request and its payload, or None once the binary has closed the channel."""
        line = b""
        while not line.startswith(MARK):
            line = self._read_ahead.readline()
            if not line.endswith(b"\n"):
                line += self._requests.readline()
            if not line.endswith(b"\n"):
                return None
        request: Json = json.loads(line[len(MARK) :])
        payload = bytearray(request.get("bytes", 0))
        filled = self._read_ahead.readinto(payload)
        filled += self._requests.readinto(memoryview(payload)[filled:])
        return (request, payload) if filled == len(payload) else None

    def send(self, reply: Json) -> None:
        """Sends a reply, whose `bytes`, if it has any, travel as the payload."""
        payload = reply.get("bytes", b"")
        header = {**reply, "bytes": len(payload)} if "bytes" in reply else reply
        # The line break ends whatever a wrapper script has left unfinished on the same stream.
        self._replies.write(b"\n" + MARK + json.dumps(header, allow_nan=False).encode() + b"\n")
        self._replies.write(payload)
        self._replies.flush()
