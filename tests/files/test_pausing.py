"""Pause, single steps and resume, on an agent and on its node."""

import contextlib

import pytest
from users import client, last, losses, one, softmax

SPEC = softmax(data={"train_limit": 40, "test_limit": 8})
ENDLESS = SPEC | {"epochs": 50_000, "eval_every": 250_000}


@pytest.fixture(params=["cpu", "node/cpu"])
def lane(request, user):
    with user.serve() as link, user.join(link) if request.param != "cpu" else contextlib.nullcontext():
        yield link, request.param


def test_a_paused_run_takes_single_steps_and_ends_as_it_would_have(lane):
    link, device = lane
    with client(link) as owner:
        # A run that is paused while it waits for its device starts paused, however short it is.
        owner.demand("submit", run="ahead", device=device, spec=ENDLESS)
        owner.submit("paused", SPEC, device)
        owner.demand("control", run="paused", order="pause")
        owner.demand("cancel", run="ahead")
        assert "progress" not in [event["type"] for event in owner.follow("paused", "paused")]

        # The seventh is in the second epoch.
        for step in range(1, 8):
            owner.demand("control", run="paused", order="step")
            assert len(losses(owner.follow("paused", "progress"))) == step
        owner.demand("control", run="paused", order="pause")
        owner.demand("control", run="paused", order="resume")
        assert len(losses(owner.follow("paused", "resumed"))) == 7
        events = owner.follow("paused")
        assert one(events, "paused")["seq"] < one(events, "resumed")["seq"]

        owner.submit("plain", SPEC, device)
        plain = owner.follow("plain")
        assert losses(events) == losses(plain)
        assert one(events, "finished")["weights"] == one(plain, "finished")["weights"]


def test_a_running_run_pauses_with_its_clock_stopped_and_can_be_cancelled(lane):
    link, device = lane
    with client(link) as owner:
        owner.submit("run", ENDLESS, device)
        owner.follow("run", "progress")
        owner.demand("control", run="run", order="pause")
        before = last(owner.follow("run", "paused"), "progress")
        owner.unread.clear()
        for _ in range(2):
            owner.receive("heartbeat")
        owner.demand("control", run="run", order="step")
        after = owner.follow("run", "progress")[-1]
        assert (after["first_step"], len(after["losses"])) == (before["first_step"] + len(before["losses"]), 1)
        # A second or more passed between the heartbeats. A slow machine lengthens both sides alike.
        assert after["train_seconds"] - before["train_seconds"] < after["time"] - before["time"] - 0.5
        owner.demand("cancel", run="run")
        assert "slept" not in [event["type"] for event in owner.follow("run", "cancelled")]


@pytest.mark.parametrize("paused", [False, True])
def test_a_stopped_run_keeps_its_weights(lane, paused):
    link, device = lane
    with client(link) as owner:
        owner.submit("run", ENDLESS, device)
        owner.submit("queued", ENDLESS, device)
        owner.follow("run", "progress")
        if paused:
            owner.demand("control", run="run", order="pause")
            owner.follow("run", "paused")
        assert owner.demand("describe", run="run")["runs"][0].get("paused", False) == paused
        owner.demand("control", run="queued", order="stop")
        assert "weights" not in one(owner.follow("queued", "cancelled"), "cancelled")
        owner.demand("control", run="run", order="stop")
        digest = one(owner.follow("run", "cancelled"), "cancelled")["weights"]
        assert owner.demand("fetch", digest=digest, part=0)["digest"] == digest


def test_only_its_guest_and_the_owner_control_a_run(user):
    with user.serve() as link:
        guests = user.output("link", "--guest", "--state-dir", "agent").strip()
        with client(link) as owner, client(guests) as guest, client(guests) as other:
            guest.submit("run", ENDLESS)
            for order in ("pause", "step", "resume"):
                assert other.ask("control", run="run", order=order)["reason"] == "forbidden"
            guest.demand("control", run="run", order="pause")
            guest.follow("run", "paused")
            owner.demand("control", run="run", order="resume")
            guest.follow("run", "resumed")
            assert guest.ask("control", run="unknown", order="pause")["reason"] == "unknown_run"
            assert guest.ask("control", run="run", order="rewind")["reason"] == "malformed"
