"""Sets and first weights on their way to an agent, and on to its node."""

import pytest
from sets import TEST, idx_files, mnist, pack, sha256
from users import client, losses, one, softmax

# Large enough for three parts.
TRAIN = mnist("train", 700)
BLOB = pack(TRAIN, TEST)
DIGEST = sha256(BLOB)
SOURCE = {"digest": DIGEST, "train": 700, "test": 10, "classes": 10}
SPEC = softmax(epochs=1, batch_size=100)


def race(link, lane):
    return ["race", "spec.json", "--agent", f"lab={link}", "--lane", f"lab/{lane}"]


@pytest.fixture
def data(user):
    user.spec(SPEC)
    return ["--data", user.write(idx_files(TRAIN, TEST))]


def test_a_race_takes_its_set_and_weights_to_an_agent_and_a_node_once(user, data):
    user.train(SPEC, *data, "--save", "first")
    here = user.train(SPEC, *data, "--init", "first")
    blobs, files = {DIGEST, one(here, "started")["spec"]["init"]}, []
    with user.serve() as link, user.join(link):
        for lane in ("node/cpu", "cpu", "node/cpu"):
            there = user.events(*race(link, lane), *data, "--init", "first")
            assert losses(there) == pytest.approx(losses(here), rel=1e-5)
            for digest in ("spec_digest", "data_digest"):
                assert one(there, "started")[digest] == one(here, "started")[digest]
            assert user.stored("agent") == user.stored("node") == blobs
            # Each arrival is a new file.
            files.append([(user.library(state) / DIGEST).stat().st_ino for state in ("agent", "node")])
    assert files[0] == files[1] == files[2]


def test_a_set_that_was_added_on_the_agent_is_known_by_name(user, data):
    user.output("data", "add", "theirs", "set", "--state-dir", "agent")
    with user.serve() as link, client(link) as owner:
        owner.submit("run", SPEC | {"data": {"dataset": "theirs"}})
        assert one(owner.follow("run"), "started")["spec"]["data"]["source"] == SOURCE


def test_the_wire_asks_for_a_missing_blob_and_checks_it(user):
    spec = SPEC | {"data": {"dataset": "mine", "source": SOURCE}}
    with user.serve() as link, client(link) as owner:
        refusal = owner.ask("submit", run="run", device="cpu", spec=spec)
        assert (refusal["reason"], refusal["digest"]) == ("missing_blob", DIGEST)
        assert owner.demand("list")["runs"] == []

        assert "does not match its digest" in owner.upload(DIGEST, BLOB[:-1] + b"\1")["message"]
        assert owner.upload("../elsewhere", b"data")["reason"] == "malformed"
        assert "out of order" in owner.ask("upload", digest=DIGEST, part=1, parts=3, data="")["message"]
        assert owner.ask("upload", digest=DIGEST, part=0, parts=10**6, data="")["reason"] == "limit"
        assert not user.stored("agent")

        assert owner.upload(DIGEST, BLOB) == {"type": "received", "digest": DIGEST, "part": 2}
        owner.submit("run", spec)
        assert len(losses(owner.follow("run"))) == 7


@pytest.mark.parametrize(
    ("blob", "changes"),
    [(b"not a set", {}), (BLOB, {"train": 701}), (BLOB, {"classes": 3})],
    ids=["not a set", "fewer images", "more classes"],
)
def test_a_blob_that_is_not_what_the_spec_says_fails_its_run_alone(user, blob, changes):
    source = SOURCE | {"digest": sha256(blob)} | changes
    with user.serve() as link, client(link) as owner:
        assert owner.upload(sha256(blob), blob)["type"] == "received"
        owner.submit("bad", softmax(source["classes"], data={"source": source}))
        assert "panick" not in owner.follow("bad", "failed")[-1]["message"]
        owner.submit("good", softmax(data={"train_limit": 8, "test_limit": 8}))
        assert len(losses(owner.follow("good"))) == 2


def test_max_library_bounds_the_store(user, data):
    with user.serve("--max-library", "1") as link:
        user.output(*race(link, "cpu"), *data)
        done = user.run(*race(link, "cpu"), *data, "--transpose")
        assert done.returncode == 1 and "--max-library" in done.stdout + done.stderr
        assert user.stored("agent") == {DIGEST}
        user.output(*race(link, "cpu"), *data)
