"""Gaudi cards as `hl-smi` shows them, which takes no card."""

from __future__ import annotations

import contextlib
import subprocess
import threading
import time

from .adapter import Usage
from .energy import EnergyCounter

MIB = 1 << 20


def query(*fields: str) -> dict[int, list[str]]:
    """The fields by module ID; nothing if the tool is missing, fails or hangs."""
    command = ["hl-smi", "-Q", ",".join(["module_id", *fields]), "-f", "csv,noheader,nounits"]
    try:
        output = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return {}
    rows = ([cell.strip() for cell in line.split(",")] for line in output.stdout.splitlines())
    return {int(module): cells for module, *cells in rows if module.isdecimal() and len(cells) == len(fields)}


class Monitor:
    """Samples one card in the background, since a call of the tool can outlast a chunk."""

    def __init__(self, module: int) -> None:
        self.latest = Usage()
        self.energy = EnergyCounter()
        threading.Thread(target=self._sample, args=(module,), daemon=True).start()

    def _sample(self, module: int) -> None:
        while True:
            # Asked apart, so that a tool which lacks this field still gives the others.
            with contextlib.suppress(KeyError, ValueError):
                self.energy.add(float(query("power.draw")[module][0]))
            cells = query("utilization.aip", "memory.used", "memory.total").get(module, ["", "", ""])
            percent, used, total = (int(cell) if cell.isdecimal() else None for cell in cells)
            self.latest = Usage(percent and min(1.0, percent / 100), used and used * MIB, total and total * MIB)
            time.sleep(1)
