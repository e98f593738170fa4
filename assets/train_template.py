"""Trains a Digit Derby spec in plain PyTorch, on a Gaudi card, a CUDA card or the CPU.

    python train.py [DATA] [--init FILE] [--save FILE]

DATA is a folder with a folder of pictures for each class, with or without train and val or test above them; a folder
with the four IDX files of MNIST or a set like it, zipped or not; a folder with CIFAR's binary files; an .npz file with
x_train, y_train, x_test and y_test, whose pixels are bytes; or a set's file from Digit Derby. Without it, the script
reads the set that it was exported with, or fetches MNIST into ./mnist. A synthetic set needs no files.

Weights are safetensors. A script that was exported with weights starts from them, and saves its own beside itself.

First weights, sample order, windows and dropout are PyTorch's own, so the losses are close to a lane's, but not equal.
"""

from __future__ import annotations

import argparse
import gzip
import importlib
import json
import math
import struct
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

# One part of a set: what gives the images at some indices as bytes, and all labels.
Part = tuple[Callable[[Tensor], Tensor], Tensor]

# A picture's file, and its class's name.
Picture = tuple[Path, str]

MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif")


class Residual(nn.Module):
    def __init__(self, layers: nn.Sequential, shortcut: nn.Sequential) -> None:
        super().__init__()
        self.layers, self.shortcut = layers, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.layers(x), self.shortcut(x))


# >>> The page writes the spec here.
NAME = "softmax"
WEIGHTS: str | None = None
DATA: str | None = None
IS_MNIST, IS_SYNTHETIC, NEEDS_INIT = True, False, False
SEED, BATCH_SIZE, EPOCHS = 0, 64, 1
MEAN, STD = [0.1307], [0.3081]
TRAIN_IMAGES, TEST_IMAGES, CLASSES = 60000, 10000, 10
SHAPE, WINDOW, PAD, FLIP = (1, 28, 28), (28, 28), 0, False
LABEL_SMOOTHING = 0.0
RATE_CHANGES: dict[int, float] = {}
LAYER_NAMES: dict[str, str] = {}
METADATA = {"format": "pt"}


def make_model() -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))


def make_optimizer(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr=0.01)


def rate_factor(step: int, epoch: int, steps: int) -> float:
    return 1.0


# <<<
def pick_device() -> tuple[torch.device, Callable[[], None]]:
    """The device, and what ends a step on it."""
    try:
        core, hpu = (importlib.import_module(f"habana_frameworks.torch.{name}") for name in ("core", "hpu"))
        if hpu.is_available():
            return torch.device("hpu"), core.mark_step
    except (ImportError, AssertionError, OSError):
        pass
    return torch.device("cuda" if torch.cuda.is_available() else "cpu"), lambda: None


def read_idx(folder: Path, name: str, header: int, may_fetch: bool) -> Tensor:
    path = next((path for path in (folder / name, folder / f"{name}.gz") if path.exists()), folder / f"{name}.gz")
    if not path.exists():
        if not may_fetch:
            sys.exit(f"There is no {path}. Give the set's .npz file, or its folder of pictures, IDX or CIFAR files.")
        folder.mkdir(exist_ok=True)
        path.write_bytes(urllib.request.urlopen(MNIST + path.name).read())
    data = path.read_bytes()
    plain = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    return torch.frombuffer(bytearray(plain), dtype=torch.uint8)[header:]


def read_cifar(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    # CIFAR-100 has one file for each part, and a coarse label before the fine one.
    is_100 = (folder / f"{part}.bin").exists()
    pattern = f"{part}.bin" if is_100 else {"train": "data_batch_*.bin", "test": "test_batch.bin"}[part]
    data = bytearray().join(path.read_bytes() for path in sorted(folder.glob(pattern)))
    records = torch.frombuffer(data, dtype=torch.uint8).view(-1, 3073 + is_100)
    return records[:, -3072:], records[:, -3073]


def read_npz(path: Path, part: str) -> tuple[Tensor, Tensor]:
    arrays = importlib.import_module("numpy").load(path)
    images, labels = (torch.from_numpy(arrays[f"{axis}_{part}"]) for axis in "xy")
    if images.dtype != torch.uint8:
        sys.exit(f"The pixels in {path} are {images.dtype}. Save them as uint8, from 0 to 255.")
    is_channels_last = images.dim() == 4 and images.shape[1:] != SHAPE
    return images.permute(0, 3, 1, 2) if is_channels_last else images, labels.flatten()


def read_pack(path: Path, part: str) -> tuple[Tensor, Tensor]:
    """Digit Derby's own file has a header, and then each part's labels and images. It is mapped, and not read."""
    data = torch.from_file(str(path), size=path.stat().st_size, dtype=torch.uint8)
    magic, version, _, train, test = struct.unpack("<8s4I", bytes(data[:24].tolist()).ljust(24))
    if magic != b"DERBYSET":
        sys.exit(f"{path} is neither an .npz file nor a set from Digit Derby. If it is an archive, unpack it.")
    (start, width), size = (24, 1) if version == 1 else (36, 4), math.prod(SHAPE)
    start, count = (start, train) if part == "train" else (start + train * (width + size), test)
    labels, images = torch.split(data[start : start + count * (width + size)], [count * width, count * size])
    return images, labels.clone().view(torch.uint8 if width == 1 else torch.int32)


def list_pictures(folder: Path) -> list[Picture]:
    paths = (path.relative_to(folder) for path in sorted(folder.glob("*/**/*")) if path.suffix.lower() in PICTURES)
    return [(folder / path, path.parts[0]) for path in paths if not any(part[0] == "." for part in path.parts)]


def read_picture(path: Path) -> Tensor:
    """Turns a picture upright, scales it to cover the set's shape, and crops its centre. It needs Pillow."""
    pil, operations = (importlib.import_module(f"PIL.{name}") for name in ("Image", "ImageOps"))
    channels, rows, columns = SHAPE
    picture = operations.exif_transpose(pil.open(path))
    if picture.mode.startswith("I"):
        picture = picture.point(lambda value: value / 257 + 0.5)
    if channels in (1, 3):
        picture = pil.alpha_composite(pil.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = operations.fit(picture.convert(("L", "LA", "RGB", "RGBA")[channels - 1]), (columns, rows), pil.BILINEAR)
    return torch.frombuffer(bytearray(picture.tobytes()), dtype=torch.uint8).view(rows, columns, -1).permute(2, 0, 1)


def fnv_1a(text: str) -> int:
    value = 0xCBF29CE484222325
    for byte in text.encode(errors="replace"):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def split(pictures: list[Picture]) -> tuple[list[Picture], list[Picture]]:
    """Takes the same test part as Digit Derby does, so that a net is never tested on what it was trained on."""
    pictures = sorted(pictures, key=lambda picture: (fnv_1a(picture[0].stem), picture[0].parent.as_posix()))
    order = list(range(len(pictures)))
    for index, draw in reversed(list(enumerate(draws([2, 0], len(order)).tolist()))):
        other = draw * (index + 1) >> 32
        order[index], order[other] = order[other], order[index]
    held = set(sorted(order, key=lambda index: pictures[index][1])[6::7] or order[:1])
    return [pictures[at] for at in order if at not in held], [pictures[at] for at in order if at in held]


def read_pictures(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    def named(word: str) -> list[Picture]:
        parts = (list_pictures(path) for path in sorted(folder.iterdir()) if word in path.name.lower())
        return next(filter(None, parts), [])

    train = named("train")
    test = (named("test") or named("val")) if train else []
    if not test:
        train, test = split(train or list_pictures(folder))
    # Weights that were trained already fix the classes' numbers.
    names = json.loads(METADATA.get("set", "{}")).get("class_names") or sorted({name for _, name in train + test})
    if unknown := {name for _, name in train + test} - set(names):
        sys.exit(f"The net has no class {min(unknown)!a}. Give the set that it was trained on.")
    chosen = train if part == "train" else test
    labels = torch.tensor([names.index(name) for _, name in chosen])
    return torch.stack([read_picture(path) for path, _ in chosen]), labels


def mix(x: Tensor) -> Tensor:
    """Scrambles 32 bits, as Digit Derby's generator does."""
    x = x & 0xFFFFFFFF
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = (x ^ (x >> shift)) * factor & 0xFFFFFFFF
    return x ^ (x >> 16)


def draws(words: list[Tensor | int], count: int) -> Tensor:
    golden = 0x9E3779B9
    key = mix(torch.tensor(golden))
    for word in words:
        key = mix(key + golden + word)
    return mix(key[..., None] + golden * torch.arange(1, count + 1))


def load(data: Path | None, part: str, count: int) -> Part:
    if IS_SYNTHETIC:
        number = int(part == "test")

        def drawn(indices: Tensor) -> Tensor:
            return (draws([5, number, indices], math.prod(SHAPE)) >> 24).to(torch.uint8).view(-1, *SHAPE)

        return drawn, draws([6, number], count) * CLASSES >> 32
    if not data and not IS_MNIST or data and not data.exists():
        sys.exit(f"There is no {data or 'set'}. Give your set as DATA; --help lists the forms.")
    folder, may_fetch = data or Path("mnist"), IS_MNIST and data is None
    if folder.is_file():
        images, labels = (read_npz if folder.suffix.lower() == ".npz" else read_pack)(folder, part)
    elif any(folder.glob("test*.bin")):
        images, labels = read_cifar(folder, part)
    elif list_pictures(folder):
        images, labels = read_pictures(folder, part)
    else:
        prefix = "t10k" if part == "test" else part
        images = read_idx(folder, f"{prefix}-images-idx3-ubyte", 16, may_fetch)
        labels = read_idx(folder, f"{prefix}-labels-idx1-ubyte", 8, may_fetch)
    images = images.reshape(-1, *SHAPE)
    return lambda indices: images[indices], labels[:count].long()


def load_weights(model: nn.Module, path: Path) -> None:
    """The file has a named layer's tensors under that name, and any other's under its path."""
    paths = {name: path for path, name in LAYER_NAMES.items()}
    tensors = importlib.import_module("safetensors.torch").load_file(path)
    parts = ((name.rpartition("."), tensor) for name, tensor in tensors.items())
    model.load_state_dict({f"{paths.get(layer, layer)}.{leaf}": tensor for (layer, _, leaf), tensor in parts})


def save_weights(model: nn.Module, path: Path) -> None:
    parts = ((name.rpartition("."), tensor) for name, tensor in model.state_dict().items())
    tensors = {f"{LAYER_NAMES.get(layer, layer)}.{leaf}": tensor.cpu() for (layer, _, leaf), tensor in parts}
    importlib.import_module("safetensors.torch").save_file(tensors, path, METADATA)
    print(f"Saved the weights as {str(path)!a}")


def shuffled(epoch: int) -> tuple[Tensor, Tensor]:
    """An epoch's order of samples, and for each sample three numbers from 0 to below 1, which choose its window."""
    return torch.randperm(TRAIN_IMAGES), torch.rand(TRAIN_IMAGES, 3, dtype=torch.float64)


def windows(images: Tensor, chances: Tensor | None = None) -> Tensor:
    """What the net sees of each image: a random window, or without `chances` the central one."""
    images, (rows, columns) = nn.functional.pad(images, [PAD] * 4), WINDOW
    spare_rows, spare_columns = images.shape[2] - rows, images.shape[3] - columns
    if chances is None or not (spare_rows or spare_columns or FLIP):
        return images.narrow(2, spare_rows // 2, rows).narrow(3, spare_columns // 2, columns)
    seen = []
    for index, (down, across, mirror) in enumerate(chances.tolist()):
        top, left = int(down * (spare_rows + 1)), int(across * (spare_columns + 1))
        window = images[index, :, top : top + rows, left : left + columns]
        seen.append(window.flip(2) if FLIP and mirror >= 0.5 else window)
    return torch.stack(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    script = Path(sys.argv[0])
    parser.add_argument("data", metavar="DATA", type=Path, nargs="?", default=DATA and script.parent / DATA)
    parser.add_argument("--init", metavar="FILE", type=Path, default=WEIGHTS and script.parent / WEIGHTS)
    parser.add_argument("--save", metavar="FILE", type=Path, default=WEIGHTS and f"{script}.trained.safetensors")
    arguments = parser.parse_args()
    if arguments.save:
        # What would lose the result must show before the training, and not after it.
        importlib.import_module("safetensors.torch")
        arguments.save.parent.mkdir(parents=True, exist_ok=True)
    device, mark_step = pick_device()
    print(f"Training {NAME!a} on {device}")
    torch.manual_seed(SEED)
    images, labels = load(arguments.data, "train", TRAIN_IMAGES)
    test_images, test_labels = load(arguments.data, "test", TEST_IMAGES)
    mean, std = (torch.tensor(values).view(-1, 1, 1).to(device) for values in (MEAN, STD))
    model = make_model()
    if arguments.init:
        load_weights(model, arguments.init)
    elif NEEDS_INIT:
        print("The spec starts from imported weights, and this run does not. Give their file with --init.")
    model.to(device)

    def logits(pixels: Tensor) -> Tensor:
        return torch.as_tensor(model((pixels.to(device) / 255 - mean) / std))

    optimizer = make_optimizer(model)
    rate, epoch_steps = optimizer.defaults["lr"], math.ceil(len(labels) / BATCH_SIZE)
    for epoch in range(EPOCHS):
        model.train()
        order, chances = shuffled(epoch)
        for step, batch in enumerate(torch.split(order[order < len(labels)], BATCH_SIZE), epoch * epoch_steps):
            rate = RATE_CHANGES.get(step, rate)
            optimizer.param_groups[0]["lr"] = rate * rate_factor(step, epoch, EPOCHS * epoch_steps)
            outputs = logits(windows(images(batch), chances[batch]))
            loss = nn.functional.cross_entropy(outputs, labels[batch].to(device), label_smoothing=LABEL_SMOOTHING)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            mark_step()
            optimizer.step()
            mark_step()
        model.eval()
        with torch.no_grad():
            batches = torch.split(torch.arange(len(test_labels)), max(BATCH_SIZE, 32))
            outputs = torch.cat([logits(windows(test_images(batch))) for batch in batches])
        mark_step()
        outputs = outputs.cpu()
        test_loss = nn.functional.cross_entropy(outputs, test_labels).item()
        accuracy = (outputs.argmax(1) == test_labels).float().mean().item()
        print(f"epoch {epoch + 1}: loss {loss.item():.6f}, test loss {test_loss:.6f}, test accuracy {accuracy:.2%}")
    if arguments.save:
        save_weights(model, arguments.save)


if __name__ == "__main__":
    main()
