"""Joins a folder's screenshots into the README's animation: animation.py FOLDER FILE.gif."""

import sys
from pathlib import Path

from PIL import Image

# The first and the last frame stay long enough to be read. The others go at the pace of the page's replay.
FIRST_MS, FRAME_MS, LAST_MS = 1500, 170, 3000


def main(folder: Path, animation: Path) -> None:
    frames = [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.png"))]
    # With one palette for all, what stays the same between two frames is stored once.
    ends = Image.new("RGB", (frames[0].width, 2 * frames[0].height))
    ends.paste(frames[0])
    ends.paste(frames[-1], (0, frames[0].height))
    palette = ends.quantize(255)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [FIRST_MS, *[FRAME_MS] * (len(rest) - 1), LAST_MS]
    first.save(animation, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
