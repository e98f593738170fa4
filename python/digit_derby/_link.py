"""The link that an agent prints."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from ._errors import DerbyError

CURE = "Copy the whole line that `digit-derby serve` printed."


@dataclass(frozen=True)
class Link:
    """Says where an agent is, and what admits a client."""

    address: str
    token: str = field(repr=False)
    fingerprint: str | None

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.address).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host.rstrip(".").rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified


def read_link(source: str | os.PathLike[str]) -> Link:
    """Reads a link, or the one in a file that is given as a path or as `@FILE`."""
    if isinstance(source, str) and not source.startswith("@"):
        return parse(source)
    path = Path(source[1:] if isinstance(source, str) else source).expanduser()
    try:
        with path.open("rb") as file:
            data = file.read(64 << 10)
    except OSError as error:
        raise DerbyError(f"Cannot read the link in {path}: {error.strerror}.") from None
    # PowerShell's `>` writes UTF-16, and the file may be the agent's whole output.
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")
    return parse(next((word for word in text.split() if "token=" in word), text))


def parse(text: str) -> Link:
    try:
        url = urlsplit(text.strip(" \t\r\n\ufeff\u00a0\"'<>`"))
        is_address = url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.username is None
    except ValueError:
        is_address = False
    if not is_address:
        raise DerbyError(f"A link starts with http:// or https:// and a host. {CURE}")
    fields = {name: values[0] for name, values in parse_qs(url.fragment, keep_blank_values=True).items()}
    if not re.fullmatch("[0-9A-Za-z]+", fields.get("token", "")):
        raise DerbyError(f"The link has no #token=…. {CURE}")
    fingerprint = fields["fingerprint"].replace(":", "").lower() if "fingerprint" in fields else None
    if fingerprint is not None and not re.fullmatch("[0-9a-f]{64}", fingerprint):
        raise DerbyError(f"The link's fingerprint is not 64 hex digits. {CURE}")
    folder = url.path.removesuffix("index.html").rstrip("/")
    return Link(f"{url.scheme}://{url.netloc}{folder}/", fields["token"], fingerprint)
