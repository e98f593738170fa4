"""Snapshots on each of the agent's engines."""

import base64
import sys

import numpy as np
import pytest
from safetensors.numpy import load
from users import Client, User, client, losses, one, softmax

LAYERS = [
    {"type": "max_pool", "size": 4},
    {"type": "conv2d", "channels": 3, "kernel": 3},
    {"type": "batch_norm"},
    {"type": "flatten"},
    {"type": "linear", "units": 10},
]
SPEC = softmax(layers=LAYERS, data={"train_limit": 44, "test_limit": 8}, optimizer={"type": "adam", "lr": 0.01})


def fetch(owner: Client, digest: str) -> bytes:
    return base64.b64decode(owner.demand("fetch", digest=digest)["data"])


@pytest.mark.parametrize("device", ["cpu", "gpu", "torch-cpu"])
def test_snapshots_change_no_result_and_hold_the_tensors_in_the_manuals_order(user: User, device: str) -> None:
    if device == "gpu":
        del user.env["WGPU_BACKEND"]
    if device == "torch-cpu":
        user.env["DERBY_PYTHON"] = sys.executable
    with user.serve() as link, client(link) as owner:
        runs = {}
        for run, spec, snapshots in [
            ("watched", SPEC, True),
            ("plain", SPEC, False),
            ("half", SPEC | {"epochs": 1}, False),
        ]:
            owner.demand("submit", run=run, device=device, spec=spec, snapshots=snapshots)
            owner.send("subscribe", run=run)
            runs[run] = owner.follow(run)
        assert losses(runs["watched"]) == losses(runs["plain"])
        assert one(runs["watched"], "finished")["weights"] == one(runs["plain"], "finished")["weights"]

        kept = [snapshot for event in runs["watched"] for snapshot in event.get("snapshots", [])]
        assert [snapshot["step"] for snapshot in kept] == list(range(1, 12))
        assert len({snapshot["digest"] for snapshot in kept}) == len(kept)
        assert np.all(np.diff([snapshot["train_seconds"] for snapshot in kept]) > 0)
        tensors = load(fetch(owner, one(runs["half"], "finished")["weights"]))
        names = ["1.weight", "1.bias", "2.weight", "2.bias", "2.running_mean", "2.running_var", "4.weight", "4.bias"]
        assert fetch(owner, kept[5]["digest"]) == b"".join(tensors[name].tobytes() for name in names)
