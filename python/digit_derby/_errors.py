"""What can go wrong. No message holds a token."""


class DerbyError(Exception):
    """The base of this package's errors. By itself it means a wrong link, spec or answer."""


class Unreachable(DerbyError, ConnectionError):
    """The agent did not answer, or its connection stayed lost. Its runs go on."""


class Refused(DerbyError):
    """The agent did not carry out a request. `reason` is a word such as `spec`, `device` or `token`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class RunError(DerbyError):
    """A run has not finished. `state` is `diverged`, `cancelled` or `failed`."""

    def __init__(self, message: str, state: str = "") -> None:
        super().__init__(message)
        self.state = state
