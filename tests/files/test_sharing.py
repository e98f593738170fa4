"""Who may see, fetch and train on the sets of an agent's library."""

import json
import shutil

import pytest
from sets import CLEAN, ROOT, idx_files, pack
from users import User, client, losses, softmax

SOURCE = {"digest": CLEAN, "train": 28, "test": 10, "classes": 10}
BY_NAME = softmax(data={"dataset": "secret"})
BY_DIGEST = softmax(data={"dataset": "mine", "source": SOURCE})


def data(user: User, *arguments: str) -> str:
    return user.output("data", *arguments, "--state-dir", "agent")


def guest_link(user: User) -> str:
    return user.output("link", "--guest", "--state-dir", "agent").strip()


@pytest.fixture(autouse=True)
def secret(user: User) -> None:
    data(user, "add", "secret", user.write(idx_files()))


def test_a_set_is_not_shown_to_guests_until_it_is_shared_but_one_who_names_it_may_use_it(user: User) -> None:
    with user.serve(), client(guest_link(user)) as guest:
        guest.send("sets")
        assert guest.receive("sets")["sets"] == []
        assert (
            "secret" not in guest.ask("submit", run="no", device="cpu", spec=softmax(data={"dataset": "x"}))["message"]
        )
        guest.submit("yes", BY_NAME)
        assert len(losses(guest.follow("yes"))) == 8
        assert guest.demand("fetch", digest=CLEAN)["parts"] == 1


def test_a_guest_has_an_unshared_set_only_while_it_is_shared_again(user: User) -> None:
    data(user, "unshare", "secret")
    with user.serve() as link, client(link) as owner, client(guest_link(user)) as guest:

        def is_kept_from_the_guest() -> None:
            assert guest.receive("sets")["sets"] == []
            assert guest.ask("fetch", digest=CLEAN)["reason"] == "forbidden"
            assert guest.ask("submit", run="no", device="cpu", spec=BY_NAME)["reason"] == "spec"
            assert guest.ask("submit", run="no", device="cpu", spec=BY_DIGEST)["reason"] == "missing_blob"
            unknown = guest.ask("submit", run="no", device="cpu", spec=softmax(data={"dataset": "secrets!"}))
            assert "secret" not in unknown["message"].replace("secrets!", "")

        owner.send("sets")
        guest.send("sets")
        [listed] = owner.receive("sets")["sets"]
        assert [listed[key] for key in ("name", "source", "bytes", "shared")] == ["secret", SOURCE, len(pack()), False]
        is_kept_from_the_guest()
        assert guest.ask("share", name="secret", shared=True)["reason"] == "forbidden"
        assert "no set" in owner.ask("share", name="other", shared=True)["message"]

        owner.send("share", name="secret", shared=True)
        assert owner.receive("sets")["sets"] == guest.receive("sets")["sets"] == [listed | {"shared": True}]
        assert guest.demand("fetch", digest=CLEAN)["parts"] == 1
        guest.submit("yes", BY_NAME)
        assert len(losses(guest.follow("yes"))) == 8

        data(user, "unshare", "Secret")
        is_kept_from_the_guest()


def test_a_guest_who_brings_the_same_set_may_train_on_it_and_no_other_guest(user: User) -> None:
    data(user, "unshare", "secret")
    with user.serve(), client(guest_link(user)) as guest, client(guest_link(user)) as other:
        assert guest.upload(CLEAN, pack())["type"] == "received"
        guest.submit("own", BY_DIGEST)
        assert len(losses(guest.follow("own"))) == 8
        assert other.ask("fetch", digest=CLEAN)["reason"] == "forbidden"


def test_a_workshop_gets_no_net_on_an_unshared_set(user: User) -> None:
    data(user, "unshare", "secret")
    with user.serve("--workshop", "--bind", "127.0.0.1") as link, client(link) as teacher:
        teacher.send("room", order="send", spec=BY_NAME)
        assert "not shared" in teacher.receive("room_answer")["refusal"]["message"]
        data(user, "share", "secret")
        teacher.send("room", order="send", spec=BY_NAME)
        assert not teacher.receive("room_answer").get("refusal")


def test_sharing_ends_with_the_set_and_a_mark_of_version_1_is_read(user: User) -> None:
    def is_shared(name: str) -> bool:
        return bool(json.loads(data(user, "list", "--json"))[name].get("shared"))

    data(user, "share", "secret")
    assert is_shared("secret") and data(user, "list").split()[-1] == "yes"
    data(user, "add", "secret", "set", "--transpose", "--replace")
    assert not is_shared("secret")
    data(user, "remove", "secret")
    assert "secret.shared" not in user.stored("agent")
    assert "data list" in user.refusal("data", "share", "secret", "--state-dir", "agent")

    for sample, name in (("set-name-v1.json", "old.json"), ("set-shared-v1.json", "old.shared")):
        shutil.copy(ROOT / "tests/formats" / sample, user.library("agent") / name)
    assert is_shared("old")
