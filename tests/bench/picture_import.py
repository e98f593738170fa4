"""Importing JPEGs against torchvision's loader, and the import's memory for two numbers of files.

It needs a Python with torchvision, which `./dev bench pictures` sets up.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import memory
import tables

CLASSES = 10
LEAST_RATIO = 2
# A picture's place and label take about this many bytes, and are all that grows.
MOST_BYTES_FOR_EACH = 64
PEER = [sys.executable, str(Path(__file__).with_name("torchvision_loader.py"))]


def lay_out(originals: list[Path], folder: Path, count: int) -> None:
    """Makes an ImageFolder of `count` files, which are links to the originals in turn."""
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
    for at, original in zip(range(count), itertools.cycle(originals), strict=False):
        os.link(original, folder / str(at % CLASSES) / f"{at}.jpg")


def made_up(folder: Path, count: int, columns: int, rows: int) -> list[Path]:
    folder.mkdir()
    subprocess.run([*PEER, "draw", *map(str, (folder, count, columns, rows))], check=True)
    return sorted(folder.iterdir())


def copied(source: Path, folder: Path) -> list[Path]:
    """Links cannot lead to another disk."""
    folder.mkdir()
    files = sorted(path for path in source.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))[:2000]
    return [Path(shutil.copy(path, folder / f"{at}.jpg")) for at, path in enumerate(files)]


def ours(binary: str, folder: Path, size: int) -> tuple[float, int]:
    """Returns the seconds and the peak memory of the whole command."""
    command = [binary, "data", "inspect", str(folder), f"--size={size}", "--state-dir", str(folder.parent)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        peak = memory.peak_of(process, 0)
    return time.perf_counter() - start, peak


def theirs(folder: Path, size: int) -> float:
    return float(subprocess.run([*PEER, "load", str(folder), str(size)], check=True, stdout=subprocess.PIPE).stdout)


def compare(binary: str, name: str, folder: Path, count: int, size: int, rounds: int) -> float:
    """Prints a row, and returns its ratio."""
    pairs = [(count / ours(binary, folder, size)[0], count / theirs(folder, size)) for _ in range(rounds)]
    ratios = [own / peer for own, peer in pairs]
    speeds = (tables.spread(speeds) for speeds in zip(*pairs, strict=True))
    tables.row(name, str(size), *speeds, tables.spread(ratios, ".1f", "×"))
    return statistics.median(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--jpegs", type=Path, default=os.environ.get("DERBY_BENCH_JPEGS"), help="a folder of real ones")
    parser.add_argument("--pictures", type=int, default=5000, help="for the speed")
    parser.add_argument("--files", type=int, default=10_000, help="in the smaller set, for the memory")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", help="on a real disk")
    chosen = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=chosen.folder) as temporary:
        root = Path(temporary)
        if chosen.jpegs:
            kinds = [(chosen.jpegs.name, copied(chosen.jpegs, root / "real"), chosen.pictures)]
        else:
            kinds = [("Made up, 500×375", made_up(root / "web", 50, 500, 375), chosen.pictures)]
        kinds.append(
            ("Made up, 4032×3024", made_up(root / "phone", 1, 4032, 3024), max(CLASSES, chosen.pictures // 50))
        )
        caption = (
            "Pictures a second on all cores: `data inspect --size`, and `ImageFolder` with `Resize` and `CenterCrop`."
        )
        tables.heading(caption, "JPEGs", "Size", "Digit Derby", "torchvision", "Ratio")
        ratios = []
        for at, (name, originals, count) in enumerate(kinds):
            lay_out(originals, folder := root / f"speed-{at}", count)
            ratios += [compare(chosen.binary, name, folder, count, size, chosen.rounds) for size in (64, 224)]

        tables.heading("The peak memory of `data inspect --size 32`, on JPEGs of 64×48.", "Files", "Peak memory")
        small, peaks = made_up(root / "small", 51, 64, 48), []
        for count in (chosen.files, 10 * chosen.files):
            lay_out(small, folder := root / f"memory-{count}", count)
            peaks.append(ours(chosen.binary, folder, 32)[1])
            tables.row(f"{count:,}", tables.megabytes(peaks[-1]))
    print()
    print(tables.verdict(f"{LEAST_RATIO}× torchvision's speed", min(ratios) >= LEAST_RATIO))
    growth = (peaks[1] - peaks[0]) / (9 * chosen.files)
    print(
        tables.verdict(
            f"At most {MOST_BYTES_FOR_EACH} bytes for each file ({growth:.0f})", growth <= MOST_BYTES_FOR_EACH
        )
    )


if __name__ == "__main__":
    main()
