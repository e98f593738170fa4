"""Sets that stay in their files. A small limit on memory makes a set of 9 MB a large one."""

import base64
import json
import os
import sys

import numpy as np
import pytest
from sets import ROOT, noise, npz, pack_2, sha256
from users import PART_BYTES, client, last, losses, one, softmax

TRAIN, TEST = noise(600, (3, 64, 64)), noise(150, (3, 64, 64))
BLOB = pack_2(TRAIN, TEST)
DIGEST = sha256(BLOB)
PARTS = -(-len(BLOB) // PART_BYTES)
SPEC = softmax(batch_size=64, augment={"crop": 20, "pad": 2, "flip": True}, eval_every=7)


@pytest.fixture
def data(user):
    user.env["DERBY_SET_MEMORY"] = "1"
    user.spec(SPEC)
    return ["--data", user.write({"a.npz": npz(TRAIN, TEST, np.savez)})]


def send(sender, part, blob=BLOB):
    encoded = base64.b64encode(blob[part * PART_BYTES :][:PART_BYTES]).decode()
    return sender.ask("upload", digest=DIGEST, part=part, parts=PARTS, data=encoded)


def test_a_set_trains_from_its_file_as_it_does_from_memory(user, data):
    from_file = user.train(SPEC, *data)
    assert not user.stored()
    del user.env["DERBY_SET_MEMORY"]
    from_memory = user.train(SPEC, *data)
    assert losses(from_file) == losses(from_memory)
    assert last(from_file, "evaluated")["loss"] == last(from_memory, "evaluated")["loss"]
    assert one(from_file, "started")["data_digest"] == one(from_memory, "started")["data_digest"]
    assert 0 < last(from_file, "progress")["data_wait_seconds"] <= one(from_file, "finished")["data_wait_seconds"]
    assert "data_wait_seconds" not in one(from_memory, "finished")


@pytest.mark.parametrize("device", ["torch-cpu", "torch-cpu:0+1"])
def test_pytorch_trains_from_a_file_as_it_does_from_memory(user, data, device):
    user.env |= {"DERBY_PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": "", "OMP_WAIT_POLICY": "passive"}
    command = ["train", "spec.json", "--device", device, *data]
    from_file = user.events(*command)
    del user.env["DERBY_SET_MEMORY"]
    from_memory = user.events(*command)
    assert "data_wait_seconds" in one(from_file, "finished") and "data_wait_seconds" not in one(from_memory, "finished")
    assert len(losses(from_file)) == 20 and losses(from_file) == pytest.approx(losses(from_memory), rel=1e-6)
    ours, theirs = (last(events, "evaluated") for events in (from_file, from_memory))
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-6) and ours["confusion"] == theirs["confusion"]


def test_a_file_that_is_cut_during_a_run_fails_it(user, data):
    user.output("data", "add", "mine", "set")
    with user.start("train", user.spec(SPEC | {"epochs": 10**5}), "--data", "mine", "--device", "cpu", "--json") as run:
        run.stdout.readline()
        os.truncate(user.library() / DIGEST, 5000)
        closing = json.loads(run.stdout.readlines()[-1])
        assert run.wait() == 1 and "file could not be read (it has been cut short)" in closing["message"]


def test_a_large_set_is_verified_only_when_it_has_changed(user, data):
    user.output("data", "add", "mine", "set")
    path, sample = user.library() / DIGEST, json.loads((ROOT / "tests/formats/set-verified-v1.json").read_bytes())
    # A record of version 1 vouches for a blob that has changed behind its back, so no run can have read it whole.
    path.write_bytes(BLOB[:9000] + bytes(100) + BLOB[9100:])
    os.utime(path, (sample["modified"]["secs_since_epoch"],) * 2)
    path.with_suffix(".verified").write_text(json.dumps(sample | {"bytes": len(BLOB)}))
    for _ in range(2):
        user.train(SPEC, "--data", "mine")
    assert path.stat().st_mtime > sample["modified"]["secs_since_epoch"]

    os.utime(path)
    done = user.run("train", "spec.json", "--data", "mine", "--device", "cpu")
    assert done.returncode == 1 and "damaged" in done.stderr and user.stored() == {"mine.json"}


def test_an_upload_goes_on_after_a_restart_and_a_node_gets_the_set_too(user, data):
    with user.serve() as link, client(link) as owner:
        assert [send(owner, part)["type"] for part in range(20)] == ["received"] * 20
    user.write({f".tmp-partial-{DIGEST}-{PARTS}": BLOB[: 10 * PART_BYTES + 7]}, "node/library.v1")
    first = (user.library("node") / f".tmp-partial-{DIGEST}-{PARTS}").stat().st_ino
    with user.serve() as link, user.join(link):
        done = user.run("race", "spec.json", "--agent", f"lab={link}", "--lane", "lab/node/cpu", *data)
    assert done.returncode == 0 and "Data for lab/node/cpu: 5.24 MB of 9.44 MB have arrived" in done.stderr
    assert "for data, off the clock" in done.stdout
    assert user.stored("agent") == user.stored("node") == {DIGEST, f"{DIGEST}.verified"}
    assert (user.library("node") / DIGEST).stat().st_ino == first


def test_two_senders_share_the_work_and_wrong_bytes_are_never_stored(user):
    with user.serve() as link, client(link) as first, client(link) as second:
        assert "out of order" in send(first, 1)["message"]
        assert "next" not in send(first, 0, bytes(len(BLOB))) | send(first, 1)
        assert send(second, 0)["next"] == 2
        assert "out of order" in send(second, 3)["message"]
        assert "does not match" in [send(second, part) for part in range(2, PARTS)][-1]["message"]
        assert not user.stored("agent")
        assert {send((first, second)[part % 2], part)["type"] for part in range(PARTS)} == {"received"}
        assert send(first, 0)["next"] == PARTS
    assert (user.library("agent") / DIGEST).read_bytes() == BLOB


def test_a_stale_partial_gives_way(user):
    stale = f".tmp-partial-{'0' * 64}-40"
    user.write({stale: bytes(5 * 10**6)}, "agent/library.v1")
    with user.serve("--max-library", "10") as link, client(link) as owner:
        assert "--max-library" in send(owner, 0)["message"]
        os.utime(user.library("agent") / stale, (os.path.getmtime(user.library("agent") / stale) - 700,) * 2)
        assert send(owner, 0)["type"] == "received" and stale not in user.stored("agent")


def guest(user, identity):
    return client(user.output("link", "--guest", "--state-dir", "agent").strip(), identity)


def test_a_guests_upload_goes_on_after_a_restart_and_counts_toward_the_quota_meanwhile(user):
    quotas = ["--max-guest-storage", "12", "--max-all-guests-storage", "15"]
    with user.serve(*quotas), guest(user, "first") as first:
        # An upload that its guest has given up makes way for that guest's next.
        first.demand("upload", digest="0" * 64, part=0, parts=PARTS, data=base64.b64encode(BLOB[:PART_BYTES]).decode())
        assert [send(first, part)["type"] for part in range(3)] == ["received"] * 3
        assert len(user.stored("agent")) == 1
    with user.serve(*quotas), guest(user, "first") as first, guest(user, "second") as second:
        assert "--max-all-guests-storage" in send(second, 0)["message"]
        assert send(first, 0)["next"] == 3
        assert {send(first, part)["type"] for part in range(3, PARTS)} == {"received"}
        assert user.stored("agent") == {DIGEST}
        # The blob now counts once, and not as a partial one too.
        first.demand("upload", digest="1" * 64, part=0, parts=8, data="")


def test_a_guest_must_send_all_of_a_set_that_the_owner_has_unshared(user, data):
    user.output("data", "add", "mine", "set", "--state-dir", "agent")
    user.output("data", "unshare", "mine", "--state-dir", "agent")
    with user.serve(), guest(user, "first") as first:
        assert "next" not in send(first, 0)
        assert first.ask("fetch", digest=DIGEST)["reason"] == "forbidden"
        assert {send(first, part)["type"] for part in range(1, PARTS)} == {"received"}
        assert first.demand("fetch", digest=DIGEST)["parts"] == PARTS


def test_nothing_is_sent_where_the_library_is_shared(user, data):
    with user.serve("--max-library", "0") as link, user.join(link, "agent"):
        lanes = ["--lane", "lab/cpu", "--lane", "lab/node/cpu"]
        done = user.run("race", "spec.json", "--agent", f"lab={link}", *lanes, *data, "--state-dir", "agent")
    assert done.returncode == 0 and "have arrived" not in done.stderr
