"""Each distinct convolution of the ResNet presets, at its real size. An engine chooses its kernels by such shapes."""

import functools
import json
import os
import subprocess
from pathlib import Path

import pytest
import reference
import torch
from safetensors.torch import load_file

PRESETS = Path(__file__).resolve().parents[2] / "assets/presets"
FIELDS = ("channels", "kernel", "stride", "padding")


def convolutions(layers, channels, side, found):
    """Adds each one's input channels and side, and its `FIELDS`, to `found`. Returns the layers' output."""
    for layer in layers:
        if layer["type"] == "residual":
            convolutions(layer.get("shortcut", []), channels, side, found)
            channels, side = convolutions(layer["layers"], channels, side, found)
        elif layer["type"] in ("conv2d", "max_pool"):
            size, stride, padding = (
                layer.get("kernel", layer.get("size")),
                layer.get("stride", 1),
                layer.get("padding", 0),
            )
            if layer["type"] == "conv2d":
                found.add((channels, side, layer["channels"], size, stride, padding))
            channels, side = layer.get("channels", channels), (side + 2 * padding - size) // stride + 1
    return channels, side


CONVOLUTIONS = set()
for preset in ("resnet18", "resnet50"):
    convolutions(json.loads((PRESETS / f"{preset}.json").read_text())["layers"], 3, 224, CONVOLUTIONS)


def spec_around(inputs, side, *settings):
    """One step, which moves each weight by its gradient. The first layer's shows the gradient of the second's input.

    No ReLU takes part: among so many values, rounding would put a few on the other side of 0.
    """
    before = [{"type": "conv2d", "channels": inputs, "kernel": 3, "padding": 1}, {"type": "tanh"}] * (inputs > 3)
    tested = {"type": "conv2d", "bias": False, **dict(zip(FIELDS, settings, strict=True))}
    after = [{"type": "batch_norm"}, {"type": "tanh"}, {"type": "conv2d", "channels": 4, "kernel": 1, "bias": False}]
    return {
        "data": {
            "synthetic": {"shape": [3, side, side], "classes": 5, "train": 3, "test": 1},
            "mean": 0.5,
            "std": 0.29,
        },
        "layers": [*before, tested, *after, {"type": "flatten"}, {"type": "linear", "units": 5}, {"type": "tanh"}],
        "optimizer": {"type": "sgd", "lr": 10},
        "batch_size": 3,
        "epochs": 1,
    }


@functools.lru_cache(maxsize=1)
def oracle(convolution):
    """The loss, and the tensors before and after the step."""
    spec = spec_around(*convolution)
    model = reference.build(spec, spec["data"]["synthetic"]["shape"])
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    return reference.train(spec, model=model)["losses"], before, model.state_dict()


def test_the_presets_have_their_known_convolutions():
    assert len(CONVOLUTIONS) == 29
    assert {(3, 224, 64, 7, 2, 3), (256, 14, 512, 3, 2, 1), (512, 7, 2048, 1, 1, 0)} < CONVOLUTIONS


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("device", "style", "tolerance"), [("cpu", "", 5e-5), ("gpu", "shared", 2e-4), ("gpu", "", 2e-4)]
)
@pytest.mark.parametrize("convolution", sorted(CONVOLUTIONS), ids=lambda numbers: "-".join(map(str, numbers)))
def test_the_output_and_both_gradients(tmp_path, monkeypatch, convolution, device, style, tolerance):
    monkeypatch.setenv("DERBY_GPU_STYLE", style)
    (tmp_path / "spec.json").write_text(json.dumps(spec_around(*convolution)))
    command = [os.environ["DERBY_BINARY"], "train", tmp_path / "spec.json", "--device", device, "--json"]
    done = subprocess.run([*command, "--save", tmp_path / "weights"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr
    losses, before, after = oracle(convolution)
    got = [loss for line in done.stdout.splitlines() for loss in json.loads(line).get("losses", [])]
    assert got == pytest.approx(losses, abs=tolerance)
    saved = load_file(tmp_path / "weights")
    assert saved.keys() == after.keys()
    misses = {
        name: ((saved[name] - after[name]).abs().max() / (after[name] - before[name]).abs().max()) for name in saved
    }
    assert {name: miss.item() for name, miss in misses.items() if not torch.le(miss, tolerance)} == {}
