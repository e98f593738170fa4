"""The installed package against the real agent."""

import json
import os
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import numpy
import pandas
import pytest
from cutting_relay import Relay

SMALL = {"data.train_limit": 640, "data.test_limit": 100, "epochs": 2, "eval_every": 5}
ENDLESS = {**SMALL, "epochs": 20_000, "eval_every": None}


def test_rows_are_what_the_command_line_gets_for_the_same_spec(derby, serve, capsys):
    agent = derby.connect(serve().link)
    assert [(device["id"], device["busy"]) for device in agent.devices()] == [("cpu", False)]
    spec = derby.load_spec("softmax", {**SMALL, "optimizer.lr": numpy.float32(0.125), "seed": numpy.int64(3)})
    run = agent.submit(spec, "cpu").follow()
    assert "20/20" in capsys.readouterr().err

    train = [os.environ["DERBY_BINARY"], "train", "/dev/stdin", "--device", "cpu", "--json"]
    events = list(map(json.loads, subprocess.check_output(train, input=json.dumps(spec), text=True).splitlines()))
    scores = {event["step"]: event["correct"] / 100 for event in events if event["type"] == "evaluated"}
    rows = pandas.DataFrame(run.rows()).set_index("step")
    assert list(rows.index) == list(range(1, 21))
    assert list(rows["loss"]) == [loss for event in events for loss in event.get("losses", [])]
    assert rows["accuracy"].dropna().to_dict() == scores
    assert pandas.DataFrame(run.evaluations()).set_index("step")["accuracy"].to_dict() == scores
    assert {"state": "finished", "steps": 20, "accuracy": scores[20]}.items() <= run.summary().items()
    assert [earlier.summary() for earlier in agent.runs()] == [run.summary()]


def test_a_precision_is_chosen_by_the_id_and_shares_its_devices_queue(derby, serve):
    agent = derby.connect(serve(python=sys.executable).link)
    precisions = {device["id"]: device["precisions"] for device in agent.devices()}
    assert (precisions["cpu"], precisions["torch-cpu"]) == (["float32"], ["float32", "bf16"])
    with pytest.raises(derby.Refused, match="has no tf32"):
        agent.submit("softmax", "torch-cpu@tf32")
    blocker = agent.submit("softmax", "cpu", changes=ENDLESS)
    run = agent.submit("softmax", "auto@bf16", changes=SMALL)
    assert next(run.events())["type"] == "queued"
    blocker.cancel()
    summary = run.follow(progress=False).summary()
    assert (summary["device"], summary["precision"], summary["state"]) == ("torch-cpu@bf16", "bf16", "finished")


def test_cut_connections_lose_and_repeat_nothing(derby, serve):
    server = serve()
    layers = [{"type": "flatten"}, {"type": "linear", "units": 300}, {"type": "linear", "units": 10}]
    with Relay(server.link) as relay:
        agent = derby.connect(relay.link)
        relay.swallow = b"accepted"
        run = agent.submit("softmax", changes={**SMALL, "eval_every": 1, "layers": layers})
        assert relay.cuts == 1
        relay.allowance = 4000
        events = list(run.events())
        cuts = relay.cuts
        relay.allowance = 400_000
        weights = run.weights()
        assert cuts > 3 and relay.cuts > cuts + 1
    [direct] = derby.connect(server.link).runs()
    assert (events, weights) == (list(direct.events()), direct.weights())
    assert [event["seq"] for event in events] == list(range(len(events)))


def test_a_queued_run_outlasts_the_agents_restart_and_patience_has_an_end(derby, serve):
    server = serve()
    agent = derby.connect(server.link)
    impatient = derby.connect(server.link, patience=0.2)
    ahead = agent.submit("softmax", changes=ENDLESS)
    run = agent.submit("softmax", changes=SMALL)
    assert (run.summary()["state"], run.rows(), agent.devices()[0]["waiting"]) == ("queued", [], 1)
    events = run.events()
    assert next(events)["type"] == "queued"
    server.stop()
    with pytest.raises(derby.Unreachable, match="Check that the agent is running"):
        impatient.devices()
    restart = threading.Timer(0.3, server.start, [urlsplit(server.link).port])
    restart.start()
    ahead.stop()
    assert list(events)[-1]["type"] == "finished"
    restart.join()
    kinds = [event["type"] for event in ahead.events()]
    assert (kinds.count("started"), kinds[-1]) == (1, "cancelled")


def test_stop_keeps_the_weights_and_cancel_does_not(derby, serve):
    agent = derby.connect(serve().link)
    stopped, cancelled = (agent.submit("softmax", changes=ENDLESS) for _ in range(2))
    cancelled.cancel()
    for event in stopped.events():
        if event["type"] == "progress":
            assert stopped.rows()[0]["step"] == 1
            stopped.stop()
    assert stopped.save_weights("stopped.safetensors").stat().st_size > 4 * 7850
    with pytest.raises(derby.RunError, match="ended as cancelled"):
        cancelled.save_weights("cancelled.safetensors")
    assert not os.path.exists("cancelled.safetensors")
    diverged = agent.submit("lenet", changes={**SMALL, "optimizer": {"type": "sgd", "lr": 1e30}})
    assert diverged.follow(progress=False, check=False).summary()["state"] == "diverged"


def test_a_guest_keeps_their_runs_and_shares_them_with_the_command(derby, serve):
    server = serve()
    binary = os.environ["DERBY_BINARY"]
    link = subprocess.check_output([binary, "link", "--guest", "--state-dir", server.folder], text=True).strip()
    run = derby.connect(link).submit("softmax", changes=SMALL)
    again = derby.connect(link)
    assert (again.role, [known.id for known in again.runs()]) == ("guest", [run.id])
    assert run.id in subprocess.check_output([binary, "runs", "list", "--agent", link], text=True)


def test_a_self_signed_certificate_must_have_the_links_fingerprint(derby, serve):
    link = serve("--tls").link
    assert derby.connect(link).devices()[0]["id"] == "cpu"
    for wrong, words in [(link[:-64] + "0" * 64, "does not have"), (link.partition("&")[0], "not trusted")]:
        with pytest.raises(derby.DerbyError, match=words):
            derby.connect(wrong)


def test_mistakes_are_named_and_the_token_never_is(derby, serve, tmp_path):
    link = serve().link
    address, _, token = link.partition("#token=")
    (tmp_path / "log").write_text(f"Open this:\r\n<{link}>\r\n", encoding="utf-16")
    (tmp_path / "broken.json").write_text("{")
    agent = derby.connect(tmp_path / "log")
    assert token not in repr(agent) + repr(vars(agent))
    for call, words in [
        (lambda: derby.connect(address), "no #token"),
        (lambda: derby.connect(link.removeprefix("http://")), "starts with http"),
        (lambda: derby.connect(link + "&fingerprint=12"), "64 hex"),
        (lambda: derby.connect(link + "0"), "token"),
        (lambda: derby.connect("@absent"), "Cannot read the link"),
        (lambda: agent.submit("lenett"), "or a preset: .*lenet,"),
        (lambda: agent.submit("broken.json"), "is not JSON"),
        (lambda: agent.submit("softmax", "tpu"), "no device"),
        (lambda: agent.submit("softmax", changes={"epoch": 3}), "unknown field `epoch`"),
        (lambda: agent.submit("softmax", changes={"layers.9.units": 3}), "no place"),
        (lambda: agent.submit("softmax", changes={"optimizer.lr": float("nan")}), "finite numbers"),
        (lambda: agent.submit("softmax", changes={"init": "0" * 64}), "lacks the spec's"),
        (lambda: agent.run("absent"), "run"),
    ]:
        with pytest.raises(derby.DerbyError, match=words) as caught:
            call()
        assert token not in str(caught.value)
