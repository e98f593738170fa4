"""The memory that this process's host has to spare.

It is measured here, and not in the binary, because a container's limit applies only inside it.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

# DERBY_SYSTEM_ROOT lets a made-up host be examined.
ROOT = Path(os.environ.get("DERBY_SYSTEM_ROOT") or "/")

# By the controller that /proc/self/cgroup names, which in version 2 is none: the folder of its groups, a group's
# files for its limit and its usage, and what the names of its totals start with.
HIERARCHIES = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def room() -> int | None:
    """In bytes, or None if the system does not tell."""
    return min([*machine_room(), *control_group_rooms()], default=None)


def machine_room() -> list[int]:
    with contextlib.suppress(OSError, KeyError):
        return [1024 * numbers_in(ROOT / "proc/meminfo")["MemAvailable:"]]
    with contextlib.suppress(AttributeError, OSError, ValueError):
        return [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    return []


def control_group_rooms() -> Iterator[int]:
    """Any group around this process may have a limit. Slurm's is on the job, some levels above the task."""
    try:
        memberships = [line.split(":", 2) for line in (ROOT / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for _, controllers, path in memberships:
        for controller in HIERARCHIES.keys() & controllers.split(","):
            mount, limit, usage, total = HIERARCHIES[controller]
            own = Path(path.lstrip("/"))
            for group in (ROOT / mount / each for each in (own, *own.parents)):
                # A group without a limit has no such file, or the word `max` in it.
                with contextlib.suppress(OSError, ValueError):
                    spare = int((group / limit).read_text()) - int((group / usage).read_text())
                    yield max(0, spare + file_cache(group, total))


def file_cache(group: Path, total: str) -> int:
    """The part of a group's usage that the kernel gives back on demand."""
    try:
        statistics = numbers_in(group / "memory.stat")
    except OSError:
        return 0
    return sum(statistics.get(total + name, 0) for name in ("active_file", "inactive_file"))


def numbers_in(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, path.read_text().splitlines())}
