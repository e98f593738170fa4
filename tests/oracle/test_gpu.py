"""The GPU engine against the oracle, on shapes that choose kernels which the conformance cases do not reach."""

import json
import subprocess
from typing import Any

import pytest
import reference
from test_engines import BINARY, TESTS, train, worst_miss

Json = dict[str, Any]


def layer(kind: str, **fields: object) -> Json:
    return {"type": kind, **fields}


def residual(layers: list[Json], shortcut: list[Json]) -> Json:
    return layer("residual", layers=layers, shortcut=shortcut)


def conv(channels: int, kernel: int, **fields: object) -> Json:
    return layer("conv2d", channels=channels, kernel=kernel, **fields)


def linear(units: int) -> Json:
    return layer("linear", units=units)


def net(shape: list[int], classes: int, layers: list[Json], batch: int = 6, lr: float = 0.05) -> Json:
    synthetic = {"shape": shape, "classes": classes, "train": 3 * batch - 1, "test": 5}
    return {
        "seed": 3,
        "data": {"synthetic": synthetic, "mean": 0.5, "std": 0.29},
        "layers": layers,
        "label_smoothing": 0.1,
        "optimizer": {"type": "sgd", "lr": lr, "momentum": 0.9},
        "batch_size": batch,
        "epochs": 1,
    }


FLATTEN, RELU, TANH, NORM = map(layer, ["flatten", "relu", "tanh", "batch_norm"])
SAME_SIZE = {"size": 3, "stride": 1, "padding": 1}
NETS = {
    "every kind of fork": net(
        [4, 5, 7],
        3,
        [
            residual([TANH], [layer("dropout2d", p=0.3)]),
            residual([conv(4, 3, padding=1)], []),
            residual([], []),
            residual([RELU], [RELU, TANH]),
            residual([layer("max_pool", **SAME_SIZE)], [layer("avg_pool", **SAME_SIZE)]),
            NORM,
            residual([FLATTEN], [FLATTEN]),
            linear(3),
            residual([linear(3)], [FLATTEN]),
        ],
    ),
    "an odd image and a huge stride": net(
        [3, 5, 7],
        3,
        [conv(3, 2), layer("max_pool", size=4, stride=3, padding=2), conv(5, 2, stride=2**31 - 9), FLATTEN, linear(3)],
    ),
    "a large global pool": net([2, 19, 23], 3, [conv(5, 3), RELU, layer("global_avg_pool"), TANH, FLATTEN, linear(3)]),
    "65,536 classes": net([1, 2, 2], 65536, [FLATTEN, linear(65536)], lr=1),
    "a loss in several shares": net([1, 3, 3], 10, [FLATTEN, linear(8), NORM, RELU, linear(10)], batch=701, lr=0.5),
    "1,024 layers": net([1, 2, 2], 4, [FLATTEN, *[residual([linear(4), TANH], [])] * 341], lr=1e-7),
}
# Its batch norm sums 1.6 million values a channel, and its dispatches have more workgroups than one row of a grid.
LARGE = net(
    [1, 224, 224], 3, [conv(6, 1), NORM, residual([RELU], []), layer("avg_pool", size=32), FLATTEN, linear(3)], batch=32
)


@pytest.mark.parametrize("style", ["", pytest.param("shared", marks=pytest.mark.thorough)])
@pytest.mark.parametrize(
    "spec",
    [
        *(pytest.param(spec, id=name) for name, spec in NETS.items()),
        pytest.param(LARGE, id="large", marks=pytest.mark.thorough),
    ],
)
def test_the_gpu_gives_the_oracles_losses(tmp_path, monkeypatch, spec, style):
    monkeypatch.setenv("DERBY_GPU_STYLE", style)
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    assert worst_miss(train(tmp_path / "spec.json", "--device=gpu"), reference.train(spec)) <= 2e-4


def refusal(tmp_path, spec: Json) -> str:
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    command = [BINARY, "train", tmp_path / "spec.json", "--device=gpu"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    return done.stdout + done.stderr


def test_a_batch_that_cannot_fit_is_refused_with_one_that_would(tmp_path):
    spec = json.loads((TESTS.parent / "assets/presets/resnet50.json").read_text()) | {"batch_size": 3200}
    message = refusal(tmp_path, spec)
    assert "A batch of 3200 needs" in message
    assert "Use a `batch_size` of" in message


def test_a_sum_that_llvmpipe_would_cut_short_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("DERBY_GPU_STYLE", "")
    devices = subprocess.run([BINARY, "devices"], capture_output=True, text=True, check=True).stdout
    if not any(line.startswith("gpu:0") and "llvmpipe" in line for line in devices.splitlines()):
        pytest.skip("gpu:0 is not llvmpipe")
    assert "Pool the layer's input first" in refusal(tmp_path, net([4, 300, 300], 2, [FLATTEN, linear(2)]))
