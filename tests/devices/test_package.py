"""The Python package without the binary: its start-up, and promises that events do not show."""

import ast
import contextlib
import json
import struct
import subprocess
import sys

import pytest
import reference
import torch
from derby_torch import bf16, cuda, hpu, ve_host
from derby_torch.masks import Masks
from derby_torch.norm import ChannelsLastBatchNorm
from derby_torch.report import Card
from hosts import TESTS, wait_until

SOURCES = TESTS.parent / "crates/engine-torch/python"
START = "exec(eval(__import__('sys').stdin.buffer.readline()))"


def value(number, channels, rows=1, columns=1):
    return {"number": number, "shape": {"channels": channels, "rows": rows, "columns": columns, "is_flat": rows == 1}}


VALUES = [value(0, 1, 28, 28), value(1, 784), value(2, 784), value(3, 10)]
DROPOUT = {"type": "dropout", "p": 0.5, "per_channel": False, "key": 7}
OPERATORS = [{"type": "flatten"}, DROPOUT, {"type": "linear", "bias": True}]
GRAPH = {
    "input": VALUES[0],
    "operations": [kind | {"inputs": [VALUES[at]], "output": VALUES[at + 1]} for at, kind in enumerate(OPERATORS)],
    "last_uses": [[0], [1], [2]],
    "optimizer": {
        "type": "adam",
        "betas": [0.9, 0.999],
        "eps": 1e-8,
        "decoupled": True,
        "weight_decay": 0.01,
        "slots": 2,
    },
    "label_smoothing": 0.1,
    "pixel_values": [[byte / 255 for byte in range(256)]],
}


def selection(positions, storage):
    records = [number for at in positions for number in (at, at % 8, at % 5, at % 3, at % 2)]
    return struct.pack(f"<{len(records)}I", *records) + bytes(784 * len(positions) * (storage == "sent"))


class Child:
    def __init__(self, process):
        self.process = process

    def send(self, op, payload=b"", **fields):
        self.process.stdin.write(f"\n@derby {json.dumps({'op': op, 'bytes': len(payload), **fields})}\n".encode())
        self.process.stdin.write(payload)
        self.process.stdin.flush()

    def ask(self, op, payload=b"", **fields):
        self.send(op, payload, **fields)
        reply = json.loads(next(line for line in self.process.stdout if line.startswith(b"@derby "))[7:])
        return reply | {"payload": self.process.stdout.read(reply.get("bytes", 0))}

    def warm_up(self, kind, storage="values"):
        self.storage = storage
        seat = {"rank": 0, "ranks": 1, "local_rank": 0, "threads": 1, "one_host": True}
        self.ask("acquire", kind=kind, index=0, wrap=False, ve_offload="native", **seat)
        whole = storage == "values"
        data = {"storage": storage, "images": 16, "image": VALUES[0]["shape"], "pad": 2, "is_whole_image": whole}
        assert "error" not in self.ask("load", protocol=3, graph=GRAPH, data=data, batch_size=4, saves_memory=False)
        if storage in ("values", "bytes"):
            assert "error" not in self.ask("images", (bytes(range(10)) * 1256)[: 16 * 784], first=0)
        self.ask("set_state", bytes(4 * 7850))
        self.train([[0, 0.0, 4], [1, 0.0, 3]])
        self.predict(range(8, 12))
        self.ask("set_state", bytes(4 * 7850))

    def train(self, steps):
        positions = [(index + place) % 8 for index, _, size in steps for place in range(size)]
        reply = self.ask("train", selection(positions, self.storage), steps=steps)
        assert "error" not in reply
        return reply["payload"]

    def predict(self, positions):
        return self.ask("predict", selection(positions, self.storage))["payload"]


@contextlib.contextmanager
def child(host, prelude=""):
    modules = {path.stem: path.read_text() for path in (SOURCES / "derby_torch").glob("*.py")}
    options = {"stdin": subprocess.PIPE, "stderr": None, "text": False, "process_group": 0}
    with host.spawn(sys.executable, "-c", prelude + START, **options) as process:
        process.stdin.write(f"{json.dumps((SOURCES / 'boot.py').read_text())}\n{json.dumps(modules)}\n".encode())
        yield Child(process)


def steps(first, count):
    return [[index, 0.01 / (1 + index), 3 if index % 5 == 4 else 4] for index in range(first, first + count)]


on_all_storages = pytest.mark.parametrize(
    "storage", ["values", *(pytest.param(each, marks=pytest.mark.thorough) for each in ("bytes", "drawn", "sent"))]
)


def test_the_sources_parse_on_old_pythons():
    ast.parse((SOURCES / "boot.py").read_text(encoding="ascii"), feature_version=(3, 4))
    for path in (SOURCES / "derby_torch").glob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 9))
        assert "import numpy" not in path.read_text()


def test_an_old_python_says_so(host):
    with child(host, "import sys, json, linecache, signal; sys.version_info = (3, 8, 10); ") as python:
        assert "is Python 3.8, and PyTorch devices need 3.9" in python.ask("probe", kind="cpu")["error"]


def test_a_probe_for_an_absent_kind_imports_neither_pytorch_nor_the_working_folder(host):
    host.with_package("torch", "import os; os._exit(9)").write("linecache.py", "raise SystemExit(9)")
    with child(host) as python:
        for kind in ("hpu", "cuda", "ve"):
            reply = python.ask("probe", kind=kind, ve_offload="native")
            assert (reply["devices"], [check["status"] for check in reply["checks"]]) == ([], ["failed"])
        assert "no operation 'dance'" in python.ask("dance")["error"]
        python.ask("close")
        assert python.process.wait(60) == 0


def test_a_child_stuck_with_the_gil_dies_with_its_input_and_takes_its_helpers(host):
    stuck = "import ctypes, subprocess\nsubprocess.Popen(['sleep', '600'])\nopen('stuck', 'w').close()\n"
    host.with_package("torch", stuck + "ctypes.PyDLL(None).sleep(600)")
    with child(host) as python:
        python.send("probe", kind="cpu", ve_offload="native")
        wait_until((host.folder / "stuck").exists, "the child never got stuck")
        assert len(host.processes()) == 3
        python.process.stdin.close()
        host.expect_no_process()


@on_all_storages
def test_cuda_replays_each_step_and_waits_only_at_the_end_of_a_chunk(host, storage):
    with child(host.with_nvidia()) as python:
        python.warm_up("cuda", storage)
        assert host.journal().count("capture") == 2
        python.train(steps(0, 30))
        assert host.journal() == ["replay"] * 30 + ["wait"] * 2


def test_cuda_copies_large_inputs_beside_its_steps(host):
    with child(host.with_nvidia()) as python:
        python.warm_up("cuda", "sent")
        python.train([[0, 0.01, 700]])
        host.journal()
        python.train([[1, 0.01, 700], [2, 0.01, 700]])
        assert host.journal() == ["side copy", "replay", "replay", "wait", "wait"]


@pytest.mark.parametrize("is_emulated", [False, True])
def test_bf16_layers_compute_what_autocast_does(is_emulated):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(bf16.Conv2d(3, 4, 3), torch.nn.Flatten(), bf16.Linear(64, 5))
    theirs = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(64, 5))
    theirs.load_state_dict(ours.state_dict())
    ours[0].emulated(is_emulated), ours[2].emulated(is_emulated)
    x = torch.randn(8, 3, 6, 6)
    with torch.autocast("cpu", torch.bfloat16):
        expected = theirs(x)
    results = [
        [y, *torch.autograd.grad(y.float().square().sum(), net.parameters())]
        for net, y in ((ours, ours(x)), (theirs, expected))
    ]
    for got, wanted in zip(*results, strict=True):
        assert got.dtype == wanted.dtype and torch.equal(got, got.bfloat16().to(got.dtype))
        torch.testing.assert_close(got, wanted, rtol=0, atol=wanted.abs().max().item() / 64)


@pytest.mark.parametrize("kind", ["hpu", "ve"])
@on_all_storages
def test_nothing_compiles_after_the_warm_up(host, kind, storage):
    with child(host.with_gaudi(lazy=True) if kind == "hpu" else host.with_aurora()) as python:
        python.warm_up(kind, storage)
        assert "compile" in host.journal()
        python.train(steps(0, 7))
        assert len(python.predict(range(12, 16))) == 4 * 4 * 10
        python.train(steps(7, 12))
        assert host.journal() == []


def test_the_size_of_chunks_changes_no_result(host):
    with child(host) as python:
        python.warm_up("cpu")
        whole = python.train(steps(0, 12)), python.ask("state", optimizer=True)
        python.ask("set_state", bytes(4 * 7850))
        assert (
            b"".join(python.train(steps(index, 1)) for index in range(12)),
            python.ask("state", optimizer=True),
        ) == whole


@pytest.mark.parametrize("kind", ["cuda", "hpu", "ve", "cpu"])
def test_a_device_goes_on_from_its_own_state(host, kind):
    equip = {"cuda": host.with_nvidia, "hpu": host.with_gaudi, "ve": host.with_aurora, "cpu": host.set}[kind]
    with child(equip()) as python:
        python.warm_up(kind)
        python.train(steps(0, 4))
        state = python.ask("state", optimizer=True)["payload"]
        assert len(state) == 3 * 4 * 7850
        uninterrupted = python.train(steps(4, 4))
        python.ask("set_state", state[: 4 * 7850])
        assert python.train(steps(4, 4)) != uninterrupted
        python.ask("set_state", state)
        assert python.train(steps(4, 4)) == uninterrupted


@pytest.mark.parametrize("p", [2**-33, 0.25, 0.5, 0.9])
@pytest.mark.parametrize("channels_last", [False, True])
def test_masks_are_the_oracles(p, channels_last):
    seed = 2**32 - 1
    dropout = {"p": p, "per_channel": False, "key": int(reference.key(seed, 3, 4)), "output": value(5, 3, 5, 7)}
    masks = Masks(dropout, range(2, 6), torch.device("cpu"), channels_last)
    oracle = reference.Dropout(seed, 4, p, whole_channels=False)
    for oracle.step, mask in zip([0, 70_000], masks.draw(masks.keys([0, 70_000])), strict=True):
        torch.testing.assert_close(mask, oracle(torch.ones(6, 3, 5, 7))[2:])


def test_batch_norm_with_channels_last_keeps_its_precision_on_large_images():
    torch.manual_seed(0)
    # Half of the values are equal, so that a long sum's rounding errors do not cancel.
    x = (torch.randn(32, 8, 56, 56).relu() + 0.3).contiguous(memory_format=torch.channels_last)
    exact = torch.nn.BatchNorm2d(8).double()(x.double())
    assert (ChannelsLastBatchNorm(8)(x) - exact).abs().max() < 5e-6


@pytest.mark.parametrize(
    ("capability", "build", "verdict"),
    [
        ((8, 6), "sm_70 sm_75", "newer"),
        ((8, 6), "sm_70 sm_80", ""),
        ((8, 0), "sm_70 sm_86", "newer"),
        ((12, 0), "sm_80 sm_90", "newer"),
        ((12, 0), "sm_80 compute_90", ""),
        ((12, 0), "compute_90a", "newer"),
        ((9, 0), "sm_90a", ""),
        ((10, 3), "sm_100", ""),
        ((6, 1), "sm_70 compute_90", "older"),
    ],
)
def test_a_card_is_compared_with_the_builds_kernels(capability, build, verdict):
    finding, _ = cuda.mismatch(Card(0, "", ""), capability, build.split())
    assert f"is {verdict} than" in finding if verdict else finding == ""


@pytest.mark.parametrize(
    ("variables", "slots"),
    [
        ({}, [(0, "0"), (2, "2"), (5, "5")]),
        ({"VEDA_VISIBLE_DEVICES": ""}, [(0, "0"), (2, "2"), (5, "5")]),
        ({"VEDA_VISIBLE_DEVICES": "5,7,0"}, [(0, "0"), (5, "5")]),
        ({"VEDA_VISIBLE_DEVICES": "2.1"}, [(2, "2.1")]),
        ({"VE_NODE_NUMBER": "5"}, [(5, "5")]),
        ({"_VENODELIST": "5 2"}, [(2, "1"), (5, "0")]),
        ({"_VENODELIST": "2 5", "VEDA_VISIBLE_DEVICES": "1"}, [(5, "1")]),
        ({"_VENODELIST": ""}, []),
    ],
)
def test_vector_engines_are_numbered_as_veda_does(host, monkeypatch, variables, slots):
    monkeypatch.setattr(ve_host, "ROOT", str(host.with_aurora(slots=[0, 2, 5]).root))
    monkeypatch.setattr("os.environ", variables)
    assert ve_host.visible_slots() == slots


@pytest.mark.parametrize(
    ("variables", "listed", "modules"),
    [
        ({}, [4, 6], [4, 6]),
        ({}, [], None),
        ({"HABANA_VISIBLE_MODULES": "1"}, [4, 6], []),
        ({"HABANA_VISIBLE_MODULES": "6,1,4"}, [4, 6], [6, 4]),
        ({"HABANA_VISIBLE_MODULES": "4,6", "HLS_MODULE_ID": "6"}, [], [6]),
        ({"HLS_MODULE_ID": "-1"}, [4, 6], [4, 6]),
    ],
)
def test_gaudi_cards_are_those_that_the_job_may_use(monkeypatch, variables, listed, modules):
    monkeypatch.setattr("os.environ", variables)
    assert hpu.visible_modules(listed) == modules
