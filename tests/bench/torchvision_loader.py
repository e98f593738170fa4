"""What picture_import.py leaves to another process, to stay small itself: drawing JPEGs, and torchvision's loader.

python torchvision_loader.py draw FOLDER COUNT COLUMNS ROWS
python torchvision_loader.py load FOLDER SIZE
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image


def draw(folder: Path, count: int, columns: int, rows: int) -> None:
    """Writes noise with detail at every scale, which takes about as many bytes as a photo does."""
    dice = np.random.default_rng(0)
    for at in range(count):
        pixels = np.full((rows, columns, 3), 128, np.float32)
        for grain, strength in ((128, 0.5), (32, 0.3), (8, 0.2), (2, 0.1)):
            noise = dice.integers(0, 256, (rows // grain + 2, columns // grain + 2, 3 if grain > 8 else 1), np.uint8)
            layer = Image.fromarray(noise.squeeze()).resize((columns, rows), Image.Resampling.BICUBIC)
            pixels += strength * (np.atleast_3d(np.asarray(layer, np.float32)) - 128)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{at}.jpg", quality=92)


def load(folder: str, size: int) -> float:
    """Returns the seconds of one pass, without Python's start. The images stay bytes, which is the loader's fastest."""
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    steps = transforms.Compose([transforms.Resize(size), transforms.CenterCrop(size), transforms.PILToTensor()])
    start = time.perf_counter()
    pictures = datasets.ImageFolder(folder, steps)
    # Every worker must get some batches, also of a few large photos.
    batch_size = max(1, min(64, len(pictures) // (8 * cores)))
    for _ in DataLoader(pictures, batch_size=batch_size, num_workers=cores):
        pass
    return time.perf_counter() - start


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        draw(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        print(load(sys.argv[2], int(sys.argv[3])))
