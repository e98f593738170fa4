"""Trains a Digit Derby spec in plain PyTorch, on a Gaudi card, a CUDA card or the CPU.

    python train.py [FOLDER]

FOLDER has the four IDX files of MNIST or a set like it, zipped or not. Without one, MNIST is fetched into ./mnist.
First weights, sample order and dropout are PyTorch's own, so the losses are close to a lane's, but not equal.
"""

import gzip
import importlib
import math
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"

# >>> The page writes the spec here.
NAME = "softmax"
IS_MNIST = True
SEED, BATCH_SIZE, EPOCHS = 0, 64, 1
MEAN, STD = 0.1307, 0.3081
TRAIN_IMAGES, TEST_IMAGES = 60000, 10000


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


def read_idx(name: str, header: int) -> torch.Tensor:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "mnist")
    path = next((path for path in (folder / name, folder / f"{name}.gz") if path.exists()), folder / f"{name}.gz")
    if not path.exists():
        if len(sys.argv) > 1 or not IS_MNIST:
            sys.exit(f"There is no {path}. Give the folder that has the set's four IDX files.")
        folder.mkdir(exist_ok=True)
        path.write_bytes(urllib.request.urlopen(MNIST + path.name).read())
    data = path.read_bytes()
    plain = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    return torch.frombuffer(bytearray(plain), dtype=torch.uint8)[header:]


def load(part: str, count: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(f"{part}-images-idx3-ubyte", 16).reshape(-1, 1, 28, 28)[:count]
    labels = read_idx(f"{part}-labels-idx1-ubyte", 8)[:count]
    return ((images / 255 - MEAN) / STD).to(device), labels.long().to(device)


def main() -> None:
    device, mark_step = pick_device()
    print(f"Training {NAME!a} on {device}")
    torch.manual_seed(SEED)
    images, labels = load("train", TRAIN_IMAGES, device)
    test_images, test_labels = load("t10k", TEST_IMAGES, device)
    model = make_model().to(device)
    optimizer = make_optimizer(model)
    epoch_steps = math.ceil(len(labels) / BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_factor(step, step // epoch_steps, EPOCHS * epoch_steps)
    )
    for epoch in range(EPOCHS):
        model.train()
        for batch in torch.split(torch.randperm(len(labels)).to(device), BATCH_SIZE):
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            mark_step()
            optimizer.step()
            mark_step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            predictions = torch.cat([model(part).argmax(1) for part in torch.split(test_images, 500)])
        mark_step()
        accuracy = (predictions == test_labels).float().mean().item()
        print(f"epoch {epoch + 1}: loss {loss.item():.4f}, test accuracy {accuracy:.2%}")


if __name__ == "__main__":
    main()
