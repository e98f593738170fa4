"""Starts the package in an interpreter that shares nothing with the binary but its standard streams.

The interpreter's `-c` argument reads this text from the first line of standard input. The second line is a JSON
object with the package's sources by file stem. The text stays ASCII, and in syntax that any Python 3 parses, so
that an interpreter that is too old can still say so.
"""

import sys

# Before any other import, so that a file in the working folder cannot stand in for a library.
sys.path[:] = [folder for folder in sys.path if folder]

import importlib
import importlib.machinery
import json
import linecache
import os
import signal
import types

PACKAGE = "derby_torch"
OLDEST_PYTHON = (3, 9)


class Importer:
    """Finds and loads the package's modules in memory."""

    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = {PACKAGE + "." + stem: source for stem, source in sources.items()}
        self.sources[PACKAGE] = self.sources.pop(PACKAGE + ".__init__")

    def find_spec(self, name: str, path: object, target: object = None) -> "importlib.machinery.ModuleSpec | None":
        if name not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        source, file = self.sources[module.__name__], module.__name__.replace(".", "/") + ".py"
        linecache.cache[file] = (len(source), None, source.splitlines(True), file)
        exec(compile(source, file, "exec"), module.__dict__)


def take_channel() -> "tuple[bytes, int, int]":
    """Hides the channel from vendors' tools, which print. Returns what was read ahead, and its two descriptors."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return sys.stdin.buffer.read(), requests, replies


def watch_from_process(requests: int, replies: int) -> None:
    """Kills the process group once the binary is gone. A thread could not, while a vendor's code holds the GIL."""
    import atexit
    import select

    alive, heartbeat = os.pipe()
    interpreter, watchdog = os.getpid(), os.fork()
    if watchdog:
        os.close(alive)

        def dismiss() -> None:
            if os.getpid() == interpreter:
                os.write(heartbeat, b".")
                os.waitpid(watchdog, 0)

        atexit.register(dismiss)
        return
    try:
        for descriptor in (1, 2, replies, heartbeat):
            os.close(descriptor)
        poll = select.poll()
        # A wrapper may pass on a socket, whose far end closing is POLLRDHUP.
        poll.register(requests, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
        poll.register(alive, select.POLLIN)
        if requests in dict(poll.poll()):
            os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(0)


def watch_from_thread(requests: int) -> None:
    """The nearest that Windows, which cannot fork, comes to the same."""
    import threading
    import time

    def watch() -> None:
        handle = importlib.import_module("msvcrt").get_osfhandle(requests)
        try:
            while True:
                importlib.import_module("_winapi").PeekNamedPipe(handle)
                time.sleep(0.2)
        except BrokenPipeError:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def refuse_old_python(read_ahead: bytes, requests: int, replies: int) -> None:
    message = "%s is Python %d.%d, and PyTorch devices need %d.%d or later. Name a newer one with --python." % (
        (sys.executable,) + sys.version_info[:2] + OLDEST_PYTHON
    )
    # Leaving before the first request has come would break the binary's pipe, and hide the reason.
    if not read_ahead.strip():
        os.read(requests, 65536)
    os.write(replies, ("\n@derby " + json.dumps({"error": message}) + "\n").encode("ascii"))


def main() -> None:
    # Ctrl-C, `scancel` and a hang-up are the binary's to handle: it ends the run between chunks.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    sources = json.loads(sys.stdin.buffer.readline().decode("utf-8"))
    read_ahead, requests, replies = take_channel()
    if sys.version_info[:2] < OLDEST_PYTHON:
        refuse_old_python(read_ahead, requests, replies)
        return
    if hasattr(os, "fork"):
        watch_from_process(requests, replies)
    else:
        watch_from_thread(requests)
    sys.meta_path.insert(0, Importer(sources))
    importlib.import_module(PACKAGE + ".serve").serve(read_ahead, requests, replies)


if __name__ == "__main__":
    main()
