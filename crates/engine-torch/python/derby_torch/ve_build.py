"""The C++ extension that veda-pytorch 14 and later compile when they are first imported.

Every import holds a lock file in PyTorch's extension folder. If the process is killed meanwhile the file stays, and
all later imports wait for it for ever. Runs and probes do get killed, so they build in a folder of their own, under a
lock that the system releases.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from .errors import Unavailable, brief
from .report import Report

VARIABLE = "TORCH_EXTENSIONS_DIR"


def extensions_root() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get(VARIABLE) or f"{cache}/torch_extensions")


def build_script() -> Path | None:
    """The module of veda-pytorch that compiles, if this release has one. Nothing is imported to find it."""
    spec = None if "veda" in sys.modules else importlib.util.find_spec("veda")
    folders = getattr(sys.modules.get("veda"), "__path__", spec and spec.submodule_search_locations) or []
    return next((script for folder in folders if (script := Path(folder, "pytorch/extension.py")).exists()), None)


class Build:
    def __init__(self) -> None:
        import torch

        self._script = build_script()
        self._folder = extensions_root() / "digit-derby" / f"{sys.implementation.cache_tag}-{torch.__version__}"
        self._stamp = self._folder / "built-from"

    def is_pending(self) -> bool:
        """Whether importing veda-pytorch would compile it, which takes minutes."""
        if self._script is None:
            return False
        try:
            return self._stamp.read_text() != self._source()
        except OSError:
            return True

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """Surrounds whatever may import veda-pytorch. A build that was cut short goes on where it stopped."""
        if self._script is None:
            yield
            return
        users_folder = os.environ.get(VARIABLE)
        with contextlib.ExitStack() as cleanup:
            self._lock(cleanup)
            os.environ[VARIABLE] = str(self._folder)
            try:
                yield
            finally:
                del os.environ[VARIABLE]
                if users_folder is not None:
                    os.environ[VARIABLE] = users_folder
            if "veda.pytorch" in sys.modules:
                self._stamp.write_text(self._source())

    def _lock(self, cleanup: contextlib.ExitStack) -> None:
        import fcntl

        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(cleanup.enter_context((self._folder / "import.lock").open("w")), fcntl.LOCK_EX)
            # Whoever made one of these held the lock above, and so is dead.
            for stale in self._folder.glob("*/lock"):
                stale.unlink()
        except OSError as error:
            finding = f"veda-pytorch cannot be compiled in {self._folder} ({brief(error)})."
            cure = f"Set {VARIABLE} to a folder that you can write to, on a file system that has locks."
            raise Unavailable("bridge", finding, cure) from error

    def _source(self) -> str:
        return f"{self._script} {self._script and self._script.stat().st_mtime_ns}"


def check_users_locks(report: Report) -> None:
    """Only reports, since the lock may belong to a build that is still going."""
    for pattern in ("veda_pytorch*/lock", "py*/veda_pytorch*/lock"):
        for lock in extensions_root().glob(pattern):
            finding = f"Outside Digit Derby, `import veda.pytorch` waits for as long as {lock} exists."
            report.warn("bridge", finding, "Unless another program is compiling veda-pytorch now, remove that file.")
