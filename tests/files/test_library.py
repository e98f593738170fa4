"""Sets that are kept under a name, and the upkeep of the folder that holds them."""

import json
import os
import shutil
import time

import pytest
from sets import CLEAN, ROOT, TEST, TRAIN, idx_files, noise, npz, pack, sha256
from users import client, losses, one, softmax

SOURCE = {"digest": CLEAN, "train": 28, "test": 10, "classes": 10}


def listed(user, *options):
    return json.loads(user.output("data", "list", "--json", *options))


def test_a_set_is_added_used_and_removed(user):
    expected = losses(user.train(softmax(), "--data", user.write(idx_files())))
    user.output("data", "add", "Mine", "set")
    shutil.rmtree(user.folder / "set")
    assert listed(user) == {"mine": SOURCE}
    assert (user.library() / CLEAN).read_bytes() == pack()
    assert [line.split()[0] for line in user.output("data", "list").splitlines()] == ["NAME", "mnist", "mine"]
    assert losses(user.train(softmax(), "--data", "mine")) == expected
    assert losses(user.train(softmax(data={"dataset": "MINE"}))) == expected

    user.output("data", "remove", "mine")
    assert not user.stored()
    assert 'unknown `dataset` "mine"' in user.refusal("train", "spec.json")
    assert "data list" in user.refusal("data", "remove", "mine")


def test_state_dir_chooses_the_library(user):
    user.output("data", "add", "mine", user.write(idx_files()), "--state-dir", "other")
    assert (listed(user), listed(user, "--state-dir", "other")) == ({}, {"mine": SOURCE})
    events = user.train(softmax(), "--data", "mine", "--state-dir", "other")
    assert one(events, "started")["spec"]["data"]["source"] == SOURCE


def test_a_name_is_taken_only_when_asked(user):
    for _ in range(2):
        user.output("data", "add", "mine", user.write(idx_files()))
    assert "--replace" in user.refusal("data", "add", "mine", user.write(idx_files(TEST, TRAIN)))
    assert user.stored() == {"mine.json", CLEAN}
    user.output("data", "add", "mine", "set", "--replace")
    assert listed(user)["mine"]["digest"] == sha256(pack(TEST, TRAIN))


@pytest.mark.parametrize("name", ["MNIST", "../up", "two words", "", "x" * 65])
def test_a_bad_name(user, name):
    assert "cannot name a set" in user.refusal("data", "add", name, user.write(idx_files()))
    assert not user.stored()


def test_two_names_share_a_blob(user):
    for name in ("a", "b"):
        user.output("data", "add", name, user.write(idx_files()))
    user.output("data", "remove", "a")
    assert user.stored() == {"b.json", CLEAN}


def test_a_damaged_blob_is_not_trained_on_and_can_be_added_again(user):
    user.output("data", "add", "mine", user.write(idx_files()))
    (user.library() / CLEAN).write_bytes(pack()[:-1] + b"\1")
    done = user.run("train", user.spec(softmax()), "--data", "mine", "--device", "cpu", "--json")
    assert done.returncode != 0 and "damaged" in done.stdout + done.stderr
    user.output("data", "add", "mine", "set")
    assert (user.library() / CLEAN).read_bytes() == pack()


def test_an_agent_prunes_only_old_unnamed_blobs(user):
    user.output("data", "add", "mine", user.write(idx_files()), "--state-dir", "agent")
    old, recent = sha256(b"old"), sha256(b"recent")
    user.write({old: b"old", recent: b"recent", ".tmpAbC": b"half"}, "agent/library.v1")
    for name, hours in ((CLEAN, 99), (old, 25), (recent, 23), (".tmpAbC", 25)):
        os.utime(user.library("agent") / name, (time.time() - 3600 * hours,) * 2)
    with user.serve("--keep", "1h") as link, client(link) as owner:
        for _ in range(60):
            if not user.stored("agent") & {old, ".tmpAbC"}:
                break
            owner.receive("heartbeat")
    assert user.stored("agent") == {"mine.json", CLEAN, recent}


def test_a_library_of_version_1_is_read(user):
    name, blob = ((ROOT / "tests/formats" / file).read_bytes() for file in ("set-name-v1.json", "set-v1.pack"))
    user.write({"old.json": name, sha256(blob): blob}, "digit-derby/library.v1")
    assert listed(user) == {"old": {"digest": sha256(blob), "train": 2, "test": 1, "classes": 3}}
    events = user.train(softmax(3, epochs=1, data={"dataset": "old"}))
    assert [sum(row) for row in one(events, "evaluated")["confusion"]] == [0, 1, 0]


def test_a_library_of_version_2_is_read_and_written(user):
    name, blob = ((ROOT / "tests/formats" / file).read_bytes() for file in ("set-name-v2.json", "set-v2.pack"))
    user.write({"old.json": name, sha256(blob): blob}, "digit-derby/library.v1")
    spec = one(user.events("train", "softmax", "--data", "old", "--device", "cpu"), "started")["spec"]
    assert (spec["data"]["source"]["shape"], spec["data"]["mean"]) == ([3, 2, 3], [0.4137, 0.4477, 0.4817])

    user.output("data", "add", "new", user.write({"a.npz": npz(noise(4), noise(2))}))
    written = json.loads((user.library() / "new.json").read_bytes())
    assert (written["version"], written.keys()) == (2, json.loads(name).keys())


def test_names_and_statistics_lie_beside_a_version_1_set(user):
    sample = (ROOT / "tests/formats/set-name-v1-details.json").read_bytes()
    user.output("data", "add", "mine", user.write(idx_files() | {"classes.txt": "\n".join("abcdefghij").encode()}))
    assert (user.library() / "mine.json").read_bytes() == sample
    assert (user.library() / CLEAN).read_bytes() == pack()
