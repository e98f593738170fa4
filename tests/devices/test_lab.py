"""The device lab: copies and matrix products, timed on each kind of device."""

import contextlib
import json
import struct
import time
import weakref

import pytest
import torch
from derby_torch.adapter import Adapter
from derby_torch.report import Card
from derby_torch.serve import Server
from hosts import PATIENCE, SPECS
from test_package import child

WORKS = ("send", "fetch", "multiply", "round_trip")
REPEATS = 3
# What a card does in one repeat of each work.
EAGER = {
    "send": ["upload", "synchronize"],
    "fetch": ["download", "synchronize"],
    "multiply": ["product"],
    "round_trip": ["upload", "upload", "product", "download", "synchronize"],
}
LAZY = {
    "send": ["upload", "launch", "synchronize"],
    "fetch": ["download", "synchronize"],
    "multiply": ["product", "launch"],
    "round_trip": ["upload", "upload", "product", "launch", "download", "synchronize"],
}
CARDS = {
    "cuda": ("cuda", lambda host: host.with_nvidia(), EAGER),
    "hpu-eager": ("hpu", lambda host: host.with_gaudi(), EAGER),
    "hpu-lazy": ("hpu", lambda host: host.with_gaudi(lazy=True), LAZY),
    "ve-native": ("ve", lambda host: host.with_aurora(), EAGER),
}


def operands(size):
    """Left, right and their product as bytes. Neither is symmetric, so a transpose or a swap would show."""
    span = range(size)
    left = [[(3 * row + column * column) % 7 - 2 for column in span] for row in span]
    right = [[(row * row + 2 * column) % 5 + 1 for column in span] for row in span]
    product = [[sum(left[row][k] * right[k][column] for k in span) for column in span] for row in span]
    return [b"".join(struct.pack(f"<{size}f", *row) for row in matrix) for matrix in (left, right, product)]


@contextlib.contextmanager
def acquired(host, kind, ve_offload="native"):
    with child(host.set(STANDIN_TRACE=1)) as python:
        seat = {"rank": 0, "ranks": 1, "local_rank": 0, "threads": 1, "one_host": True}
        assert "error" not in python.ask("acquire", kind=kind, index=0, wrap=False, ve_offload=ve_offload, **seat)
        yield python


def give_matrices(python, size):
    """Returns the result that each work should leave."""
    left, right, product = operands(size)
    assert python.ask("matrices", left + right, size=size) == {"payload": b""}
    return {"fetch": left, "multiply": product, "round_trip": product}


def warm_up_and_time(host, python, work):
    """Returns what the stand-ins did after the warm-up."""
    assert "error" not in python.ask("time", work=work, repeats=1)
    host.journal()
    began = time.perf_counter()
    seconds = python.ask("time", work=work, repeats=REPEATS)["seconds"]
    assert 0 < seconds < time.perf_counter() - began
    # CUDA's stand-in notes a wait beside each copy and each `synchronize`.
    return [entry for entry in host.journal() if entry != "wait"]


@pytest.mark.parametrize("card", CARDS)
def test_a_card_does_every_repeat_and_nothing_else_on_the_clock(host, card):
    kind, equip, one_repeat = CARDS[card]
    with acquired(equip(host), kind) as python:
        for size in (9, 4):
            expected = give_matrices(python, size)
            for work in WORKS:
                done = warm_up_and_time(host, python, work)
                assert done == ["synchronize", *one_repeat[work] * REPEATS, "synchronize"], work
                if work in expected:
                    assert python.ask("result")["payload"] == expected[work], work


def test_transparent_offloading_times_only_the_round_trip(host):
    with acquired(host.with_aurora(packages=["sol"]), "ve", "transparent") as python:
        for size in (9, 4):
            expected = give_matrices(python, size)
            host.journal()
            for work in ("send", "fetch", "multiply"):
                assert python.ask("time", work=work, repeats=1)["seconds"] is None
            assert host.journal() == []
            assert warm_up_and_time(host, python, "round_trip") == ["offload"] * REPEATS
            assert python.ask("result")["payload"] == expected["round_trip"]


def test_the_cpu_does_each_work_and_explains_bad_requests(host):
    with acquired(host, "cpu") as python:
        assert "no matrices" in python.ask("time", work="send", repeats=1)["error"]
        for size in (9, 1):
            expected = give_matrices(python, size)
            assert "no result yet" in python.ask("result")["error"]
            for work in WORKS:
                warm_up_and_time(host, python, work)
                if work in expected:
                    assert python.ask("result")["payload"] == expected[work], work
        assert "no work 'dance'" in python.ask("time", work="dance", repeats=1)["error"]
        assert "cannot time 0 repeats" in python.ask("time", work="send", repeats=0)["error"]
        for size, length in [(2, 16), (0, 0), (-1, 8)]:
            assert f"not two matrices of size {size}" in python.ask("matrices", bytes(length), size=size)["error"]
        assert "no matrices" in python.ask("result")["error"]


@pytest.fixture
def server():
    """A server in this process, where its tensors can be watched."""
    server = Server()
    server._adapter = Adapter(Card(0, "", "cpu"), "cpu")
    return server


def test_the_cpu_copies_memory_only_to_send_and_to_fetch(server):
    def fetched():
        server.time({"work": "fetch", "repeats": 1}, b"")
        return list(struct.unpack("<f", server.result({}, b"")["bytes"]))

    payload = bytearray(struct.pack("<2f", 2, 3))
    server.matrices({"size": 1}, payload)
    # The host's left matrix is a view of the payload.
    struct.pack_into("<f", payload, 0, 5)
    server.time({"work": "round_trip", "repeats": 1}, b"")
    assert fetched() == [2]
    server.time({"work": "send", "repeats": 1}, b"")
    assert fetched() == [5]


def test_the_earlier_pair_is_freed_first_and_a_full_device_asks_for_smaller_matrices(server, monkeypatch):
    server.matrices({"size": 1}, bytearray(8))
    earlier, still_held = weakref.ref(server._lab._device[0]), []

    def run_out(*arguments, **options):
        still_held.append(earlier() is not None)
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr(torch.Tensor, "to", run_out)
    assert "Use smaller matrices" in server.answer({"op": "matrices", "size": 2}, bytearray(32))["error"]
    assert still_held == [False]


@pytest.mark.parametrize("name", CARDS)
def test_the_binary_checks_a_product_on_each_card(host, name):
    kind, install, _ = CARDS[name]
    install(host)
    outcome = host.run("bench", "matmul", "--device", kind, "--seconds", "0", "--json")
    started, point, finished = outcome.events
    assert started["device"]["stand_in"] and finished["type"] == "finished", outcome
    assert point["gflops"] > 0 and point["gflops_with_copies"] > 0


@pytest.mark.parametrize("card", CARDS)
def test_a_card_waits_after_each_stage_of_its_share(host, card):
    kind, equip, _ = CARDS[card]
    left, right, product = operands(8)
    with acquired(equip(host), kind) as python:
        assert python.ask("matrices", left[64:160] + right, size=8, rows=3) == {"payload": b""}
        python.ask("stages")
        host.journal()
        timing = python.ask("stages")
        assert all(timing[f"{stage}_seconds"] > 0 for stage in ("send", "multiply", "fetch"))
        stages = " ".join(entry for entry in host.journal() if entry not in ("wait", "launch")).split("synchronize")
        assert [stage.split() for stage in stages if stage.strip()] == [["upload", "upload"], ["product"], ["download"]]
        assert python.ask("result")["payload"] == product[64:160]


def test_a_split_has_copies_only_for_the_card(host):
    run = host.with_nvidia().run("bench", "split", "--device", "cuda:0", "--device", "cpu", "--seconds", "0", "--json")
    assert run.status == 0, run.stdout + run.stderr
    timed = [event for event in run.events if event.get("share", {}).get("task") == "time" and event["share"]["rows"]]
    assert {(event["lane"], event["share"]["send_seconds"] > 0) for event in timed} == {
        ("cuda:0", True),
        ("cpu", False),
    }


def test_scaling_runs_on_an_agents_cards_and_makes_a_report(host):
    with host.with_nvidia().start("serve", "--port", "0", "--state-dir", "state") as agent:
        far = ["--agent", f"far={agent.stdout.readline().strip()}", "--device", "far/auto"]
        with host.start("bench", "scaling", SPECS / "softmax.json", *far, "--out", "s.json", "--json") as bench:
            rows, notes = bench.communicate(timeout=PATIENCE)
    assert bench.returncode == 0, notes
    assert [row["devices"] for row in json.loads(rows)] == [1, 2, 1, 2]
    lanes = [lane["lane"].split(",")[0] for lane in json.loads((host.folder / "s.json").read_text())["lanes"]]
    assert lanes == ["far/cuda:0", "far/cuda:0+1", "far/cuda:0+1"]
    assert host.run("report", "s.json", "--out", "s.md").status == 0
    assert "On 2 devices" in (host.folder / "s.md").read_text()
