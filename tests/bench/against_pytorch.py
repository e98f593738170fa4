"""Training images a second: the CPU engine and plain PyTorch in turn, on the same specs and threads.

usage: against_pytorch.py BINARY [PRESET]...
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import reference
import torch
import torch.nn.functional as F
from reference import Json
from torch import nn

PRESETS = Path(__file__).resolve().parents[2] / "assets" / "presets"
ROUNDS = 5
WARM_UP_STEPS = 3
THREADS = os.cpu_count() or 1

# Enough for about a second of PyTorch.
SAMPLES = {"lenet": 12_800, "quick": 12_800, "gaudi-mlp": 51_200, "wide-batch-cnn": 10_000, "pytorch-cnn": 1_920}


def derby_speed(binary: str, spec: Json) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "spec.json")).write_text(json.dumps(spec))
        output = subprocess.check_output([binary, "train", str(path), "--json", "--threads", str(THREADS)])
    finished = json.loads(output.splitlines()[-1])
    return float(finished["samples"] / finished["train_seconds"])


def pytorch_speed(spec: Json, layout: torch.memory_format) -> float:
    """PyTorch at its best: normalised data in memory, its own dropout, and no read of the loss."""
    model = reference.build(spec).train()
    for index, module in enumerate(model):
        if isinstance(module, reference.Dropout):
            model[index] = nn.Dropout2d(module.p) if module.whole_channels else nn.Dropout(module.p)
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=layout)
    data = spec["data"]
    pixels, labels = reference.load(reference.MNIST, "train", data["train_limit"])
    images = ((pixels / 255 - data.get("mean", 0.1307)) / data.get("std", 0.3081)).to(memory_format=layout)
    optimizer = reference.optimizer_for(spec["optimizer"], model.parameters())

    def seconds(batches: tuple[torch.Tensor, ...]) -> float:
        began = time.perf_counter()
        for batch in batches:
            optimizer.zero_grad()
            torch.autograd.backward(F.cross_entropy(model(images[batch]), labels[batch]))
            optimizer.step()
        return time.perf_counter() - began

    batches = torch.split(torch.randperm(len(labels)), spec["batch_size"])
    seconds(batches[:WARM_UP_STEPS])
    return len(labels) / seconds(batches)


def summary(speeds: list[float]) -> str:
    return f"{statistics.median(speeds):,.0f} ({min(speeds):,.0f} to {max(speeds):,.0f})"


def main(binary: str, *presets: str) -> None:
    torch.set_num_threads(THREADS)
    blas = torch.__config__.show().partition("BLAS_INFO=")[2].partition(",")[0]
    print(f"Median images/s (and range) of {ROUNDS} rounds on {THREADS} threads; PyTorch {torch.__version__}, {blas}\n")
    print("| Preset | `cpu` | PyTorch | Ratio |\n| --- | --- | --- | --- |")
    for preset in presets or SAMPLES:
        spec = json.loads((PRESETS / f"{preset}.json").read_text()) | {"epochs": 1}
        spec["data"] = spec.get("data", {}) | {"train_limit": SAMPLES.get(preset), "test_limit": 1}
        layouts = (torch.contiguous_format, torch.channels_last)
        rounds = [[derby_speed(binary, spec), *(pytorch_speed(spec, each) for each in layouts)] for _ in range(ROUNDS)]
        ours, *theirs = (list(speeds) for speeds in zip(*rounds, strict=True))
        best = max(theirs, key=statistics.median)
        ratio = statistics.median(ours) / statistics.median(best)
        print(f"| `{preset}` | {summary(ours)} | {summary(best)} | {ratio:.1f}× |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
