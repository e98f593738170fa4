"""Every PyTorch device gives the oracle's losses."""

import json
import sys

import conform
import pytest
import reference
import torch
import torch.nn.functional as F
from hosts import SPECS, TESTS, Host, free_port, mpirun, two_at_a_time
from random_residual_specs import random_residual_spec
from random_specs import random_spec
from safetensors.torch import load_file

TOLERANCE = 5e-5
CASES = sorted(path.stem for path in SPECS.iterdir())
FEW_CASES = ["batch-norm-stride-padding", "crop-pad-flip", "lenet"]

# Each run imports PyTorch several times, so most setups leave most cases to the thorough suite.
on_all_cases = pytest.mark.parametrize(
    "cases",
    [
        pytest.param(FEW_CASES, id="few"),
        pytest.param([case for case in CASES if case not in FEW_CASES], id="others", marks=pytest.mark.thorough),
    ],
)

# The device's ID, its host, and what its lane must say.
SETUPS = {
    "2 ranks": ("torch-cpu:0+1", lambda host: host, "PyTorch"),
    "3 ranks": ("torch-cpu:0+1+2", lambda host: host, "PyTorch"),
    "hpu eager": ("hpu:0", lambda host: host.with_gaudi(), "eager mode"),
    "hpu lazy": ("hpu:1", lambda host: host.with_gaudi(lazy=True), "lazy mode"),
    "ve native": ("ve:0", lambda host: host.with_aurora(), "SOL 0.6.0, native"),
    "ve as hip": ("ve:1", lambda host: host.with_aurora(["sol"], STANDIN_SOL="old"), "SOL 0.3.1, native"),
    "ve transparent": ("ve:1", lambda host: host.with_aurora(["sol"], DERBY_VE_OFFLOAD="transparent"), "transparent"),
}


def expected_of(case):
    return json.loads((TESTS / f"conformance/expected/{case}.json").read_text())


def assert_conforms(run, expected):
    assert run.status == 0, run
    assert list(conform.problems(run.events, expected, TOLERANCE)) == []


def check_cases(tmp_path, cases, device_id, equip, detail):
    def check(case):
        run = equip(Host(tmp_path / case)).train(case, device_id)
        assert_conforms(run, expected_of(case))
        device, stand_in = run.one("started")["device"], not device_id.startswith("torch-cpu")
        assert device["id"] == device_id
        assert detail in device["detail"]
        labels = [device.get("stand_in", False), "stand-in" in device["name"], "stand-in" in device.get("caution", "")]
        assert labels == [stand_in] * 3
        assert ("Experimental" in device.get("caution", "")) == device_id.startswith("ve")

    two_at_a_time(check, cases)


def test_the_cases_on_one_rank(tmp_path):
    check_cases(tmp_path, CASES, "torch-cpu", lambda host: host, "PyTorch")


@on_all_cases
@pytest.mark.parametrize("setup", SETUPS)
def test_the_cases(tmp_path, setup, cases):
    check_cases(tmp_path, cases, *SETUPS[setup])


@on_all_cases
def test_the_cases_under_mpirun(tmp_path, cases):
    def check(case):
        run = Host(tmp_path / case).train(case, "torch-cpu", under=[*mpirun(2), "--bind-to", "none"])
        assert_conforms(run, expected_of(case))
        assert [rank["rank"] for rank in run.one("started")["ranks"]] == [0, 1]

    two_at_a_time(check, cases)


def test_a_case_under_torchrun(host):
    port = free_port()
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    run = host.train("lenet", "torch-cpu", under=[*torchrun, "--master-addr=127.0.0.1", f"--master-port={port}"])
    assert_conforms(run, expected_of("lenet"))
    assert len(run.one("started")["ranks"]) == 2


@pytest.mark.thorough
def test_cuda_graphs_their_fallback_and_groups_of_cards(tmp_path):
    # Each optimizer's changing scalars, dropout, batch norm, a short batch, and a rank with no sample.
    runs = {
        ("cuda:0", "lenet", ""): "CUDA graph",
        ("cuda:1", "adamw-cosine-sigmoid", ""): "CUDA graph",
        ("cuda:0", "adadelta-overlapping-pool", ""): "CUDA graph",
        ("cuda:0", "batch-norm-stride-padding", ""): "CUDA graph",
        ("cuda:0", "short-last-batch", "capture"): "eager, since CUDA graph capture failed",
        ("cuda:0+1", "short-last-batch", ""): "CUDA graph",
        ("cuda:0+1", "small-batch-norm", ""): "eager",
        ("cuda:0", "colour-oblong", ""): "CUDA graph",
        ("cuda:0", "residual-blocks", ""): "CUDA graph",
        ("cuda:0", "shifted-digits", ""): "CUDA graph",
        ("cuda:0+1", "nested-residual-dropout", ""): "CUDA graph",
        ("cuda:0+1", "residual-blocks", ""): "eager",
        ("hpu:0+1", "residual-blocks", ""): "lazy mode",
        ("hpu:0+1", "batch-norm-stride-padding", ""): "lazy mode",
        ("hpu:0+1", "batch-of-one", ""): "lazy mode",
    }

    def check(key):
        device, case, fault = key
        host = Host(tmp_path / "-".join(key).replace(":", ""))
        host = host.with_gaudi(lazy=True) if device.startswith("hpu") else host.with_nvidia(STANDIN_FAULT=fault)
        run = host.train(case, device)
        assert_conforms(run, expected_of(case))
        assert runs[key] in run.one("started")["device"]["detail"]
        assert ("replay" in host.journal()) == (runs[key] == "CUDA graph")
        assert (run.one("finished").get("communication_seconds", 0) > 0) == ("+" in device)

    two_at_a_time(check, runs)


def test_batch_norm_with_a_rank_that_has_no_sample(host):
    path = host.spec("small-batch-norm", data={"train_limit": 18, "test_limit": 2})
    assert_conforms(host.train(path, "torch-cpu:0+1+2"), reference.train(json.loads(path.read_text())))


@pytest.mark.parametrize("device", ["torch-cpu", "torch-cpu:0+1"])
def test_a_net_too_large_for_one_flat_buffer(host, device):
    layers = [{"type": "flatten"}, {"type": "linear", "units": 150}, {"type": "tanh"}, {"type": "linear", "units": 10}]
    path = host.spec("short-last-batch", layers=layers)
    assert_conforms(host.train(path, device), reference.train(json.loads(path.read_text())))


@pytest.mark.thorough
@pytest.mark.parametrize("draw", [random_spec, random_residual_spec])
def test_random_specs(tmp_path, draw):
    specs = {seed: draw(seed) for seed in range(8)}
    expected = {seed: reference.train(spec) for seed, spec in specs.items()}

    def drifts(seed):
        pairs = zip(reference.train(specs[seed], dtype=torch.float32)["losses"], expected[seed]["losses"], strict=True)
        return any(abs(single - double) > 2e-6 * max(1, double) for single, double in pairs)

    def check(seed):
        host = Host(tmp_path / str(seed))
        run = host.train(host.write("spec.json", json.dumps(specs[seed])), ["torch-cpu", "torch-cpu:0+1"][seed % 2])
        assert_conforms(run, expected[seed])

    steady = [seed for seed in specs if not drifts(seed)]
    assert len(steady) >= 6
    two_at_a_time(check, steady)


@pytest.mark.parametrize("device", ["torch-cpu:0+1", "ve:0"])
def test_saved_weights_load_into_pytorch(host, device):
    case = "batch-norm-stride-padding"
    run = host.with_aurora().train(case, device, "--save", "weights.safetensors")
    assert run.status == 0, run
    model = reference.build(json.loads((SPECS / f"{case}.json").read_text())).eval()
    model.load_state_dict(load_file(host.folder / "weights.safetensors"))
    last = expected_of(case)["evaluations"][-1]
    images, labels = reference.load(reference.MNIST, "t10k", last["total"])
    loss = F.cross_entropy(model((images / 255 - 0.1307) / 0.3081), labels).item()
    assert loss == pytest.approx(last["loss"], abs=TOLERANCE)
