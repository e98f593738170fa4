"""Who this user is to agents, which let a guest control only the runs of their own identity."""

import contextlib
import json
import os
import secrets
import tempfile

from platformdirs import user_data_path


def identity() -> str:
    """Returns the identity that the `digit-derby` command has too, so that runs outlast a notebook's kernel.

    Where it cannot be kept, it lasts for one `connect`.
    """
    path = user_data_path("digit-derby", appauthor=False) / "client.json"
    fresh = secrets.token_hex(16)
    if not os.path.exists(path):
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                json.dump({"version": 1, "client": fresh}, draft)
                draft.flush()
                # A link fails if another process came first, where a rename would take its runs from it.
                os.link(draft.name, path)
    try:
        return str(json.loads(path.read_bytes())["client"])
    except (OSError, ValueError, LookupError, TypeError):
        return fresh
