"""Conversations with an agent, and the waits between them after a lost connection.

Each operation has a connection of its own, so a notebook can lie idle for hours and threads share no socket.
"""

import hashlib
import json
import random
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ._errors import DerbyError, Refused, Unreachable
from ._link import Link

Json = dict[str, Any]

# An agent sends a heartbeat every second, so a connection that is silent for so many seconds is dead.
SILENCE = 15.0

LARGEST_MESSAGE = 64 << 20


class Conversation:
    """A WebSocket to an agent."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self.welcome: Json = {}

    def send(self, request: Json) -> None:
        self._socket.send(json.dumps(request))

    def receive(self, *types: str) -> Json:
        """Returns the next reply of one of these types. A refusal is raised."""
        while True:
            reply: Json = json.loads(self._socket.recv(SILENCE))
            if reply["type"] == "refused":
                raise Refused(reply["message"], reply["reason"])
            if reply["type"] in types:
                return reply


class Retry:
    """Waits ever longer between attempts, until a connection has been lost for `patience` seconds."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.reset()

    def reset(self) -> None:
        self._lost: float | None = None
        self._pause = 0.1

    def wait(self, error: Unreachable) -> None:
        self._lost = self._lost or time.monotonic()
        left = self._lost + self._patience - time.monotonic()
        if left <= 0:
            raise error
        # Spread out, so that a whole class does not return at once.
        time.sleep(min(left, self._pause * random.SystemRandom().uniform(0.5, 1)))
        self._pause = min(2 * self._pause, 10)


@dataclass(frozen=True)
class Wire:
    """All that it takes to reach one agent."""

    link: Link
    client: str = field(repr=False)
    nickname: str | None
    patience: float

    @contextmanager
    def open(self) -> Iterator[Conversation]:
        """Says hello. A failure that may pass, then or later in the conversation, is raised as `Unreachable`."""
        address = self.link.address
        try:
            with self._dial() as socket:
                self._check_certificate(socket)
                yield self._greet(Conversation(socket))
        except Unreachable:
            raise
        except ssl.SSLCertVerificationError as error:
            cure = "Use the whole link, with its &fingerprint=…, or name its authority in SSL_CERT_FILE"
            raise DerbyError(f"The certificate of {address} is not trusted: {error.verify_message}. {cure}.") from None
        except InvalidStatus as error:
            status = error.response.status_code
            # A proxy answers 502 while its agent restarts.
            kind = Unreachable if status >= 500 else DerbyError
            cure = "Check the link's host and path, and that any proxy passes WebSockets on"
            raise kind(f"{address} answered {status}. {cure}.") from None
        except (OSError, EOFError, WebSocketException) as error:
            cure = "Check that the agent is running, and its --bind, firewall or tunnel"
            raise Unreachable(f"Cannot reach {address}: {str(error) or 'it is silent'}. {cure}.") from error

    def ask(self, request: Json, answer: str) -> Json:
        """Sends a request that is safe to repeat, until its answer has come."""
        retry = Retry(self.patience)
        while True:
            try:
                with self.open() as agent:
                    if answer == "welcome":
                        return agent.welcome
                    agent.send(request)
                    return agent.receive(answer)
            except Unreachable as error:
                retry.wait(error)

    def _dial(self) -> ClientConnection:
        context = ssl.create_default_context() if self.link.address.startswith("https:") else None
        if context and self.link.fingerprint:
            # The fingerprint takes the place of an authority, and is checked before the token is sent.
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return connect(
            self.link.address.replace("http", "ws", 1) + "ws",
            ssl=context,
            proxy=None if self.link.is_local else True,
            open_timeout=SILENCE,
            close_timeout=0.2,
            ping_interval=None,
            max_size=LARGEST_MESSAGE,
        )

    def _check_certificate(self, socket: ClientConnection) -> None:
        if self.link.fingerprint and isinstance(socket.socket, ssl.SSLSocket):
            certificate = socket.socket.getpeercert(binary_form=True) or b""
            if hashlib.sha256(certificate).hexdigest() != self.link.fingerprint:
                raise DerbyError(
                    f"The certificate of {self.link.address} does not have the link's fingerprint. "
                    "Ask the agent's owner for its present link."
                )

    def _greet(self, agent: Conversation) -> Conversation:
        hello = {"type": "hello", "version": 1, "token": self.link.token, "client": self.client}
        agent.send({**hello, "nickname": self.nickname})
        try:
            agent.welcome = agent.receive("welcome")
        except Refused as refusal:
            if refusal.reason == "busy":
                raise Unreachable(str(refusal)) from None
            raise
        except (ValueError, LookupError, TypeError):
            raise DerbyError(f"{self.link.address} is not a Digit Derby agent. Check the link.") from None
        return agent
