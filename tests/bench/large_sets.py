"""`resnet18` on two sets that stay in their files, one ten times the other: its memory, and its wait for data."""

import argparse
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import memory
import tables

SIDE = 224
IMAGE_BYTES = 3 * SIDE * SIDE
CLASSES = 100
TEST_IMAGES = 32
MOST_WAIT = 0.02
# Labels and the order of samples take 8 bytes an image. Beyond that, peaks differ by this much from run to run.
MOST_GROWTH = 0.02


def write_part(folder: Path, name: str, count: int) -> None:
    """Writes noise as IDX files."""
    with open(folder / f"{name}-images", "wb") as images:
        images.write(struct.pack(">5I", 0x804, count, 3, SIDE, SIDE))
        images.writelines(os.urandom(IMAGE_BYTES) for _ in range(count))
    labels = bytes(index % CLASSES for index in range(count))
    (folder / f"{name}-labels").write_bytes(struct.pack(">2I", 0x801, count) + labels)


def add(binary: str, state: Path, count: int) -> int:
    """Adds a set to the library, and returns the peak memory of that."""
    with tempfile.TemporaryDirectory(dir=state) as files:
        write_part(Path(files), "train", count)
        write_part(Path(files), "test", TEST_IMAGES)
        command = [binary, "data", "add", "noise", files, "--state-dir", str(state)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            return memory.peak_of(process, 0)


def drop_from_cache(state: Path) -> None:
    """Has the run read from the disk, as it would with a set that is larger than memory."""
    if sys.platform == "linux":
        for path in (state / "library.v1").iterdir():
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def train(binary: str, state: Path, device: str, steps: int) -> tuple[Any, int]:
    """Returns the `progress` event after so many steps, and the peak memory."""
    command = [binary, "train", "resnet18", "--data", "noise", "--state-dir", str(state), "--device", device, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        for event in map(json.loads, process.stdout or ()):
            if event["type"] == "progress" and event["first_step"] + len(event["losses"]) >= steps:
                process.send_signal(signal.SIGINT)
                return event, memory.peak_of(process, 130)
    sys.exit("The run ended early. Use fewer --steps or more --images.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--images", type=int, default=2000, help="in the smaller set")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--folder", help="on a real disk, with room for 30 times the smaller set")
    chosen = parser.parse_args()

    caption = f"`resnet18` on `{chosen.device}`: its first {chosen.steps} steps, on a set that is read from its file."
    tables.heading(caption, "Images", "Set", "Peak memory of `data add`", "Of `train`", "Images/s", "Wait for data")
    peaks, waits = [], []
    for count in (chosen.images, 10 * chosen.images):
        with tempfile.TemporaryDirectory(dir=chosen.folder) as folder:
            adding = add(chosen.binary, Path(folder), count)
            drop_from_cache(Path(folder))
            progress, peak = train(chosen.binary, Path(folder), chosen.device, chosen.steps)
        if "data_wait_seconds" not in progress:
            sys.exit("The set was held in memory. Use more --images, or lower DERBY_SET_MEMORY.")
        peaks.append(peak)
        waits.append(progress["data_wait_seconds"] / progress["train_seconds"])
        speed = progress["samples"] / progress["train_seconds"]
        sizes = map(tables.megabytes, (count * IMAGE_BYTES, adding, peak))
        tables.row(f"{count:,}", *sizes, f"{speed:,.1f}", f"{waits[-1]:.2%}")
    print()
    print(tables.verdict(f"No more memory, within {MOST_GROWTH:.0%}", peaks[1] <= (1 + MOST_GROWTH) * peaks[0]))
    print(tables.verdict(f"A wait of under {MOST_WAIT:.0%} of the training time", max(waits) < MOST_WAIT))


if __name__ == "__main__":
    main()
