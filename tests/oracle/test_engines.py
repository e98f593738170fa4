"""The release binary against real PyTorch."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import reference
import torch
import torch.nn.functional as F
from random_residual_specs import random_residual_spec
from random_specs import random_pooled_layers, random_spec
from safetensors import safe_open
from safetensors.torch import load_file

BINARY = os.environ["DERBY_BINARY"]
TESTS = Path(__file__).resolve().parents[1]
RANDOM_SPECS = int(os.environ.get("DERBY_RANDOM_SPECS", "150"))


def train(spec, *options):
    done = subprocess.run([BINARY, "train", spec, "--json", *options], capture_output=True, text=True, check=True)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    return {
        "parameters": events[0]["parameters"],
        "losses": [loss for event in events for loss in event.get("losses", [])],
        "evaluations": [event for event in events if event["type"] == "evaluated"],
    }


def worst_miss(run, expected):
    got, want = ([*each["losses"], *(at["loss"] for at in each["evaluations"])] for each in (run, expected))
    return max(abs(a - b) / max(1, abs(b)) for a, b in zip(got, want, strict=True))


# A software GPU has kernels of its own, and "shared" gives it those of a real one. A GPU's exp and tanh are looser.
CPU, REAL_GPU, SOFTWARE_GPU = ("cpu", "", 5e-5), ("gpu", "shared", 2e-4), ("gpu", "", 2e-4)
ENGINE = ("device", "style", "tolerance")


CASES = sorted(path.stem for path in (TESTS / "conformance/specs").iterdir())
# A software GPU takes minutes over these.
SLOW_CASES = ["resnet18-short"]
QUICK_CASES = [case for case in CASES if case not in SLOW_CASES]
FEW_CASES = ["batch-norm-stride-padding", "colour-oblong", "lenet", "nested-residual-dropout", "residual-blocks"]


@pytest.mark.parametrize(
    (*ENGINE, "cases"),
    [
        (*CPU, CASES),
        (*SOFTWARE_GPU, QUICK_CASES),
        (*REAL_GPU, FEW_CASES),
        pytest.param(*SOFTWARE_GPU, SLOW_CASES, marks=pytest.mark.thorough),
        pytest.param(*REAL_GPU, [case for case in CASES if case not in FEW_CASES], marks=pytest.mark.thorough),
    ],
)
def test_the_conformance_cases(monkeypatch, device, style, tolerance, cases):
    monkeypatch.setenv("DERBY_GPU_STYLE", style)
    checker = [sys.executable, TESTS / "conformance/conform.py", f"--tolerance={tolerance}"]
    command = [
        *checker,
        *(f"--only={case}" for case in cases),
        "--",
        BINARY,
        "train",
        "{}",
        f"--device={device}",
        "--json",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("case", sorted(path.name for path in (TESTS / "conformance/specs").iterdir()))
def test_the_expected_figures_are_the_oracles(case):
    spec, expected = (json.loads((TESTS / "conformance" / part / case).read_text()) for part in ("specs", "expected"))
    assert worst_miss(reference.train(spec), expected) <= 2e-7


@functools.cache
def steady_case(draw, seed):
    """A random spec with the oracle's figures, unless float32 alone makes it drift."""
    spec = draw(seed)
    expected = reference.train(spec)
    return (spec, expected) if worst_miss(reference.train(spec, dtype=torch.float32), expected) <= 2e-6 else None


@pytest.mark.parametrize(ENGINE, [CPU, pytest.param(*REAL_GPU, marks=pytest.mark.thorough), SOFTWARE_GPU])
@pytest.mark.parametrize(
    ("draw", "count"), [(random_spec, RANDOM_SPECS), (random_residual_spec, RANDOM_SPECS * 2 // 3)]
)
def test_random_specs(tmp_path, monkeypatch, draw, count, device, style, tolerance):
    monkeypatch.setenv("DERBY_GPU_STYLE", style)
    # A software GPU takes seconds to compile a spec's kernels.
    seeds = {"cpu": range(count), "gpu": range(bool(style), count, 6 if style else 23)}[device]
    misses = {}
    for seed in filter(functools.partial(steady_case, draw), seeds):
        spec, expected = steady_case(draw, seed)
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        run = train(tmp_path / "spec.json", "--device", device, "--threads", str(1 + seed % 3))
        assert run["parameters"] == expected["parameters"], seed
        misses[seed] = worst_miss(run, expected)
    print(f"{len(misses)} specs, worst miss {max(misses.values()):.1e}")
    assert len(misses) >= 0.8 * len(seeds), "too many specs were dropped for the test to mean much"
    assert {seed: miss for seed, miss in misses.items() if miss > tolerance} == {}


@pytest.mark.parametrize("seed", range(24))
def test_pooled_convolutions_whose_gradients_are_sparse(tmp_path, seed):
    spec = random_spec(seed) | {"layers": random_pooled_layers(seed)}
    expected = reference.train(spec)
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    assert worst_miss(train(tmp_path / "spec.json", "--device=cpu", f"--threads={1 + seed % 3}"), expected) <= 5e-5


@pytest.mark.parametrize(
    ("preset", "least"),
    [
        pytest.param("lenet", 9790, marks=pytest.mark.thorough),
        ("quick", 9800),
        pytest.param("sprint", 9900, marks=pytest.mark.thorough),
    ],
)
def test_presets_reach_their_accuracy(preset, least):
    assert train(preset, "--device=cpu")["evaluations"][-1]["correct"] >= least


@pytest.mark.parametrize("spec", ["formats/spec-v1.json", "conformance/specs/batch-norm-stride-padding.json"])
def test_saved_weights_load_into_pytorch(tmp_path, spec):
    file = tmp_path / "weights.safetensors"
    run = train(TESTS / spec, "--device=cpu", "--save", file)
    with safe_open(file, "pt") as saved:
        stored_spec = json.loads(saved.metadata()["spec"])
    model, weights, data = reference.build(stored_spec).eval(), load_file(file), stored_spec["data"]
    assert {name: (w.dtype, w.shape) for name, w in weights.items()} == {
        name: (w.dtype, w.shape) for name, w in model.state_dict().items()
    }
    model.load_state_dict(weights)
    assert model[1].num_batches_tracked == len(run["losses"])
    images, labels = reference.load(reference.MNIST, "t10k", data["test_limit"])
    logits = model((images / 255 - data["mean"]) / data["std"])
    assert F.cross_entropy(logits, labels).item() == pytest.approx(run["evaluations"][-1]["loss"], abs=5e-6)
    assert (logits.argmax(1) == labels).sum() == run["evaluations"][-1]["correct"]
