"""Lanes in tf32 and bf16: what they compute in, how they are labelled and judged, and who refuses them."""

import csv
import json

import pytest
import torch
from hosts import SPECS, TESTS, Host, mpirun, two_at_a_time
from safetensors.torch import load_file

# How far the first loss and the next four may be off, as docs/devices.md states.
TOLERANCES = {"tf32": [5e-3, *[5e-2] * 4], "bf16": [2e-2, *[1e-1] * 4]}


def losses_of(run):
    assert run.status == 0, run
    return [loss for event in run.all("progress") for loss in event["losses"]]


def assert_agrees_loosely(run, case):
    """It is within its precision's tolerance of the oracle, and yet is plainly not float32."""
    expected = json.loads((TESTS / f"conformance/expected/{case}.json").read_text())["losses"]
    errors = [abs(got - wanted) / max(1, wanted) for got, wanted in zip(losses_of(run), expected, strict=True)]
    tolerances = TOLERANCES[run.one("started")["device"]["id"].partition("@")[2]]
    assert all(error <= tolerance for error, tolerance in zip(errors, tolerances, strict=False)), errors
    assert max(errors) > 1e-5


def test_emulated_bf16_says_so_and_keeps_float32_weights(host):
    run = host.train("residual-blocks", "torch-cpu@bf16", "--save", "weights.safetensors")
    assert_agrees_loosely(run, "residual-blocks")
    device = run.one("started")["device"]
    assert device["id"] == "torch-cpu@bf16" and device["detail"].endswith(", emulated bf16")
    assert device["caution"].count("emulates bf16") == 1
    assert run.one("started")["spec_digest"] == host.train("residual-blocks", "cpu").one("started")["spec_digest"]
    weights = [tensor for tensor in load_file(host.folder / "weights.safetensors").values() if tensor.dim() > 1]
    assert weights and all(each.dtype == torch.float32 and (each != each.bfloat16()).any() for each in weights)


def test_a_processor_with_bf16_is_not_said_to_emulate_it(host):
    host.write("root/proc/cpuinfo", "processor\t: 0\nflags\t\t: avx2 avx512f avx512_bf16\n")
    run = host.train("lenet", "torch-cpu@bf16")
    assert_agrees_loosely(run, "lenet")
    assert "emulate" not in json.dumps(run.one("started")["device"])


@pytest.mark.parametrize(
    ("device", "case"),
    [
        ("cuda:0@tf32", "lenet"),
        ("cuda:0+1@bf16", "batch-norm-stride-padding"),
        ("hpu:0@bf16", "lenet"),
        pytest.param("cuda:0@bf16", "residual-blocks", marks=pytest.mark.thorough),
        pytest.param("hpu:0+1@bf16", "nested-residual-dropout", marks=pytest.mark.thorough),
    ],
)
def test_a_card_computes_in_the_lanes_precision(host, device, case):
    host = host.with_gaudi(lazy=True) if device.startswith("hpu") else host.with_nvidia(NVIDIA_TF32_OVERRIDE=0)
    run, precision = host.train(case, device), device.partition("@")[2]
    assert_agrees_loosely(run, case)
    assert run.one("started")["device"]["detail"].endswith(f", {precision}")
    assert set(host.journal()) & set(TOLERANCES) == {precision}


def test_a_launchers_ranks_take_the_precision(host):
    run = host.train("small-batch-norm", "torch-cpu@bf16", under=[*mpirun(2), "--bind-to", "none"])
    assert_agrees_loosely(run, "small-batch-norm")
    assert run.one("started")["device"]["id"] == "torch-cpu:0+1@bf16"


@pytest.mark.parametrize(
    ("device", "words"),
    [
        ("cpu@bf16", "cpu computes only in float32"),
        ("torch-cpu@tf32", "has no tf32; use torch-cpu or torch-cpu@bf16"),
        ("torch-cpu@fp16", '"fp16" is no precision'),
        ("cuda:0+1@bf16", "cuda:1 (NVIDIA Example (stand-in)) has no bf16"),
    ],
)
def test_a_device_without_the_precision_refuses_it(host, device, words):
    run = (host.with_nvidia("8.6,7.0") if "cuda" in device else host).train("softmax", device)
    assert run.status == 2 and words in run.stderr, run


@pytest.mark.thorough
def test_a_launchers_other_rank_refuses_too(host):
    run = host.with_nvidia("8.6,7.0").train("softmax", "cuda@tf32", under=mpirun(2))
    assert "cuda:1 (NVIDIA Example (stand-in)) has no tf32" in run.one("failed")["message"]


def test_a_race_across_precisions_and_its_report(host):
    race = host.run("race", SPECS / "lenet.json", "--lane", "cpu", "--lane", "torch-cpu@bf16", "--out", "race.json")
    assert race.status == 0, race
    for words in ("agree at bf16's tolerance", "emulates bf16", "within 0.02", "The fastest float32 lane is cpu."):
        assert words in race.stdout
    assert host.run("report", "race.json", "--out", "race.csv").status == 0
    rows = csv.DictReader((host.folder / "race.csv").read_text(encoding="utf-8-sig").splitlines())
    assert {row["lane"]: row["precision"] for row in rows} == {"cpu": "float32", "torch-cpu@bf16": "bf16"}


def test_the_lab_multiplies_in_bf16(host):
    run = host.run("bench", "matmul", "--device", "torch-cpu@bf16", "--seconds", "0")
    assert run.status == 0 and "emulated bf16" in run.stdout and "within bf16's rounding" in run.stdout, run


@pytest.mark.parametrize("images", [pytest.param(12_800, id="short"), pytest.param(None, marks=pytest.mark.thorough)])
def test_lenet_in_bf16_ends_within_half_a_point_of_float32(host, images):
    changes = ["--set", "epochs=1", "--set", f"data.train_limit={images}"] * bool(images)

    def accuracy(device):
        last = host.run("train", "lenet", "--device", device, "--json", *changes).all("evaluated")[-1]
        return last["correct"] / last["total"]

    exact = accuracy("cpu")
    assert exact > 0.8 and accuracy("torch-cpu@bf16") == pytest.approx(exact, abs=0.005)


@pytest.mark.thorough
def test_every_case_agrees_in_bf16(tmp_path):
    def check(case):
        assert_agrees_loosely(Host(tmp_path / case).train(case, "torch-cpu@bf16"), case)

    two_at_a_time(check, [path.stem for path in SPECS.iterdir()])
