"""A process's resident memory, in bytes."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def peak(usage: resource.struct_rusage) -> int:
    """Linux starts a child's peak at its parent's size, so a process that measures others must not import PyTorch."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def peak_of(process: subprocess.Popen[bytes], expected_status: int) -> int:
    """Waits for a process to end, and returns its peak."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected_status:
        sys.exit(f"{process.args!r} ended with status {process.returncode}")
    return peak(usage)


def resident(pid: int) -> int | None:
    """Of the process that trains: the one given, or its child. None once it has ended, and where there is no /proc."""
    try:
        trainer, *_ = *Path(f"/proc/{pid}/task/{pid}/children").read_text().split(), pid
        return int(Path(f"/proc/{trainer}/statm").read_text().split()[1]) * resource.getpagesize() or None
    except OSError:
        return None
